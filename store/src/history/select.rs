//! Which turns an undo, a redo or a restore concerns.

use std::collections::{BTreeSet, HashSet};

use super::{Action, Checkpoint, CheckpointKind, History, Role, Seq, Span};
use crate::error::{Error, Result, list};
use crate::path::{Printable, RelPath};
use crate::state::State;

fn nothing(what: &str, session: Option<&str>) -> Error {
    nothing_at(what, session, &[])
}

fn nothing_at(what: &str, session: Option<&str>, paths: &[RelPath]) -> Error {
    let place = session.map(|name| format!(" in session {}", Printable(name.as_bytes()))).unwrap_or_default();
    let at = if paths.is_empty() { String::new() } else { format!(" at:{}", list(paths)) };
    Error::NothingToUndo(format!("there is nothing to {what}{place}{at}\n`turnback log` shows the history."))
}

impl History<'_> {
    /// Whether a span changed files or staged state, at or below `paths` if any are given.
    pub fn has_changes(&self, span: &Span, now: &State, paths: &[RelPath]) -> Result<bool> {
        Ok(self.touched(&span.begin.state, span.end_state(now))?.iter().any(|path| path.is_among(paths)))
    }

    /// Whether `paths` take in all that a span changed, so that naming them takes back the whole of it.
    pub fn lies_within(&self, span: &Span, now: &State, paths: &[RelPath]) -> Result<bool> {
        Ok(paths.is_empty()
            || self.touched(&span.begin.state, span.end_state(now))?.iter().all(|path| path.is_among(paths)))
    }

    /// The newest turn that changed something and is not undone, and the idle ones after it.
    pub fn next_to_undo(
        &self,
        session: Option<&str>,
        now: &State,
        paths: &[RelPath],
    ) -> Result<(Span, Vec<Checkpoint>)> {
        let newest = self.turns(session)?.next().transpose()?.ok_or_else(|| nothing("undo", session))?;
        let (session, mut passed_over) = (Some(&*newest.begin.session), Vec::new());
        for turn in self.turns(session)? {
            match turn? {
                turn if turn.begin.is_undone() => {}
                turn if !self.has_changes(&turn, now, &[])? => passed_over.push(turn.begin),
                turn if paths.is_empty() || self.stands_at(&turn, now, paths)? => {
                    return Ok((turn, passed_over));
                }
                _ => {}
            }
        }
        Err(nothing_at("undo", session, paths))
    }

    /// Whether a turn changed one of `paths` that no undo has put back. A turn that is undone in
    /// part has no mark, so this is what lets a repeated undo of one path walk further back.
    fn stands_at(&self, turn: &Span, now: &State, paths: &[RelPath]) -> Result<bool> {
        let mut own = self.touched(&turn.begin.state, turn.end_state(now))?;
        own.retain(|path| path.is_among(paths));
        let mut later = self.range(turn.begin.seq..)?;
        while !own.is_empty()
            && let Some(checkpoint) = later.next().transpose()?
        {
            if matches!(checkpoint.role, Role::Restored { action: Action::Undo, is_taken_back: false, .. }) {
                let differing = self.touched(&turn.begin.state, &checkpoint.state)?;
                let undo = self.span(checkpoint)?;
                let undone = self.touched(&undo.begin.state, undo.end_state(now))?;
                own.retain(|path| differing.contains(path) || !undone.contains(path));
            }
        }
        Ok(!own.is_empty())
    }

    /// The turn that a checkpoint is an end of.
    pub fn turn(&self, id: &str) -> Result<Span> {
        let span = self.span(self.find(id)?)?;
        if span.begin.kind() != CheckpointKind::Begin {
            let id = span.begin.id.short();
            return Err(Error::NothingToUndo(format!(
                "checkpoint {id} is not part of a turn\n`turnback restore {id}` goes back to it."
            )));
        }
        Ok(span)
    }

    /// The turns of a session that are not undone, newest first, back to `oldest`.
    pub fn turns_back_to(&self, oldest: &Checkpoint) -> Result<Vec<Span>> {
        let turns = self
            .turns(Some(&oldest.session))?
            .take_while(|turn| !turn.as_ref().is_ok_and(|turn| turn.begin.seq < oldest.seq));
        turns.filter(|turn| !turn.as_ref().is_ok_and(|turn| turn.begin.is_undone())).collect()
    }

    /// The latest undo or restore that stands, unless its session has changed files since.
    pub fn next_to_redo(&self, session: Option<&str>, now: &State) -> Result<Span> {
        let stands = |role: &Role| {
            matches!(
                role,
                Role::Restored { action: Action::Restore | Action::Undo, is_taken_back: false, .. }
            )
        };
        let found = self
            .newest_first(session)?
            .find(|found| found.as_ref().map_or(true, |found| stands(&found.role)));
        let restored = found.transpose()?.ok_or_else(|| nothing("redo", session))?;
        for turn in self.turns(Some(&restored.session))? {
            match turn? {
                turn if turn.begin.seq < restored.seq => break,
                turn if turn.begin.state.changes(self.db, turn.end_state(now))?.is_empty() => {}
                _ => return Err(nothing("redo", Some(&restored.session))),
            }
        }
        self.span(restored)
    }

    /// The undo or restore that a checkpoint is an end of.
    pub fn restore(&self, id: &str) -> Result<Span> {
        let span = self.span(self.find(id)?)?;
        match (span.begin.kind(), span.end.as_ref().map(|end| &end.role)) {
            (CheckpointKind::Safety, Some(Role::Restored { is_taken_back: false, .. })) => Ok(span),
            _ => Err(Error::NothingToUndo(format!(
                "checkpoint {} is not part of an undo or restore that still stands",
                span.begin.id.short()
            ))),
        }
    }

    /// The turns whose mark must flip for history to be as it was at `target`: later turns are
    /// undone, and earlier ones are as they were then.
    pub fn flips_back_to(&self, target: &Checkpoint) -> Result<Vec<Seq>> {
        let mut flips = BTreeSet::new();
        for later in self.range(target.seq..)? {
            let later = later?;
            match later.role {
                Role::Begin { is_undone: false, .. } => drop(flips.insert(later.seq)),
                Role::Restored { flipped, .. } if later.seq > target.seq => {
                    for turn in flipped.into_iter().filter(|turn| *turn < target.seq) {
                        if !flips.remove(&turn) {
                            flips.insert(turn);
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(flips.into_iter().collect())
    }

    /// The turns whose mark must flip to take back `restored`: those that it flipped, but for
    /// any that a later command has flipped back already.
    pub fn flips_against(&self, restored: &Checkpoint) -> Result<Vec<Seq>> {
        let Role::Restored { flipped, .. } = &restored.role else { return Ok(Vec::new()) };
        let mut flipped_back = HashSet::new();
        for later in self.range(restored.seq + 1..)? {
            if let Role::Restored { flipped, .. } = later?.role {
                flipped_back = &flipped_back ^ &flipped.into_iter().collect();
            }
        }
        Ok(flipped.iter().copied().filter(|turn| !flipped_back.contains(turn)).collect())
    }
}
