//! Reads what can still be read of a damaged database file. Nothing here trusts it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::os::unix::fs::FileExt;
use std::path::Path;

use redb::{
    BackendError, Builder, ConcurrencyMode, ReadOnlyDatabase, ReadOnlyTable, ReadableDatabase, ReadableTable,
    StorageBackend,
};

use super::record::{self, Bytes, Record, RootId, Shelf};
use super::{RECORDS, STREAM, contain_panic};
use crate::error::{Context, Result};
use crate::object::codec;
use crate::sys;

/// After so many rows or slices in a row that are damaged or missing, there are taken to be no more.
const PATIENCE: u64 = 1024;
/// A stream has been through fewer slices than this, so a higher first number is damage.
const MAX_SLICE: u64 = 1 << 24;

pub struct Wreck {
    table: Option<ReadOnlyTable<Bytes, Bytes>>,
    database: ReadOnlyDatabase,
    /// The records found so far that pass their checksums, as they are stored.
    pub(super) rows: BTreeMap<Vec<u8>, Vec<u8>>,
}

fn attempt<T, E: Into<redb::Error>>(read: impl FnOnce() -> Result<T, E>) -> Option<T> {
    contain_panic(|| Ok(read().map_err(Into::into)?)).ok()
}

impl Wreck {
    /// `None` if the file is missing, or nothing in it can be found.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let Some(file) = sys::if_present(File::open(path)).context("open", path)? else { return Ok(None) };
        // In this mode redb needs neither its allocator's pages nor the file's right length.
        let mut builder = Builder::new();
        builder.set_cache_size(1 << 20).set_concurrency_mode(ConcurrencyMode::SingleWriter);
        Ok(attempt(|| builder.open_read_only_with_backend(AsIfClosed(file))).map(|database| {
            let table = attempt(|| Ok::<_, redb::Error>(database.begin_read()?.open_table(RECORDS)?));
            Self { table, database, rows: BTreeMap::new() }
        }))
    }

    pub fn has_records(&self) -> bool {
        !self.rows.is_empty()
    }

    /// Gathers records from both ends of the table, and of each shelf, until damage is in the way.
    pub fn gather(&mut self, known_roots: &[RootId]) {
        self.gather_around(b"");
        self.gather_around(&[0xff; 9]);
        for root in [&[RootId::STORE], known_roots, &self.roots()].concat() {
            (0..=u8::MAX).for_each(|tag| self.gather_around(&[&root.0.to_be_bytes()[..], &[tag]].concat()));
        }
    }

    /// Gathers from where this record should be, which reaches those between two damaged pages.
    pub fn gather_at<R: Record>(&mut self, root: RootId, suffix: &[u8]) {
        self.gather_around(&Shelf(root, R::TAG).key(suffix));
    }

    fn gather_around(&mut self, key: &[u8]) {
        let Self { table: Some(table), rows, .. } = self else { return };
        for (range, is_forward) in [((Included(key), Unbounded), true), ((Unbounded, Excluded(key)), false)] {
            attempt(|| {
                let (mut range, mut misses) = (ReadableTable::range(table, range)?, 0);
                while let Some(row) = if is_forward { range.next() } else { range.next_back() } {
                    let (key, stored) = row?;
                    let (key, stored) = (key.value(), stored.value());
                    let is_sound = record::checked(key, stored).is_ok();
                    misses = if is_sound { 0 } else { misses + 1 };
                    if misses > PATIENCE || (is_sound && rows.insert(key.into(), stored.into()).is_some()) {
                        break;
                    }
                }
                Ok::<_, redb::StorageError>(())
            });
        }
    }

    pub fn roots(&self) -> Vec<RootId> {
        let ids = self.rows.keys().filter_map(|key| Some(RootId(u64::from_be_bytes(*key.first_chunk()?))));
        let mut roots: Vec<_> = ids.filter(|root| *root != RootId::STORE).collect();
        roots.dedup();
        roots
    }

    /// The records of one kind that have been gathered.
    pub fn all<R: Record>(&self, root: RootId) -> impl Iterator<Item = R> {
        let prefix = Shelf(root, R::TAG).key(b"");
        let rows = self.rows.range(prefix.clone()..).take_while(move |(key, _)| key.starts_with(&prefix));
        rows.filter_map(|(key, stored)| codec::decode(record::checked(key, stored).ok()?).ok())
    }

    /// The slices of its stream that can be read, joined. There are at least `known` of them.
    pub(super) fn stream(&self, known: u64) -> Vec<u8> {
        let open = || Ok::<_, redb::Error>(self.database.begin_read()?.open_table(STREAM)?);
        let Some(table) = attempt(open) else { return Vec::new() };
        let first = attempt(|| table.first().map(|row| row.map(|(number, _)| number.value()))).flatten();
        let (mut bytes, mut number) = (Vec::new(), 0);
        let mut end = known.max(first.filter(|first| *first < MAX_SLICE).unwrap_or(0)) + PATIENCE;
        while number < end {
            if let Some(Some(slice)) =
                attempt(|| table.get(number).map(|it| it.map(|it| it.value().to_vec())))
            {
                bytes.extend(slice);
                end = end.max(number + PATIENCE);
            }
            number += 1;
        }
        bytes
    }
}

/// Shows a file to redb as if it had been closed, which the main database never is, and as if no
/// other process had it open, which the store's lock ensures.
#[derive(Debug)]
struct AsIfClosed(File);

/// The byte and the bit of redb's header that ask for recovery, as its design document gives them.
const RECOVERY_REQUIRED: (u64, u8) = (9, 0b10);

impl StorageBackend for AsIfClosed {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.0.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        // redb gives up on the whole file at the first I/O error, but not at a page of zeros.
        if self.0.read_exact_at(out, offset).is_err() {
            out.fill(0);
        }
        let (position, bit) = RECOVERY_REQUIRED;
        if let Some(byte) = position.checked_sub(offset).and_then(|index| out.get_mut(index as usize)) {
            *byte &= !bit;
        }
        Ok(())
    }

    fn set_len(&self, _: u64) -> Result<(), BackendError> {
        Err(io::Error::from(io::ErrorKind::ReadOnlyFilesystem).into())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, _: u64, _: &[u8]) -> Result<(), BackendError> {
        self.set_len(0)
    }

    fn try_lock_shared_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<bool, BackendError> {
        Ok(true)
    }

    fn lock_shared_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<(), BackendError> {
        Ok(())
    }

    fn unlock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<(), BackendError> {
        Ok(())
    }

    fn query_lock_range(&self, _: Bound<u64>, _: Bound<u64>) -> Result<bool, BackendError> {
        Ok(false)
    }
}
