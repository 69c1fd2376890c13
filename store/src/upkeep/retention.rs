//! Which checkpoints are kept. Nothing here reads the store or the clock.

use std::collections::BTreeSet;

use crate::history::{Checkpoint, CheckpointKind, Seq};

/// A safety checkpoint may be the only copy of someone's work, so no setting shortens this.
const SAFETY_DAYS: u64 = 14;

/// Whether less than so many days have passed. A time in the future is young for any number but 0.
pub fn is_within(days: u64, time: i64, now: i64) -> bool {
    u64::try_from(now.saturating_sub(time)).unwrap_or(0) / 86_400_000 < days
}

pub fn is_young_safety(checkpoint: &Checkpoint, now: i64) -> bool {
    checkpoint.kind() == CheckpointKind::Safety && is_within(SAFETY_DAYS, checkpoint.time, now)
}

/// One root's history, as retention sees it.
pub struct Timeline {
    /// Oldest first.
    pub checkpoints: Vec<Checkpoint>,
    /// The turns that are running, and the safety checkpoint of a restore that is not finished.
    pub held: BTreeSet<Seq>,
    pub now: i64,
}

impl Timeline {
    /// The checkpoints that neither rule keeps.
    pub fn too_old(&self, keep_days: u64, keep_last: u64) -> Vec<Seq> {
        let newest = self.checkpoints.iter().rev().take(keep_last.try_into().unwrap_or(usize::MAX));
        let young =
            self.checkpoints.iter().filter(|checkpoint| is_within(keep_days, checkpoint.time, self.now));
        self.all_but(newest.chain(young))
    }

    /// The checkpoints that may go to make room, where those that `keeps` chooses are to stay.
    pub fn expendable(&self, keeps: impl Fn(&Checkpoint) -> bool) -> Vec<Seq> {
        let turns = || self.checkpoints.iter().filter(|it| it.kind() == CheckpointKind::Begin);
        // A question to the agent is a turn too, and must not cost the one that `undo` would take.
        let next_to_undo = turns().rfind(|begin| !begin.is_undone() && self.changed_files(begin));
        let chosen = self.checkpoints.iter().filter(|checkpoint| keeps(checkpoint));
        self.all_but(chosen.chain(turns().next_back()).chain(next_to_undo).chain(self.checkpoints.last()))
    }

    fn changed_files(&self, begin: &Checkpoint) -> bool {
        let end =
            begin.partner().and_then(|seq| self.checkpoints.binary_search_by_key(&seq, |it| it.seq).ok());
        end.is_some_and(|end| self.checkpoints[end].tree() != begin.tree())
    }

    /// What is left beside these, those that always stay, and the other ends of both. One that is
    /// kept only as the end of a turn does not keep the turn which it begins, or none would ever go.
    fn all_but<'a>(&'a self, chosen: impl Iterator<Item = &'a Checkpoint>) -> Vec<Seq> {
        let always = self.checkpoints.iter().filter(|checkpoint| {
            checkpoint.is_pinned
                || self.held.contains(&checkpoint.seq)
                || is_young_safety(checkpoint, self.now)
        });
        let kept: BTreeSet<_> = chosen.chain(always).flat_map(Checkpoint::with_partner).collect();
        self.checkpoints.iter().map(|checkpoint| checkpoint.seq).filter(|seq| !kept.contains(seq)).collect()
    }
}
