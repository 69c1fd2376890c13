//! Refuses to undo changes when nobody can tell whose they are.

use std::collections::BTreeSet;

use super::{CheckpointKind, History, Session, Span};
use crate::error::{Error, Result};
use crate::path::{Printable, RelPath};
use crate::state::State;
use crate::sys;

/// An agent's turn that was never ended has long since given way to the user's own work.
const LONGEST_OPEN_TURN_MS: i64 = 3600 * 1000;

impl History<'_> {
    /// `turn` must have changed something.
    pub fn check_ownership(&self, turn: &Span, now: &State) -> Result<()> {
        let length = turn.end.as_ref().map_or_else(sys::now_ms, |end| end.time) - turn.begin.time;
        let (is_stale, others) =
            (!turn.is_finished() && length > LONGEST_OPEN_TURN_MS, self.overlapping(turn)?);
        if !is_stale && others.is_empty() {
            return Ok(());
        }
        let (own, name) = (self.touched(&turn.begin.state, turn.end_state(now))?, turn.begin.id.short());
        if is_stale {
            let why = format!("turn {name} was never ended, and spans over an hour");
            return Err(Error::Overlap { why, turn: turn.begin.id, paths: own.into_iter().collect() });
        }
        let (mut shared, mut sessions) = (BTreeSet::new(), BTreeSet::new());
        for other in others {
            let from = [turn, &other].into_iter().max_by_key(|span| span.begin.seq).unwrap_or(turn);
            let to = [turn, &other].into_iter().min_by_key(|span| end_seq(span)).unwrap_or(turn);
            for path in self.touched(&from.begin.state, to.end_state(now))?.intersection(&own) {
                shared.insert(path.clone());
                sessions.insert(Printable(other.begin.session.as_bytes()).to_string());
            }
        }
        if shared.is_empty() {
            return Ok(());
        }
        let why = format!("session {} was at work during turn {name}", Vec::from_iter(sessions).join(", "));
        Err(Error::Overlap { why, turn: turn.begin.id, paths: shared.into_iter().collect() })
    }

    /// The paths whose content or staged state changed.
    pub(super) fn touched(&self, from: &State, to: &State) -> Result<BTreeSet<RelPath>> {
        let files = from.changes(self.db, to)?.into_iter().map(|change| change.path);
        Ok(files.chain(from.staged_changes(self.db, to)?).collect())
    }

    /// Other sessions' turns and restores that began during `turn`, or began before it and either
    /// were finished or are known to be running. One that was abandoned earlier does not count.
    fn overlapping(&self, turn: &Span) -> Result<Vec<Span>> {
        let mut spans = Vec::new();
        for checkpoint in self.range(turn.begin.seq..)? {
            let checkpoint = checkpoint?;
            let begins_during = matches!(checkpoint.kind(), CheckpointKind::Begin | CheckpointKind::Safety)
                && checkpoint.seq < end_seq(turn);
            let ends_earlier_turn = checkpoint.kind() == CheckpointKind::End
                && checkpoint.partner().is_some_and(|begin| begin < turn.begin.seq);
            if begins_during || ends_earlier_turn {
                spans.push(self.span(checkpoint)?);
            }
        }
        for (_, session) in self.view.records.all::<Session>(self.root)? {
            if let Some(begin) = session.open_turn.filter(|begin| *begin < turn.begin.seq)
                && session.holder.is_some_and(|holder| holder.is_running())
                && let Some(begin) = self.get(begin)?
            {
                spans.push(Span { begin, end: None });
            }
        }
        spans.retain(|span| span.begin.session != turn.begin.session && end_seq(span) > turn.begin.seq);
        Ok(spans)
    }
}

fn end_seq(span: &Span) -> u64 {
    span.end.as_ref().map_or(u64::MAX, |end| end.seq)
}
