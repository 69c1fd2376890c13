//! The main database as a whole: checking its pages, and replacing it with a smaller copy.
//!
//! redb reuses the pages that it frees, but does not give them back, and its own compaction is one
//! long exclusive call. So a copy is made in steps, and takes over only if nobody wrote meanwhile.

use std::fs::{self, File};
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::ControlFlow;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use redb::{
    Builder, CompactionMode, Database, Key, ReadableDatabase, ReadableTable, TableDefinition, Value,
    WriteTransaction,
};

use super::backend::{Backend, Writes};
use super::compact::Effort;
use super::{Access, Custody, Layout, OBJECTS, RECORDS, STREAM, View, contain_panic, private_file, until};
use crate::error::{Context, Error, Result};
use crate::sys::{self, fault};

const CACHE_SIZE: usize = 8 << 20;
const ATTEMPTS: usize = 3;

/// Stops the build when a table is added, which the copy would otherwise lose.
const _: fn(View) = |View { records: _, objects: _, stream: _ }| {};

/// The start of the main database, which every commit changes.
type Header = [u8; 512];

enum Obstacle {
    Busy,
    NoRoom,
}

impl Layout {
    fn header(&self) -> Result<Header> {
        let mut header = [0; _];
        File::open(self.main())
            .and_then(|file| file.read_exact_at(&mut header, 0))
            .context("read", &self.main())?;
        Ok(header)
    }

    /// Checks every page of the main database against its checksum, which no ordinary read does.
    pub fn check_main(&self) -> Result<()> {
        let check = || {
            let file = sys::if_present(File::open(self.main())).context("open", &self.main())?;
            let file = file.filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0));
            let backend = Backend::new(
                file.ok_or_else(|| Error::damaged("its main database is missing"))?,
                Writes::Memory,
            );
            let mut builder = Builder::new();
            builder.set_cache_size(CACHE_SIZE).set_check_integrity_on_open(true);
            let _database = builder.create_with_backend(backend.clone())?;
            backend.seal();
            Ok(())
        };
        // A writer can make a sound file fail, but cannot make a damaged one pass.
        if (0..ATTEMPTS).any(|_| contain_panic(check).is_ok()) {
            return Ok(());
        }
        let _lock = self.lock(Access::Read)?;
        contain_panic(check)
    }
}

impl Custody {
    /// A file that is not yet part of the store.
    pub(super) fn scratch(&self) -> PathBuf {
        self.layout.dir.join("upkeep.part")
    }

    pub(super) fn remove_scratch(&self) -> Result<()> {
        sys::if_present(fs::remove_file(self.scratch())).context("delete", &self.scratch()).map(drop)
    }

    /// Makes the scratch file a durable, compact database, unless `fill` has an objection.
    pub(super) fn build<E>(
        &self,
        fill: impl FnOnce(&WriteTransaction) -> Result<Result<(), E>>,
    ) -> Result<Result<(), E>> {
        let path = self.scratch();
        let file = private_file().create(true).truncate(true).open(&path).context("create", &path)?;
        let backend = Backend::new(file, Writes::Unsynced);
        let mut database = Builder::new().set_cache_size(CACHE_SIZE).create_with_backend(backend.clone())?;
        let transaction = database.begin_write()?;
        if let Err(objection) = fill(&transaction)? {
            return Ok(Err(objection));
        }
        transaction.commit()?;
        compact(&mut database)?;
        database.close()?;
        backend.sync().map(Ok).map_err(Error::Storage)
    }

    /// Makes the scratch file the main database. The caller has the store's lock.
    pub(super) fn install(&self) -> Result<()> {
        let main = self.layout.main();
        fault::step().and_then(|()| fs::rename(self.scratch(), &main)).context("replace", &main)?;
        self.layout.sync()
    }

    /// Gives the main database's free pages back. Returns `false` if it was too busy for that.
    pub fn shrink_main(&self, effort: Effort) -> Result<bool> {
        for _ in 0..ATTEMPTS {
            let outcome = self.replace_main(effort);
            self.remove_scratch()?;
            match outcome? {
                Ok(()) => return Ok(true),
                Err(Obstacle::NoRoom) => return self.compact_in_place().map(|()| true),
                Err(Obstacle::Busy) => {}
            }
        }
        Ok(false)
    }

    fn replace_main(&self, effort: Effort) -> Result<Result<(), Obstacle>> {
        let layout = &self.layout;
        let header = layout.step(Access::Read, |_, _| layout.header())?;
        // redb's pages are half full at worst, and the disk should not be filled even for a moment.
        let mut copier = Copier { layout, header, room: layout.free_space()?.saturating_sub(1 << 20) / 4 };
        let copied = self.build(|to| {
            let mut outcome = copier.copy(RECORDS, to)?;
            if outcome.is_ok() {
                outcome = copier.copy(OBJECTS, to)?;
            }
            if outcome.is_ok() { copier.copy(STREAM, to) } else { Ok(outcome) }
        });
        match copied {
            Ok(Ok(())) => {}
            Err(error) if error.is_disk_full() => return Ok(Err(Obstacle::NoRoom)),
            other => return other,
        }
        let size = |path: PathBuf| path.metadata().map(|it| it.blocks() * 512).context("read", &path);
        let (old, new) = (size(layout.main())?, size(self.scratch())?);
        if !effort.is_worth(old.saturating_sub(new), old) {
            return Ok(Ok(()));
        }
        // Freeing a large file takes a while, so that waits until the lock is free again.
        let _old = File::open(layout.main());
        layout.give_way();
        let _lock = layout.lock(Access::Write)?;
        if layout.header()? == header { self.install().map(Ok) } else { Ok(Err(Obstacle::Busy)) }
    }

    /// The last resort on a full disk, since snapshots have to wait for all of it.
    fn compact_in_place(&self) -> Result<()> {
        let (main, _lock) = (self.layout.main(), self.layout.lock(Access::Write)?);
        let backend = Backend::new(private_file().open(&main).context("open", &main)?, Writes::Durable);
        let mut database = Builder::new().set_cache_size(CACHE_SIZE).create_with_backend(backend)?;
        database.compact(CompactionMode::Balanced).map_err(redb::Error::from)?;
        Ok(database.close()?)
    }
}

fn compact(database: &mut Database) -> Result<()> {
    Ok(database.compact(CompactionMode::Maximum).map(drop).map_err(redb::Error::from)?)
}

struct Copier<'a> {
    layout: &'a Layout,
    header: Header,
    room: u64,
}

impl Copier<'_> {
    fn copy<K: Key + 'static, V: Value + 'static>(
        &mut self,
        definition: TableDefinition<K, V>,
        to: &WriteTransaction,
    ) -> Result<Result<(), Obstacle>> {
        let (mut table, mut rows) = (to.open_table(definition)?, Vec::<(Vec<u8>, Vec<u8>)>::new());
        loop {
            let last = rows.pop().map(|(key, _)| key);
            rows.clear();
            let flow = self.layout.step(Access::Read, |db, deadline| {
                if self.layout.header()? != self.header {
                    return Ok(None);
                }
                let from = db.database.begin_read()?.open_table(definition)?;
                let start = last.as_deref().map_or(Unbounded, |key| Excluded(K::from_bytes(key)));
                let flow = until(deadline, ReadableTable::range(&from, (start, Unbounded))?, |row| {
                    let (key, value) = row?;
                    let (key, value) = (key.value(), value.value());
                    rows.push((K::as_bytes(&key).as_ref().to_vec(), V::as_bytes(&value).as_ref().to_vec()));
                    Ok(())
                });
                flow.map(Some)
            })?;
            for (key, value) in &rows {
                let Some(room) = self.room.checked_sub((key.len() + value.len()) as u64) else {
                    return Ok(Err(Obstacle::NoRoom));
                };
                self.room = room;
                table.insert(K::from_bytes(key), V::from_bytes(value))?;
            }
            match flow {
                None => return Ok(Err(Obstacle::Busy)),
                Some(ControlFlow::Break(())) => return Ok(Ok(())),
                Some(ControlFlow::Continue(())) => {}
            }
        }
    }
}
