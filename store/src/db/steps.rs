//! Long work on a store, cut into steps that each hold its lock only briefly.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use redb::ReadableTable;

use super::packer::Gate;
use super::segment::SEGMENT_SIZE;
use super::{Access, Db, Layout, RootId, contain_panic};
use crate::error::{Context, Result};
use crate::sys::fault;

/// With the commit that may follow, this keeps a snapshot's wait well under 50 ms.
const STEP: Duration = Duration::from_millis(10);

/// When a step should end. Ask only after some progress, since it may have passed from the start.
#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn has_passed(self) -> bool {
        fault::hurry() || Instant::now() >= self.0
    }
}

impl Layout {
    /// Opens the store after all who wait for it, for one short piece of work.
    pub fn step<T>(&self, access: Access, work: impl FnOnce(&Db, Deadline) -> Result<T>) -> Result<T> {
        self.give_way();
        // Opening would make a store that has just been deleted anew.
        self.dir.metadata().context("open", &self.dir)?;
        contain_panic(|| {
            let db = Db::open(self, access)?;
            let result = work(&db, Deadline(Instant::now() + STEP));
            let closed = db.close();
            result.and_then(|value| closed.map(|()| value))
        })
    }

    /// Takes steps until one breaks off.
    pub fn steps(
        &self,
        access: Access,
        mut work: impl FnMut(&Db, Deadline) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        while self.step(access, &mut work)?.is_continue() {}
        Ok(())
    }
}

/// Hands over items until they run out, which breaks off, or until the step is over.
pub fn until<T>(
    deadline: Deadline,
    items: impl IntoIterator<Item = T>,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<ControlFlow<()>> {
    for item in items {
        take(item)?;
        if deadline.has_passed() {
            return Ok(ControlFlow::Continue(()));
        }
    }
    Ok(ControlFlow::Break(()))
}

impl Db {
    /// Has every later write of objects asked for first.
    pub fn set_gate(&self, gate: Gate) {
        self.packer.gate.get_or_init(|| gate);
    }

    /// No less than the bytes of all the blocks that the store has ever been given.
    pub fn written(&self) -> u64 {
        let counters = self.saved.lock().0;
        u64::from(counters.segment) * SEGMENT_SIZE as u64 + counters.stream_end
    }

    /// Every root that has a record here, whether it is registered or not.
    pub fn roots(&self) -> Result<Vec<RootId>> {
        let (view, mut roots) = (self.view(), Vec::new());
        let mut next = Some(RootId::STORE.0 + 1);
        while let Some(start) = next
            && let Some(row) = ReadableTable::range(&view.records.0, &start.to_be_bytes()[..]..)?.next()
        {
            let root = row?.0.value().first_chunk().map_or(start, |id| u64::from_be_bytes(*id)).max(start);
            roots.push(RootId(root));
            next = root.checked_add(1);
        }
        Ok(roots)
    }
}
