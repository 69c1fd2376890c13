//! Blocks: neighbouring objects compressed together, which suits small files far better than
//! compressing each alone. Each object is framed by its kind and length.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, Strategy};

use super::record::{Record, Tag};
use crate::error::{Error, Result};
use crate::object::Kind;

const FRAME: usize = 5;

/// No block is larger, compressed or not. It bounds what reading a damaged one can allocate.
pub const MAX_BLOCK: usize = 1 << OFFSET_BITS;
const OFFSET_BITS: u32 = 24;

/// The segment number of blocks that lie in the main database's own stream.
pub const MAIN: u32 = 0;

/// Where an object is: its block's number, and its offset once that is decompressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location(pub u64);

impl Location {
    pub fn new(block: u64, offset: usize) -> Self {
        Self(block << OFFSET_BITS | offset as u64)
    }

    pub fn block(self) -> u64 {
        self.0 >> OFFSET_BITS
    }

    pub fn offset(self) -> usize {
        self.0 as usize % MAX_BLOCK
    }
}

/// Where a block is, keyed by its number. Moving a block changes only this record.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Block {
    pub segment: u32,
    pub offset: u64,
    pub len: u32,
    pub plain_len: u32,
    /// How many objects it was written with. If the index has fewer, the rest are garbage.
    pub objects: u32,
}

impl Record for Block {
    const TAG: Tag = Tag::Block;
}

pub fn push(plain: &mut Vec<u8>, kind: Kind, object: &[u8]) {
    plain.push(kind as u8);
    plain.extend((object.len() as u32).to_le_bytes());
    plain.extend_from_slice(object);
}

/// The object that starts at `offset`, and the offset of the next.
pub fn object_at(plain: &[u8], offset: usize) -> Option<(Kind, &[u8], usize)> {
    let (&[kind, len @ ..], rest) = plain.get(offset..)?.split_first_chunk::<FRAME>()?;
    let object = rest.get(..u32::from_le_bytes(len) as usize)?;
    Some((Kind::from_byte(kind)?, object, offset + FRAME + object.len()))
}

/// Between zstd's levels 1 and 2, whatever the block's size. Compression is most of a first snapshot.
const EFFORT: [CParameter; 3] =
    [CParameter::Strategy(Strategy::ZSTD_fast), CParameter::HashLog(15), CParameter::MinMatch(6)];

pub fn compress(plain: &[u8]) -> Result<Vec<u8>> {
    thread_local! {
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    }
    // Pages are mostly hashes, on which entropy coding is wasted; a negative level leaves it out.
    let level = if plain.first() == Some(&(Kind::Chunk as u8)) { 1 } else { -1 };
    let compress = |compressor: &mut Compressor| {
        compressor.set_compression_level(level)?;
        EFFORT.into_iter().try_for_each(|parameter| compressor.set_parameter(parameter))?;
        compressor.compress(plain)
    };
    COMPRESSOR.with_borrow_mut(compress).map_err(Error::Storage)
}

pub fn decompress(packed: &[u8], plain_len: usize) -> Result<Vec<u8>> {
    thread_local! {
        static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    }
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress(packed, plain_len.min(MAX_BLOCK)))
        .map_err(|error| Error::damaged(format_args!("a block does not decompress ({error})")))
}

/// Each object with its offset, up to the first whose frame is damaged.
pub fn objects(plain: &[u8]) -> impl Iterator<Item = (usize, Kind, &[u8])> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (kind, object, end) = object_at(plain, next)?;
        Some((std::mem::replace(&mut next, end), kind, object))
    })
}

/// The objects at these offsets, still at these offsets. Each gap becomes one object of zeros,
/// which compresses to almost nothing.
pub fn keep_only(plain: &[u8], mut offsets: Vec<usize>) -> Option<Vec<u8>> {
    offsets.sort_unstable();
    let mut kept = Vec::with_capacity(plain.len());
    for offset in offsets {
        let (kind, object, _) = object_at(plain, offset)?;
        if offset != kept.len() {
            let gap = offset.checked_sub(kept.len() + FRAME)?;
            push(&mut kept, kind, &vec![0; gap]);
        }
        push(&mut kept, kind, object);
    }
    Some(kept)
}
