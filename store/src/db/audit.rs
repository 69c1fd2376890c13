//! Checks all that a store holds against its hashes and checksums, and records what fails.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use rayon::prelude::*;
use redb::ReadableTable;

use super::census::{Census, Run, Tenancy};
use super::objects::Lost;
use super::{Access, Custody, Db, RootId, Writer, block, record, until};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::object::Id;

/// The objects that cannot be read back, and the blocks that they should be in.
#[derive(Default)]
pub struct Unsound {
    pub objects: BTreeSet<Id>,
    blocks: BTreeSet<u64>,
}

impl Custody {
    /// Reads every record, both in order and by its key.
    pub fn check_records(&self) -> Result<()> {
        let mut last: Option<Vec<u8>> = None;
        self.layout.steps(Access::Read, |db, deadline| {
            let table = &db.view().records.0;
            let rows = ReadableTable::range(table, (last.as_deref().map_or(Unbounded, Excluded), Unbounded))?;
            until(deadline, rows, |row| {
                let (key, stored) = row?;
                record::checked(key.value(), stored.value())?;
                let is_in_order = last.replace(key.value().to_vec()).as_deref() < Some(key.value());
                if is_in_order && table.get(key.value())?.is_some() {
                    Ok(())
                } else {
                    Err(Error::damaged("its records are out of order"))
                }
            })
        })
    }

    /// Hashes every object in the index, in parallel.
    pub fn check_objects(&self, census: &Census, monitor: &Monitor) -> Result<Unsound> {
        let runs = census.runs();
        monitor.begin("checking", Some(runs.iter().map(Run::bytes).sum()));
        let check = |run: &Run| {
            let failures = run.read(self)?.into_par_iter().map(|(tenancy, packed)| {
                monitor.finished_bytes(tenancy.block.len as usize);
                failures(tenancy, packed)
            });
            failures.collect::<Result<Vec<_>>>()
        };
        // One run at a time bounds the memory, and reading it is a small part of the work.
        let failed = runs.iter().map(check).collect::<Result<Vec<_>>>()?.into_iter().flatten().flatten();
        let (objects, blocks) = failed.chain(census.strays.iter().map(|(id, at)| (*id, at.block()))).unzip();
        Ok(Unsound { objects, blocks })
    }

    /// Sees to it that no later snapshot relies on these objects, or on a stat cache.
    pub fn record_damage(&self, unsound: &Unsound) -> Result<()> {
        self.layout.step(Access::Write, |db, _| {
            let mut damage = db.damage.write();
            damage.blocks.extend(&unsound.blocks);
            damage.epoch += 1;
            drop(damage);
            db.commit(|_| Ok(()))
        })
    }
}

fn failures(tenancy: &Tenancy, packed: Result<Vec<u8>>) -> Result<Vec<(Id, u64)>> {
    let plain = match packed.and_then(|packed| block::decompress(&packed, tenancy.block.plain_len as usize)) {
        Err(Error::Damaged(_)) => Vec::new(),
        plain => plain?,
    };
    let is_sound = |id: Id, offset: u32| {
        block::object_at(&plain, offset as usize).is_some_and(|(kind, bytes, _)| Id::of(kind, bytes) == id)
    };
    let failed = tenancy.objects.iter().filter(|(id, offset)| !is_sound(*id, *offset));
    Ok(failed.map(|(id, _)| (*id, tenancy.number)).collect())
}

impl Db {
    /// Whether a repair has found this object missing. It may have been stored again since.
    pub fn was_lost(&self, id: Id) -> Result<bool> {
        Ok(self.view().records.get::<Lost>(RootId::STORE, id.0)?.is_some())
    }
}

/// Accepts that an object is gone, so that collection and checks can go on without it.
pub fn write_off(writer: &mut Writer, id: Id) -> Result<()> {
    writer.put(RootId::STORE, id.0, &Lost)
}
