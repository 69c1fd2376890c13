//! Cuts bytes at places that depend on their content, so that an edit moves few cuts.

use fastcdc::v2020::FastCDC;
use serde::{Deserialize, Serialize};

use super::Id;

pub const MIN_CHUNK: usize = 32 << 10;
const AVERAGE_CHUNK: usize = 64 << 10;
pub const MAX_CHUNK: usize = 256 << 10;

const MIN_LIST: usize = 16;
const MAX_LIST: usize = 1024;

/// The bytes of one file. Equal bytes always give an equal value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Content {
    pub size: u64,
    /// How many levels of lists lie between `id` and the chunks.
    pub depth: u8,
    pub id: Id,
}

/// The chunks that `bytes` starts with. Unless `is_end`, a tail whose cut could still move is left.
pub fn cut(bytes: &[u8], is_end: bool) -> Vec<&[u8]> {
    let chunker = FastCDC::new(bytes, MIN_CHUNK, AVERAGE_CHUNK, MAX_CHUNK);
    let (mut chunks, mut start) = (Vec::new(), 0);
    while bytes.len() - start >= if is_end { 1 } else { MAX_CHUNK } {
        let (_, end) = chunker.cut(start, bytes.len() - start);
        chunks.push(&bytes[start..end]);
        start = end;
    }
    chunks
}

/// Splits ids into lists of about 144, again by content.
pub fn group(ids: &[Id]) -> impl Iterator<Item = &[Id]> {
    let mut length = 0;
    ids.split_inclusive(move |id| {
        length += 1;
        let ends = length == MAX_LIST || (length >= MIN_LIST && id.0[0] < 2);
        if ends {
            length = 0;
        }
        ends
    })
}
