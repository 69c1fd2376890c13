//! Restore, undo and redo: each works out its goal from the history, and hands it on.

use super::snapshot::check_session;
use super::{Opened, Refuse, Scan, Workspace};
use crate::db::Access;
use crate::diff::Change;
use crate::error::{Error, Result, list};
use crate::history::{Action, Checkpoint, Span};
use crate::object::Id;
use crate::path::RelPath;
use crate::restore::{Bookkeeping, Goal, Moment, RestoreOptions, Restorer};
use crate::scan::Scanned;
use crate::state::{Skipped, State};
use crate::tree;

/// Which turns to take back. The id of either end names a turn.
#[derive(Clone, Copy, Debug)]
pub enum UndoTarget<'a> {
    /// The newest turn that changed something and is not undone.
    Latest,
    /// Just this turn.
    Turn(&'a str),
    /// The turns of this one's session, from the newest back to this one.
    BackTo(&'a str),
}

/// What a restore, undo or redo did, or would do.
#[derive(Clone, Debug, Default)]
pub struct Restored {
    /// The checkpoint of everything as it was before. `None` in a dry run.
    pub safety: Option<Id>,
    /// The checkpoint of everything as it is after. `None` in a dry run.
    pub restored: Option<Id>,
    /// The tree that it leaves.
    pub tree: Id,
    /// What it did to the worktree.
    pub changes: Vec<Change>,
    /// The paths whose staged state it changed.
    pub restaged: Vec<RelPath>,
    /// The files in which later changes were kept by a merge.
    pub merged: Vec<RelPath>,
    /// What it left as it is, because one side does not cover it.
    pub not_covered: Vec<Skipped>,
    /// The checkpoint that was restored, or the beginning of each turn or restore taken back.
    pub subjects: Vec<Checkpoint>,
    /// Newer turns that an undo passed over, because they changed nothing that is covered.
    pub passed_over: Vec<Checkpoint>,
}

impl Workspace {
    /// Makes the worktree and the staged state, or some paths of them, as they were.
    pub fn restore(&self, id: &str, options: &RestoreOptions) -> Result<Restored> {
        self.with_store(Access::Write, |store| {
            let target = store.history().find(id)?;
            let now = store.sweep_before_restore()?;
            for path in &options.paths {
                if !store.knows(&target.state, path)?
                    && !store.knows(&now.state, path)?
                    && !now
                        .state
                        .staged_changes(store.db, &target.state)?
                        .iter()
                        .any(|staged| staged.is_within(path))
                {
                    return Err(Error::MissingPath { id: target.id, path: path.clone() });
                }
            }
            let name = target.id.short();
            let moments = vec![Moment { name: format!("checkpoint {name}"), state: &target.state }];
            let goal = Goal {
                action: Action::Restore,
                moves: vec![(&now.state, &target.state)],
                moments,
                command: format!("restore {name}"),
            };
            let flipped =
                if options.paths.is_empty() { store.history().flips_back_to(&target)? } else { Vec::new() };
            let done = store.reach(
                goal,
                &now,
                options,
                Bookkeeping { session: &target.session, flipped, takes_back: None },
            )?;
            Ok(Restored { subjects: vec![target], ..done })
        })
    }

    /// Takes back what some turns changed, and only that.
    pub fn undo(&self, target: UndoTarget, options: &RestoreOptions) -> Result<Restored> {
        self.with_history("undo", |store| {
            let now = store.sweep_before_restore()?;
            let history = store.history();
            let (oldest, passed_over) = match target {
                UndoTarget::Latest => {
                    history.next_to_undo(options.session.as_deref(), &now.state, &options.paths)?
                }
                UndoTarget::Turn(id) | UndoTarget::BackTo(id) => (history.turn(id)?, Vec::new()),
            };
            let (session, name) = (oldest.begin.session.clone(), oldest.begin.id.short());
            let (turns, command) = match target {
                UndoTarget::BackTo(_) => (history.turns_back_to(&oldest.begin)?, format!("undo --to {name}")),
                _ => (
                    Vec::from_iter(Some(oldest).filter(|turn| !turn.begin.is_undone())),
                    format!("undo {name}"),
                ),
            };
            if turns.is_empty() {
                return Err(Error::NothingToUndo(format!(
                    "turn {name} is undone already\n`turnback redo` takes back the latest undo."
                )));
            }
            let (mut busy, mut flipped) = (Vec::new(), Vec::new());
            for turn in &turns {
                if history.lies_within(turn, &now.state, &options.paths)? {
                    flipped.push(turn.begin.seq);
                }
                if history.has_changes(turn, &now.state, &options.paths)? {
                    busy.push(turn);
                }
            }
            if busy.is_empty() && !options.paths.is_empty() {
                return Err(untouched(&command, &options.paths));
            }
            if options.paths.is_empty() && !options.overwrite {
                busy.iter().try_for_each(|turn| history.check_ownership(turn, &now.state))?;
            }
            drop(history);
            let goal = taking_back(Action::Undo, &busy, &now.state, command);
            let done = store.reach(
                goal,
                &now,
                options,
                Bookkeeping { session: &session, flipped, takes_back: None },
            )?;
            Ok(Restored { subjects: turns.into_iter().map(|turn| turn.begin).collect(), passed_over, ..done })
        })
    }

    /// Takes back an undo or a restore: the one that `id` is an end of, or else the latest.
    pub fn redo(&self, id: Option<&str>, options: &RestoreOptions) -> Result<Restored> {
        self.with_history("redo", |store| {
            let now = store.sweep_before_restore()?;
            let history = store.history();
            let span = id.map_or_else(
                || history.next_to_redo(options.session.as_deref(), &now.state),
                |id| history.restore(id),
            )?;
            let command = format!("redo {}", span.begin.id.short());
            if !options.paths.is_empty() && !history.has_changes(&span, &now.state, &options.paths)? {
                return Err(untouched(&command, &options.paths));
            }
            let is_whole = history.lies_within(&span, &now.state, &options.paths)?;
            let whole = span.end.as_ref().filter(|_| is_whole);
            let flipped =
                whole.map(|restored| history.flips_against(restored)).transpose()?.unwrap_or_default();
            drop(history);
            let goal = taking_back(Action::Redo, &[&span], &now.state, command);
            let books = Bookkeeping {
                session: &span.begin.session,
                flipped,
                takes_back: whole.map(|restored| restored.seq),
            };
            let done = store.reach(goal, &now, options, books)?;
            Ok(Restored { subjects: vec![span.begin], ..done })
        })
    }

    fn with_history(
        &self,
        action: &str,
        work: impl FnOnce(&Opened) -> Result<Restored> + Send,
    ) -> Result<Restored> {
        self.with_store(Access::Write, work).map_err(|error| match error {
            Error::NoCheckpoints(_) => Error::NothingToUndo(format!("there is nothing to {action}: {error}")),
            error => error,
        })
    }
}

/// Success would hide a mistyped path, and leave an empty step for the next redo to take back.
fn untouched(command: &str, paths: &[RelPath]) -> Error {
    Error::NothingToUndo(format!(
        "`{command}` has nothing to take back at:{}\n`turnback {command} --dry-run` lists its paths.",
        list(paths)
    ))
}

/// The goal of reversing some spans, newest first. HEAD must match both ends of each.
pub(super) fn taking_back<'a>(
    action: Action,
    spans: &[&'a Span],
    now: &'a State,
    command: String,
) -> Goal<'a> {
    let noun = if action == Action::Undo { "turn" } else { "restore" };
    let ends = spans.iter().rev().flat_map(|span| {
        let moment =
            |end, state| Moment { name: format!("the {end} of {noun} {}", span.begin.id.short()), state };
        [moment("start", &span.begin.state)]
            .into_iter()
            .chain(span.end.as_ref().map(|end| moment("end", &end.state)))
    });
    let moves = spans.iter().map(|span| (span.end_state(now), &span.begin.state)).collect();
    Goal { action, moves, moments: ends.collect(), command }
}

impl Opened<'_> {
    pub(super) fn sweep_before_restore(&self) -> Result<Scanned> {
        self.within_margin(Refuse::Nothing, || self.scan(Scan::Sweep("a restore always sweeps")))
    }

    fn knows(&self, state: &State, path: &RelPath) -> Result<bool> {
        Ok(tree::lookup(self.db, state.trees.files, path)?.is_some()
            || state.left_out(self.db, path)?.is_some())
    }

    pub(super) fn reach(
        &self,
        goal: Goal,
        now: &Scanned,
        options: &RestoreOptions,
        books: Bookkeeping,
    ) -> Result<Restored> {
        let Self { workspace, db, root } = *self;
        let (path, selection, monitor) = (&*workspace.root, &workspace.selection()?, &*workspace.monitor);
        let restorer =
            Restorer { db, root, path, selection, monitor, options, now: &now.state, repos: &now.repos };
        let session = check_session(options.session.as_deref().unwrap_or(books.session))?;
        let mut prepared = restorer.prepare(&goal)?;
        let (mut safety, mut restored, tree) = (None, None, prepared.tree());
        if !options.dry_run {
            let (before, after) =
                restorer.carry_out(&goal, &mut prepared, Bookkeeping { session, ..books })?;
            (safety, restored) = (Some(before.id), Some(after.id));
        }
        let (changes, restaged, merged, not_covered) =
            (Change::list(&prepared.differences), prepared.restaged, prepared.merged, prepared.not_covered);
        Ok(Restored { safety, restored, tree, changes, restaged, merged, not_covered, ..Restored::default() })
    }
}
