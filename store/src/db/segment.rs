//! Files that hold bulk blocks. Each is a redb database with one stream, and never changes.

use std::fs::File;
use std::path::Path;

use redb::{Builder, ReadOnlyTable, ReadableDatabase};

use super::backend::{Backend, Writes};
use super::record::Bytes;
use super::stream::{self, STREAM};
use crate::error::{Context, Error, Result};
use crate::sys;

/// Small enough that collection can rewrite one on a nearly full disk.
pub const SEGMENT_SIZE: usize = 16 << 20;

/// Fills an empty file, and makes it durable.
pub fn write(file: File, bytes: &[u8]) -> Result<()> {
    let backend = Backend::new(file, Writes::Unsynced);
    let database = Builder::new().set_cache_size(1 << 20).create_with_backend(backend.clone())?;
    let transaction = database.begin_write()?;
    stream::append(&mut transaction.open_table(STREAM)?, 0, bytes)?;
    transaction.commit()?;
    database.close()?;
    backend.sync().map_err(Error::Storage)
}

pub struct Segment {
    stream: ReadOnlyTable<u64, Bytes>,
    _database: redb::ReadOnlyDatabase,
}

impl Segment {
    pub fn open(path: &Path) -> Result<Self> {
        let file = sys::if_present(File::open(path)).context("open", path)?;
        let file = file.ok_or_else(|| Error::damaged(format_args!("{} is missing", path.display())))?;
        let backend = Backend::new(file, Writes::Memory);
        let database = Builder::new().set_cache_size(64 << 10).open_read_only_with_backend(backend)?;
        Ok(Self { stream: database.begin_read()?.open_table(STREAM)?, _database: database })
    }

    pub fn read(&self, offset: u64, len: usize) -> Result<Vec<u8>> {
        stream::read(&self.stream, offset, len)
    }
}
