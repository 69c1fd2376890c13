//! Takes dead objects out of the index, and then gives their bytes back to the file system.
//!
//! A block keeps its number and its live objects keep their offsets, so the index is not touched
//! a second time. All the costly work is done without the store's lock, on one segment's worth of
//! blocks at a time, and an old segment goes only once the commit that replaces it is durable.

use std::fs;
use std::ops::{ControlFlow, Range};

use rayon::prelude::*;
use redb::{ReadableTable, WriteTransaction};

use super::block::{self, Block, MAIN};
use super::census::{Census, Run, Tenancy};
use super::packer::Counters;
use super::segment::{self, SEGMENT_SIZE};
use super::steps::Deadline;
use super::stream::{SLICE, STREAM};
use super::{Access, Custody, Db, OBJECTS, RootId, Shelf, Tag, private_file, until};
use crate::error::{Context, Error, Result};
use crate::object::Id;
use crate::sys::{self, fault};

/// Left free beside a new segment, for the commit that records it.
const SLACK: u64 = 128 << 10;
const SLICES_AT_ONCE: usize = 64;

/// How much garbage is worth the rewriting of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Any, so that nothing is left of what was forgotten.
    Thorough,
    /// A fifth of it.
    Light,
}

impl Effort {
    pub fn is_worth(self, garbage: u64, bytes: u64) -> bool {
        self == Self::Thorough || garbage > bytes / 5
    }
}

impl Db {
    /// Commits a change to the tables themselves. The store must be closed afterwards.
    fn edit<T>(&self, change: impl FnOnce(&WriteTransaction) -> Result<T>) -> Result<T> {
        let mut transaction = self.database.begin_write()?;
        transaction.set_quick_repair(true);
        let value = change(&transaction)?;
        transaction.commit()?;
        Ok(value)
    }

    /// Takes as many objects out of the index as one step may.
    pub fn remove_objects(&self, ids: &mut impl Iterator<Item = Id>, deadline: Deadline) -> Result<()> {
        // Each may cost a new page before the commit frees the old one.
        let count = (self.layout.free_space()? >> 14).clamp(8, 512) as usize;
        self.edit(|transaction| {
            let mut index = transaction.open_table(OBJECTS)?;
            until(deadline, ids.take(count), |id| Ok(index.remove(&id.0).map(drop)?)).map(drop)
        })
    }
}

impl Custody {
    /// Deletes what a collection or a snapshot that was killed has left behind.
    pub fn remove_litter(&self, census: &Census) -> Result<()> {
        self.remove_scratch()?;
        let mut segments = self.layout.segments()?;
        if !segments.split_off(&(census.counters.segment + 1)).is_empty() {
            self.layout.step(Access::Write, |_, _| Ok(()))?;
        }
        for tenancy in census.blocks.values() {
            segments.remove(&tenancy.block.segment);
        }
        segments.into_keys().try_for_each(|number| self.remove_segment(number))
    }

    fn remove_segment(&self, number: u32) -> Result<()> {
        let path = self.layout.segment(number);
        sys::if_present(fault::step().and_then(|()| fs::remove_file(&path)))
            .context("delete", &path)
            .map(drop)
    }

    /// Returns about how many bytes of garbage had to stay, for want of room to move the rest.
    pub fn compact(&self, census: &Census, effort: Effort) -> Result<u64> {
        let (mut runs, mut staying) = choose(census.runs(), effort);
        // The emptiest go first: each makes room for the next.
        runs.sort_by_key(|run| (run.live_bytes(), run.segment));
        let (mut runs, mut stuck) = (runs.into_iter().peekable(), 0);
        while let Some(first) = runs.next() {
            let room = (self.layout.free_space()? / 2).min(SEGMENT_SIZE as u64);
            let (mut bytes, mut batch) = (first.live_bytes(), vec![first]);
            while let Some(run) = runs.next_if(|run| bytes > 0 && bytes + run.live_bytes() <= room) {
                bytes += run.live_bytes();
                batch.push(run);
            }
            if !self.replace(&batch)? {
                stuck += batch.iter().map(Run::bytes).sum::<u64>() - bytes;
                staying.extend(batch);
            }
        }
        let in_main = staying.iter().filter(|run| run.segment == MAIN).flat_map(|run| &run.blocks);
        self.trim_stream(in_main.map(|tenancy| tenancy.block).collect(), census.counters.stream_end)?;
        Ok(stuck)
    }

    /// Moves the live blocks of these runs to one new segment, unless the disk has no room for it.
    fn replace(&self, runs: &[Run]) -> Result<bool> {
        let (mut bytes, mut moved) = (Vec::new(), Vec::new());
        for run in runs {
            let shrink = |(tenancy, packed): (&Tenancy, Result<_>)| shrink(tenancy, packed?);
            for (number, block, packed) in
                run.read(self)?.into_par_iter().map(shrink).collect::<Result<Vec<_>>>()?
            {
                moved.push((number, Block { offset: bytes.len() as u64, ..block }));
                bytes.extend(packed);
            }
        }
        let scratch = self.scratch();
        if !moved.is_empty() {
            if self.layout.free_space()? < bytes.len() as u64 + SLACK {
                return Ok(false);
            }
            let file =
                private_file().create(true).truncate(true).open(&scratch).context("create", &scratch)?;
            segment::write(file, &bytes).inspect_err(|_| drop(self.remove_scratch()))?;
        }
        self.layout.step(Access::Write, |db, _| {
            let mut counters = db.saved.lock().0;
            if !moved.is_empty() {
                counters.segment += 1;
                let path = self.layout.segment(counters.segment);
                fault::step().and_then(|()| fs::rename(&scratch, &path)).context("create", &path)?;
                self.layout.sync()?;
            }
            db.commit(|writer| {
                for dead in runs.iter().flat_map(|run| &run.blocks).filter(|it| it.objects.is_empty()) {
                    writer.remove(Shelf(RootId::STORE, Tag::Block), dead.number.to_be_bytes())?;
                }
                for (number, block) in &moved {
                    writer.put(
                        RootId::STORE,
                        number.to_be_bytes(),
                        &Block { segment: counters.segment, ..*block },
                    )?;
                }
                writer.put::<Counters>(RootId::STORE, b"", &counters)
            })
        })?;
        runs.iter().filter(|run| run.segment != MAIN).try_for_each(|run| self.remove_segment(run.segment))?;
        Ok(true)
    }

    /// Deletes the slices before `end` that none of these blocks lies in.
    fn trim_stream(&self, mut blocks: Vec<Block>, end: u64) -> Result<()> {
        let slice = SLICE as u64;
        blocks.sort_by_key(|block| block.offset);
        let (mut gaps, mut start) = (Vec::<Range<u64>>::new(), 0);
        for block in blocks {
            gaps.push(start..block.offset / slice);
            start = (block.offset + u64::from(block.len)).div_ceil(slice);
        }
        self.layout.steps(Access::Write, |db, _| {
            // The last slice is shared with whatever has been written since.
            let last = if db.saved.lock().0.stream_end == end { end.div_ceil(slice) } else { end / slice };
            let (view, mut unused) = (db.view(), Vec::new());
            for gap in gaps.iter().cloned().chain(Some(start..last)).filter(|gap| !gap.is_empty()) {
                for row in ReadableTable::range(&view.stream, gap)?.take(SLICES_AT_ONCE - unused.len()) {
                    unused.push(row?.0.value());
                }
            }
            if unused.is_empty() {
                return Ok(ControlFlow::Break(()));
            }
            db.edit(|transaction| {
                let mut stream = transaction.open_table(STREAM)?;
                unused.iter().try_for_each(|number| stream.remove(number).map(drop))?;
                Ok(ControlFlow::Continue(()))
            })
        })
    }
}

/// The runs to replace, and those that stay.
fn choose(runs: Vec<Run>, effort: Effort) -> (Vec<Run>, Vec<Run>) {
    let is_wasteful = |run: &Run| {
        run.blocks.iter().any(|tenancy| tenancy.has_garbage())
            && effort.is_worth(run.bytes() - run.live_bytes(), run.bytes())
    };
    // Emptying the main stream keeps the main database small enough to copy.
    let main_bytes: u64 = runs.iter().filter(|run| run.segment == MAIN).map(Run::bytes).sum();
    let must_go =
        |run: &Run| is_wasteful(run) || (run.segment == MAIN && main_bytes > SEGMENT_SIZE as u64 / 4);
    let is_writing = runs.iter().any(must_go);
    runs.into_iter().partition(|run| must_go(run) || (is_writing && run.bytes() < SEGMENT_SIZE as u64 / 4))
}

/// A block without its dead objects.
fn shrink(tenancy: &Tenancy, packed: Vec<u8>) -> Result<(u64, Block, Vec<u8>)> {
    if !tenancy.has_garbage() {
        return Ok((tenancy.number, tenancy.block, packed));
    }
    let plain = block::decompress(&packed, tenancy.block.plain_len as usize)?;
    let plain =
        block::keep_only(&plain, tenancy.objects.iter().map(|(_, offset)| *offset as usize).collect());
    let plain = plain.ok_or_else(|| Error::damaged("a block does not fit its index"))?;
    let packed = block::compress(&plain)?;
    let (len, plain_len, objects) = (packed.len() as u32, plain.len() as u32, tenancy.objects.len() as u32);
    Ok((tenancy.number, Block { len, plain_len, objects, ..tenancy.block }, packed))
}
