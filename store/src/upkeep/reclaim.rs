//! Frees the objects that no record leads to.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::mark::Marks;
use crate::db::{Access, Census, Custody, Effort};
use crate::error::Result;
use crate::object::Id;

/// What a collection left.
pub struct Reclaimed {
    pub size: u64,
    /// How much of that is not objects, but records and the index.
    pub overhead: u64,
    /// The garbage that could not be freed, for want of room to work in.
    pub stuck: u64,
}

/// What [`reclaim`] would leave, if what `marks` ignores were deleted first.
pub fn estimate(custody: &Custody, mut marks: Marks) -> Result<Reclaimed> {
    let census = Census::take(custody)?;
    marks.mark_all(&custody.layout)?;
    marks.check_sound()?;
    let live: u64 = census.objects().filter(|(id, _)| marks.reached.contains(id)).map(|(_, size)| size).sum();
    let overhead = custody.layout.size()?.saturating_sub(census.bytes());
    Ok(Reclaimed { size: overhead + live.min(census.bytes()), overhead, stuck: 0 })
}

pub fn reclaim(custody: &Custody, effort: Effort) -> Result<Reclaimed> {
    let left = pass(custody, effort)?;
    // The main database shrinks last, which may have made the room that was lacking.
    if left.stuck > 0 { pass(custody, effort) } else { Ok(left) }
}

fn pass(custody: &Custody, effort: Effort) -> Result<Reclaimed> {
    let mut census = Census::take(custody)?;
    custody.remove_litter(&census)?;
    let mut marks = Marks::default();
    marks.mark_all(&custody.layout)?;
    let removed = sweep(custody, &census, marks)?;
    census.blocks.values_mut().for_each(|tenancy| tenancy.objects.retain(|(id, _)| !removed.contains(id)));
    let stuck = custody.compact(&census, effort)?;
    let has_shrunk = custody.shrink_main(effort)?;
    let size = custody.layout.size()?;
    // Free pages must not pass for overhead, or checkpoints would go to make up for them.
    let overhead = if has_shrunk {
        size.saturating_sub(stuck + census.objects().map(|it| it.1).sum::<u64>())
    } else {
        0
    };
    Ok(Reclaimed { size, overhead, stuck })
}

/// Takes the unmarked objects out of the index, and returns them. A snapshot between two steps may
/// come to rely on one, so each step first marks what is new.
pub(super) fn sweep(custody: &Custody, census: &Census, mut marks: Marks) -> Result<BTreeSet<Id>> {
    let mut removed = BTreeSet::new();
    marks.check_sound()?;
    let unmarked = census.objects().map(|(id, _)| id).filter(|id| !marks.reached.contains(id));
    let mut unmarked = unmarked.collect::<BTreeSet<_>>().into_iter().peekable();
    custody.layout.steps(Access::Write, |db, deadline| {
        if unmarked.peek().is_none() {
            return Ok(ControlFlow::Break(()));
        }
        if marks.catch_up(db, deadline)?.is_break() {
            marks.check_sound()?;
            let dead = unmarked.by_ref().filter(|id| !marks.reached.contains(id));
            db.remove_objects(&mut dead.inspect(|id| removed.extend([*id])), deadline)?;
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(removed)
}
