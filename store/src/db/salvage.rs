//! Makes a new main database from the wreck of the old one and from the segments.
//!
//! Blocks describe themselves and objects are named by their hashes, so the index is made anew
//! from whatever still decompresses, and can name nothing but sound objects.

use std::convert::Infallible;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use bstr::ByteSlice;
use rayon::prelude::*;
use zstd::zstd_safe;

use super::block::{self, Block, Location, MAX_BLOCK};
use super::objects::Damage;
use super::packer::Counters;
use super::segment::{self, SEGMENT_SIZE, Segment};
use super::stream::SLICE;
use super::wreck::Wreck;
use super::{Custody, OBJECTS, RECORDS, Records, RootId, STREAM, Writer, contain_panic, private_file};
use crate::error::{Context, Result};
use crate::monitor::Monitor;
use crate::object::Id;
use crate::sys;

/// A block that was found, with the id and offset of each object in it.
type Found = (Block, Vec<(Id, usize)>);

impl Custody {
    /// Replaces the main database, whose records `mend` may put right first, and moves the files
    /// that it no longer needs into `aside`. The caller has the store's lock.
    pub fn rebuild(
        &self,
        wreck: &Wreck,
        aside: &Path,
        monitor: &Monitor,
        mend: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        let segments = self.layout.segments()?;
        monitor.begin("salvaging", Some(segments.values().sum()));
        let last_segment = AtomicU32::new(segments.keys().copied().max().unwrap_or(0));
        let salvage = |(&number, &size): (&u32, &u64)| {
            let path = self.layout.segment(number);
            let bytes = Wreck::open(&path)?.map(|wreck| wreck.stream(0)).unwrap_or_default();
            let found = carve(&bytes, number);
            monitor.finished_bytes(size as usize);
            let is_whole = found.iter().map(|(block, _)| block.len as usize).sum::<usize>() == bytes.len()
                && contain_panic(|| Segment::open(&path)?.read(0, bytes.len()))
                    .is_ok_and(|read| read == bytes);
            if is_whole { Ok(found) } else { self.rehouse(&bytes, found, &last_segment) }
        };
        let mut found = segments.par_iter().map(salvage).collect::<Result<Vec<_>>>()?.concat();
        let old: Counters = wreck.all(RootId::STORE).next().unwrap_or_default();
        let bytes = wreck.stream(old.stream_end / SLICE as u64);
        found.extend(self.rehouse(&bytes, carve(&bytes, 0), &last_segment)?);
        self.layout.sync()?;

        let Ok(()) = self.build::<Infallible>(|transaction| {
            let (mut records, mut index) = (Records(transaction.open_table(RECORDS)?), Vec::new());
            transaction.open_table(STREAM)?;
            for (key, stored) in wreck.rows.range((RootId::STORE.0 + 1).to_be_bytes().to_vec()..) {
                records.0.insert(&**key, &**stored)?;
            }
            for (number, (block, objects)) in (1u64..).zip(&found) {
                records.put(RootId::STORE, number.to_be_bytes(), block)?;
                index.extend(objects.iter().map(|(id, offset)| (*id, Location::new(number, *offset).0)));
            }
            index.sort_unstable();
            let mut table = transaction.open_table(OBJECTS)?;
            index.iter().try_for_each(|(id, location)| table.insert(&id.0, location).map(drop))?;
            let counters =
                Counters { block: found.len() as u64, segment: last_segment.load(SeqCst), stream_end: 0 };
            records.put(RootId::STORE, b"", &counters)?;
            // No stat cache is of this epoch, even where the record of the old one is lost.
            records.put(RootId::STORE, b"", &Damage { epoch: sys::now_ms() as u64, ..Damage::default() })?;
            mend(&mut records).map(Ok)
        })?;
        // The old file is only a keepsake, which a file system without links does without.
        drop(fs::hard_link(self.layout.main(), aside.join("main.redb")));
        self.install()?;
        self.layout.write_format()?;
        for number in segments.into_keys().filter(|number| found.iter().all(|(it, _)| it.segment != *number))
        {
            let path = self.layout.segment(number);
            fs::rename(&path, aside.join(path.file_name().unwrap_or_default()))
                .context("set aside", &path)?;
        }
        Ok(())
    }

    /// Copies the blocks that were found in `bytes` to new segments.
    fn rehouse(&self, bytes: &[u8], mut found: Vec<Found>, last_segment: &AtomicU32) -> Result<Vec<Found>> {
        let part = |(block, _): &Found| block.offset / SEGMENT_SIZE as u64;
        for blocks in found.chunk_by_mut(|a, b| part(a) == part(b)) {
            let (segment, mut stream) = (last_segment.fetch_add(1, SeqCst) + 1, Vec::new());
            for (block, _) in blocks {
                let packed = &bytes[extent(block)];
                *block = Block { segment, offset: stream.len() as u64, ..*block };
                stream.extend_from_slice(packed);
            }
            let path = self.layout.segment(segment);
            let file = private_file().create(true).truncate(true).open(&path).context("create", &path)?;
            segment::write(file, &stream)?;
        }
        Ok(found)
    }
}

fn extent(block: &Block) -> Range<usize> {
    block.offset as usize..block.offset as usize + block.len as usize
}

/// Every block in `bytes` that decompresses to objects, whatever lies between them.
pub(super) fn carve(bytes: &[u8], segment: u32) -> Vec<Found> {
    let (mut found, mut start) = (Vec::new(), 0);
    while let Some(skipped) = bytes[start..].find(zstd_safe::MAGICNUMBER.to_le_bytes()) {
        start += skipped;
        let next = block_at(bytes, start, segment);
        start = next.as_ref().map_or(start + 1, |(block, _)| extent(block).end);
        found.extend(next);
    }
    found
}

fn block_at(bytes: &[u8], start: usize, segment: u32) -> Option<Found> {
    let len = zstd_safe::find_frame_compressed_size(&bytes[start..]).ok().filter(|len| *len <= MAX_BLOCK)?;
    let packed = &bytes[start..start + len];
    let plain = block::decompress(packed, zstd_safe::get_frame_content_size(packed).ok()?? as usize).ok()?;
    let objects: Vec<_> =
        block::objects(&plain).map(|(offset, kind, it)| (Id::of(kind, it), offset)).collect();
    let (len, plain_len) = (len as u32, plain.len() as u32);
    let block = Block { segment, offset: start as u64, len, plain_len, objects: objects.len() as u32 };
    (!objects.is_empty()).then_some((block, objects))
}
