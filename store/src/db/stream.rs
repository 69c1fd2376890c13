//! A run of bytes kept in a redb table.
//!
//! redb rounds a value up to a power of two pages, which would waste a third of the disk on
//! compressed blocks. So blocks are laid end to end, and cut into slices that just fill their pages.

use redb::{ReadableTable, Table, TableDefinition};

use super::record::Bytes;
use crate::error::{Error, Result};

pub const STREAM: TableDefinition<u64, Bytes> = TableDefinition::new("stream");

/// Eight pages, less room for redb's header and the key.
pub const SLICE: usize = (32 << 10) - 32;

/// Writes `bytes` at `end`, which is the length of the stream so far.
pub fn append(table: &mut Table<u64, Bytes>, end: u64, bytes: &[u8]) -> Result<()> {
    let (first, filled) = (end / SLICE as u64, (end % SLICE as u64) as usize);
    let (head, rest) = bytes.split_at(bytes.len().min(SLICE - filled));
    // Where the old part is lost, only the blocks that were in it are.
    let mut slice = table.get(first)?.map(|old| old.value().to_vec()).unwrap_or_default();
    slice.resize(filled, 0);
    slice.extend_from_slice(head);
    table.insert(first, &*slice)?;
    for (number, slice) in (first + 1..).zip(rest.chunks(SLICE)) {
        table.insert(number, slice)?;
    }
    Ok(())
}

pub fn read(table: &impl ReadableTable<u64, Bytes>, offset: u64, len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len);
    while bytes.len() < len {
        let position = offset + bytes.len() as u64;
        let slice = table.get(position / SLICE as u64)?;
        match slice.as_ref().and_then(|slice| slice.value().get((position % SLICE as u64) as usize..)) {
            Some(part) if !part.is_empty() => {
                bytes.extend_from_slice(&part[..part.len().min(len - bytes.len())])
            }
            _ => return Err(Error::damaged("a block is cut short")),
        }
    }
    Ok(bytes)
}
