//! Small mutable values: history, stat caches, journals and the store's own bookkeeping.
//!
//! They share one table, so that a commit touches few pages. A key is the root's id, a tag and a
//! suffix. redb checks nothing on an ordinary read, so each value ends in a CRC of key and value.

use std::ops::{Bound, RangeBounds};

use redb::ReadableTable;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::object::codec;

pub type Bytes = &'static [u8];

/// Tells apart the roots that share a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RootId(pub u64);

impl RootId {
    /// Stands in for the root in records that belong to the whole store.
    pub const STORE: Self = Self(0);
}

/// The kinds of record. Those that a snapshot writes are neighbours, to share pages.
#[derive(Clone, Copy, Debug)]
pub enum Tag {
    Block = 1,
    Counters = 2,
    Damage = 3,
    Lost = 4,
    Segments = 5,
    Listing = 16,
    LineCount = 17,
    CheckpointId = 18,
    Checkpoint = 19,
    Scan = 20,
    Repo = 21,
    Journal = 22,
    Session = 23,
    Outline = 24,
}

pub trait Record: Serialize + DeserializeOwned {
    const TAG: Tag;
}

/// The records of one kind that belong to one root.
#[derive(Clone, Copy)]
pub struct Shelf(pub RootId, pub Tag);

impl Shelf {
    const PREFIX: usize = 9;

    pub(super) fn key(self, suffix: &[u8]) -> Vec<u8> {
        [&self.0.0.to_be_bytes()[..], &[self.1 as u8], suffix].concat()
    }

    fn bounds<K: AsRef<[u8]>>(self, range: impl RangeBounds<K>) -> (Bound<Vec<u8>>, Bound<Vec<u8>>) {
        let full = |bound: Bound<&K>| bound.map(|suffix| self.key(suffix.as_ref()));
        let start = match full(range.start_bound()) {
            Bound::Unbounded => Bound::Included(self.key(b"")),
            bound => bound,
        };
        let end = match full(range.end_bound()) {
            Bound::Unbounded => Bound::Excluded([&self.0.0.to_be_bytes()[..], &[self.1 as u8 + 1]].concat()),
            bound => bound,
        };
        (start, end)
    }
}

fn borrowed(bounds: &(Bound<Vec<u8>>, Bound<Vec<u8>>)) -> (Bound<&[u8]>, Bound<&[u8]>) {
    (bounds.0.as_ref().map(Vec::as_slice), bounds.1.as_ref().map(Vec::as_slice))
}

fn checksum(key: &[u8], value: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(key);
    hasher.update(value);
    hasher.finalize().to_le_bytes()
}

pub(super) fn checked<'a>(key: &[u8], stored: &'a [u8]) -> Result<&'a [u8]> {
    match stored.split_last_chunk() {
        Some((value, sum)) if *sum == checksum(key, value) => Ok(value),
        _ => Err(Error::damaged("a record fails its checksum")),
    }
}

/// The records as one transaction sees them.
pub struct Records<T>(pub(super) T);

impl<T: ReadableTable<Bytes, Bytes>> Records<T> {
    pub fn get_raw(&self, shelf: Shelf, suffix: &[u8]) -> Result<Option<Vec<u8>>> {
        let key = shelf.key(suffix);
        self.0.get(&*key)?.map(|stored| Ok(checked(&key, stored.value())?.to_vec())).transpose()
    }

    pub fn get<R: Record>(&self, root: RootId, suffix: impl AsRef<[u8]>) -> Result<Option<R>> {
        self.get_raw(Shelf(root, R::TAG), suffix.as_ref())?.map(|bytes| codec::decode(&bytes)).transpose()
    }

    /// The suffixes and values in a range, in order.
    pub fn range_raw<K: AsRef<[u8]>, B: RangeBounds<K>>(
        &self,
        shelf: Shelf,
        range: B,
    ) -> Result<impl DoubleEndedIterator<Item = Result<(Vec<u8>, Vec<u8>)>> + use<'_, T, K, B>> {
        Ok(self.0.range(borrowed(&shelf.bounds(range)))?.map(|row| {
            let (key, stored) = row?;
            let value = checked(key.value(), stored.value())?;
            Ok((key.value()[Shelf::PREFIX..].to_vec(), value.to_vec()))
        }))
    }

    pub fn range<R: Record, K: AsRef<[u8]>, B: RangeBounds<K>>(
        &self,
        root: RootId,
        range: B,
    ) -> Result<impl DoubleEndedIterator<Item = Result<(Vec<u8>, R)>> + use<'_, T, R, K, B>> {
        let rows = self.range_raw(Shelf(root, R::TAG), range)?;
        Ok(rows.map(|row| row.and_then(|(suffix, value)| Ok((suffix, codec::decode(&value)?)))))
    }

    pub fn all<R: Record>(&self, root: RootId) -> Result<Vec<(Vec<u8>, R)>> {
        self.range::<R, &[u8], _>(root, ..)?.collect()
    }
}

impl Records<redb::Table<'_, Bytes, Bytes>> {
    pub fn put_raw(&mut self, shelf: Shelf, suffix: &[u8], mut value: Vec<u8>) -> Result<()> {
        let key = shelf.key(suffix);
        value.extend(checksum(&key, &value));
        self.0.insert(&*key, &*value)?;
        Ok(())
    }

    pub fn put<R: Record>(&mut self, root: RootId, suffix: impl AsRef<[u8]>, record: &R) -> Result<()> {
        self.put_raw(Shelf(root, R::TAG), suffix.as_ref(), codec::encode(record))
    }

    pub fn remove(&mut self, shelf: Shelf, suffix: impl AsRef<[u8]>) -> Result<()> {
        self.0.remove(&*shelf.key(suffix.as_ref()))?;
        Ok(())
    }

    pub fn remove_root(&mut self, root: RootId) -> Result<()> {
        let (first, last) = (root.0.to_be_bytes(), [&root.0.to_be_bytes()[..], &[u8::MAX]].concat());
        Ok(self.0.retain_in(&first[..]..&last[..], |_, _| false)?)
    }

    pub fn remove_range<K: AsRef<[u8]>>(&mut self, shelf: Shelf, range: impl RangeBounds<K>) -> Result<()> {
        Ok(self.0.retain_in(borrowed(&shelf.bounds(range)), |_, _| false)?)
    }
}
