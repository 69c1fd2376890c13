//! Which objects each block holds, and reading blocks without keeping others from the store.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use redb::ReadableTable;

use super::block::{Block, Location, MAIN, MAX_BLOCK};
use super::packer::Counters;
use super::segment::Segment;
use super::{Access, Custody, RootId, contain_panic, stream, until};
use crate::error::{Error, Result};
use crate::object::Id;

/// So much of the main stream is read in one step.
const MAIN_RUN: u64 = 1 << 20;

/// A block, and the objects in it that the index knows, each with its offset.
pub struct Tenancy {
    pub number: u64,
    pub block: Block,
    pub objects: Vec<(Id, u32)>,
}

impl Tenancy {
    /// About how many bytes of the disk each of its objects takes.
    pub fn share(&self) -> u64 {
        u64::from(self.block.len).div_ceil(self.block.objects.max(1).into())
    }

    pub fn live_bytes(&self) -> u64 {
        (self.share() * self.objects.len() as u64).min(self.block.len.into())
    }

    pub fn has_garbage(&self) -> bool {
        self.objects.len() < self.block.objects as usize
    }
}

/// The blocks that there were at one moment. No object is ever added to an old block, so what is
/// not listed for one is garbage for good.
pub struct Census {
    pub counters: Counters,
    pub blocks: BTreeMap<u64, Tenancy>,
    /// Objects that the index puts in a block which does not exist.
    pub strays: Vec<(Id, Location)>,
}

/// Blocks that are read together: all of one segment, or a run of the main stream.
pub struct Run<'a> {
    pub segment: u32,
    pub blocks: Vec<&'a Tenancy>,
}

/// A block and its compressed bytes, which may be damaged although its neighbours' are not.
pub type Fetched<'a> = (&'a Tenancy, Result<Vec<u8>>);

impl Census {
    pub fn take(Custody { layout, .. }: &Custody) -> Result<Self> {
        let counters = layout.step(Access::Read, |db, _| Ok(db.saved.lock().0))?;
        let (mut blocks, mut strays) = (BTreeMap::new(), Vec::new());
        let mut next = 0u64;
        layout.steps(Access::Read, |db, deadline| {
            let view = db.view();
            let rows =
                view.records.range(RootId::STORE, next.to_be_bytes()..(counters.block + 1).to_be_bytes())?;
            until(deadline, rows, |row| {
                let (key, block) = row?;
                let number = key.try_into().map(u64::from_be_bytes).ok().filter(|number| *number >= next);
                let number = number.ok_or_else(|| Error::damaged("its blocks are out of order"))?;
                blocks.insert(number, Tenancy { number, block, objects: Vec::new() });
                next = number + 1;
                Ok(())
            })
        })?;
        let mut last = None;
        layout.steps(Access::Read, |db, deadline| {
            let (view, newest) = (db.view(), db.saved.lock().0.block);
            let rows =
                ReadableTable::range(&view.objects, (last.as_ref().map_or(Unbounded, Excluded), Unbounded))?;
            until(deadline, rows, |row| {
                let (id, location) =
                    row.map(|(id, location)| (Id(*id.value()), Location(location.value())))?;
                if last.replace(id.0) >= Some(id.0) {
                    return Err(Error::damaged("its index is out of order"));
                }
                match blocks.get_mut(&location.block()) {
                    Some(tenancy) => tenancy.objects.push((id, location.offset() as u32)),
                    None if (counters.block + 1..=newest).contains(&location.block()) => {}
                    None => strays.push((id, location)),
                }
                Ok(())
            })
        })?;
        Ok(Self { counters, blocks, strays })
    }

    /// Each object, with about how many bytes it takes.
    pub fn objects(&self) -> impl Iterator<Item = (Id, u64)> {
        self.blocks.values().flat_map(|tenancy| tenancy.objects.iter().map(|(id, _)| (*id, tenancy.share())))
    }

    /// The bytes of all blocks.
    pub fn bytes(&self) -> u64 {
        self.blocks.values().map(|tenancy| u64::from(tenancy.block.len)).sum()
    }

    pub fn runs(&self) -> Vec<Run<'_>> {
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for tenancy in self.blocks.values() {
            let Block { segment, offset, .. } = tenancy.block;
            runs.entry((segment, if segment == MAIN { offset / MAIN_RUN } else { 0 }))
                .or_default()
                .push(tenancy);
        }
        runs.into_iter().map(|((segment, _), blocks)| Run { segment, blocks }).collect()
    }
}

impl<'a> Run<'a> {
    /// The blocks that hold any object.
    pub fn live(&self) -> impl Iterator<Item = &'a Tenancy> {
        self.blocks.iter().copied().filter(|tenancy| !tenancy.objects.is_empty())
    }

    pub fn live_bytes(&self) -> u64 {
        self.live().map(Tenancy::live_bytes).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.blocks.iter().map(|tenancy| u64::from(tenancy.block.len)).sum()
    }

    /// The compressed bytes of each live block. A segment is read without the store's lock.
    pub fn read(&self, Custody { layout, .. }: &Custody) -> Result<Vec<Fetched<'a>>> {
        let read_all = |read: &dyn Fn(u64, usize) -> Result<Vec<u8>>| {
            let one =
                |block: Block| contain_panic(|| read(block.offset, (block.len as usize).min(MAX_BLOCK)));
            Ok(self.live().map(|tenancy| (tenancy, one(tenancy.block))).collect())
        };
        match self.segment {
            _ if self.live().next().is_none() => Ok(Vec::new()),
            MAIN => layout.step(Access::Read, |db, _| {
                read_all(&|offset, len| stream::read(&db.view().stream, offset, len))
            }),
            number => match contain_panic(|| Segment::open(&layout.segment(number))) {
                Ok(segment) => read_all(&|offset, len| segment.read(offset, len)),
                Err(Error::Damaged(why)) => read_all(&|_, _| Err(Error::damaged(&why))),
                Err(other) => Err(other),
            },
        }
    }
}
