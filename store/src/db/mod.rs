//! The store on disk: a main redb database of records and an object index, over segment files.
//!
//! Invariant: whatever a committed record refers to was made durable before it, or with it.
//! An open [`Db`] holds the store's lock, so it must not outlive one operation.

mod audit;
mod backend;
pub mod block;
mod cache;
mod census;
mod compact;
mod layout;
mod lock;
mod missing;
mod objects;
mod packer;
mod record;
mod rewrite;
mod salvage;
mod segment;
mod steps;
mod stream;
mod wreck;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use redb::{
    Builder, Database, Durability, ReadOnlyTable, ReadableDatabase, TableDefinition, WriteTransaction,
};

pub use audit::{Unsound, write_off};
use backend::{Backend, Writes};
use cache::Cache;
pub use census::Census;
pub use compact::Effort;
pub use layout::{Layout, create_private_dir, private_file, read_checked, write_checked};
pub use lock::Custody;
use objects::Damage;
use packer::{Counters, Packed, Packer};
pub use record::{Bytes, Record, Records, RootId, Shelf, Tag};
use segment::Segment;
pub use steps::{Deadline, until};
use stream::STREAM;
pub use wreck::Wreck;

use crate::error::{Context, Error, Result};
use crate::object::{Id, Page};
use crate::sys;

const RECORDS: TableDefinition<Bytes, Bytes> = TableDefinition::new("records");
const OBJECTS: TableDefinition<&[u8; 32], u64> = TableDefinition::new("objects");

const CACHE_SIZE: usize = 32 << 20;

/// After writing this much, the database is closed in full, which trims its file.
const TRIM_AFTER: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Beside other readers, and without writing a byte.
    Read,
    /// Alone.
    Write,
}

/// The records inside a commit.
pub type Writer<'a> = Records<redb::Table<'a, Bytes, Bytes>>;

/// The store as of one commit.
pub struct View {
    pub records: Records<ReadOnlyTable<Bytes, Bytes>>,
    objects: ReadOnlyTable<&'static [u8; 32], u64>,
    stream: ReadOnlyTable<u64, Bytes>,
}

impl View {
    fn of(database: &Database) -> Result<Arc<Self>> {
        let transaction = database.begin_read()?;
        Ok(Arc::new(Self {
            records: Records(transaction.open_table(RECORDS)?),
            objects: transaction.open_table(OBJECTS)?,
            stream: transaction.open_table(STREAM)?,
        }))
    }
}

pub struct Db {
    pub layout: Layout,
    view: RwLock<Arc<View>>,
    packer: Packer,
    blocks: Cache<u64, Vec<u8>>,
    pages: Cache<Id, Page>,
    segments: Cache<u32, Segment>,
    damage: RwLock<Damage>,
    /// As last committed. Held for the length of a commit.
    saved: Mutex<(Counters, Damage)>,
    backend: Backend,
    database: Arc<Database>,
    // Last, so that it is released after everything else has been closed.
    lock: File,
}

impl Db {
    /// Opens the store once it is this caller's turn. A writer makes it if need be.
    pub fn open(layout: &Layout, access: Access) -> Result<Self> {
        let lock = layout.lock(access)?;
        let path = layout.main();
        if !layout.check_format()? {
            if access == Access::Read {
                drop(lock);
                return Self::open(layout, Access::Write);
            }
            if !path.exists() {
                create_main(layout)?;
            }
            layout.write_format()?;
        }
        let file = private_file().write(access == Access::Write).open(&path);
        let file = sys::if_present(file).context("open", &path)?;
        // redb would take an empty file for a new database.
        let file = file.filter(|file| file.metadata().is_ok_and(|metadata| metadata.len() > 0));
        let file = file.ok_or_else(|| Error::damaged("its main database is missing"))?;
        let backend =
            Backend::new(file, if access == Access::Write { Writes::Durable } else { Writes::Memory });
        if access == Access::Write && take_synced_mark(&lock).context("lock", &layout.dir)? {
            backend.assume_synced();
        }
        let database = Builder::new().set_cache_size(CACHE_SIZE).create_with_backend(backend.clone())?;
        let view = View::of(&database)?;
        let counters: Counters = view.records.get(RootId::STORE, b"")?.unwrap_or_default();
        let damage: Damage = view.records.get(RootId::STORE, b"")?.unwrap_or_default();
        if access == Access::Write {
            layout.remove_segments_after(counters.segment)?;
        }
        Ok(Self {
            layout: layout.clone(),
            view: RwLock::new(view),
            packer: Packer::new(layout.clone(), counters),
            blocks: Cache::new(8 * rayon::current_num_threads().max(4)),
            pages: Cache::new(1024),
            segments: Cache::new(32),
            damage: RwLock::new(damage.clone()),
            saved: Mutex::new((counters, damage)),
            backend,
            database: Arc::new(database),
            lock,
        })
    }

    /// The latest commit. Holding it long keeps redb from reusing pages.
    pub fn view(&self) -> Arc<View> {
        self.view.read().clone()
    }

    /// Writes records, together with every object put so far, and returns once all is durable.
    pub fn commit<T>(&self, write: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        self.transact(Durability::Immediate, write)
    }

    /// Like [`Self::commit`], but it costs no sync, and lasts only if a commit follows.
    pub fn publish<T>(&self, write: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        self.transact(Durability::None, write)
    }

    /// Makes the objects put so far readable.
    pub fn publish_objects(&self) -> Result<()> {
        self.publish(|_| Ok(()))
    }

    /// Runs `work`, and meanwhile compresses the chunks put so far. The caller may hold no lock
    /// that one of rayon's jobs takes.
    pub fn while_packing<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let (value, packed) = rayon::join(work, || self.packer.close_chunks());
        packed.and(value)
    }

    fn transact<T>(&self, durability: Durability, write: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let mut saved = self.saved.lock();
        let mut packed = self.packer.finish()?;
        self.packer.guarded(|| {
            let mut transaction = self.database.begin_write()?;
            // Without this, opening after a kill would read the whole file.
            transaction.set_quick_repair(matches!(durability, Durability::Immediate));
            transaction.set_durability(durability).map_err(redb::Error::from)?;
            let mut records = Records(transaction.open_table(RECORDS)?);
            let counters = self.record_objects(&transaction, &mut records, &mut packed, saved.0)?;
            let damage = self.damage.read().clone();
            if damage != saved.1 {
                records.put(RootId::STORE, b"", &damage)?;
            }
            let value = write(&mut records)?;
            drop(records);
            transaction.commit()?;
            *saved = (counters, damage);
            *self.view.write() = View::of(&self.database)?;
            self.packer.committed(&packed);
            Ok(value)
        })
    }

    fn record_objects(
        &self,
        transaction: &WriteTransaction,
        records: &mut Writer,
        packed: &mut Packed,
        old: Counters,
    ) -> Result<Counters> {
        if packed.blocks.is_empty() {
            return Ok(old);
        }
        if !packed.loose.is_empty() {
            stream::append(&mut transaction.open_table(STREAM)?, old.stream_end, &packed.loose)?;
        }
        for (number, block) in &mut packed.blocks {
            if block.segment == block::MAIN {
                block.offset += old.stream_end;
            }
            records.put(RootId::STORE, number.to_be_bytes(), block)?;
        }
        let mut index = transaction.open_table(OBJECTS)?;
        packed.objects.sort_unstable_by_key(|(id, _)| *id);
        for (id, location) in &packed.objects {
            index.insert(&id.0, location.0)?;
        }
        let stream_end = old.stream_end + packed.loose.len() as u64;
        let counters = Counters { block: self.packer.last_block(), segment: packed.last_segment, stream_end };
        records.put(RootId::STORE, b"", &counters)?;
        Ok(counters)
    }

    /// Like [`Self::close`], but leaves it to an idle thread to take redb apart, which is a tenth
    /// of a small command. In a loop that leaves no thread idle, those jobs would pile up.
    pub fn close_in_background(self) -> Result<()> {
        let database = self.will_be_sealed().then(|| self.database.clone());
        let closed = self.close();
        let take_apart = || {
            drop(database);
            Ok(())
        };
        rayon::spawn(|| drop(contain_panic(take_apart)));
        closed
    }

    /// Every durable commit already saves what a quick open needs, so redb's own closing commit
    /// would only add four syncs to each prompt.
    fn will_be_sealed(&self) -> bool {
        self.backend.bytes_written() < TRIM_AFTER
    }

    /// Closes the store, first recording any damage found so that no later snapshot relies on it.
    pub fn close(self) -> Result<()> {
        let (layout, found) = (self.layout.clone(), self.damage.read().clone());
        if found == self.saved.lock().1 {
            return Ok(());
        }
        drop(self);
        let db = Self::open(&layout, Access::Write)?;
        let epoch = db.damage_epoch() + 1;
        let blocks = &db.damage.read().blocks | &found.blocks;
        *db.damage.write() = Damage { blocks, epoch };
        db.commit(|_| Ok(()))
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        if self.will_be_sealed() {
            self.backend.seal();
            if self.backend.is_synced() {
                // Without the mark, the next writer only syncs once more.
                let _ = self.lock.set_len(1);
            }
        }
    }
}

/// A writer that was killed may have left a commit that can be read but is not yet durable, so redb
/// syncs before it builds on one. A lock file of length 1 says that the last writer left none.
fn take_synced_mark(lock: &File) -> std::io::Result<bool> {
    let is_marked = lock.metadata()?.len() == 1;
    lock.set_len(0).map(|()| is_marked)
}

/// Makes an empty main database, which takes its name only when it is whole.
fn create_main(layout: &Layout) -> Result<()> {
    let temporary = layout.main().with_extension("new");
    let file = private_file().create(true).truncate(true).open(&temporary).context("create", &temporary)?;
    let backend = Backend::new(file, Writes::Unsynced);
    let database = Builder::new().create_with_backend(backend.clone())?;
    let transaction = database.begin_write()?;
    drop((
        transaction.open_table(RECORDS)?,
        transaction.open_table(OBJECTS)?,
        transaction.open_table(STREAM)?,
    ));
    transaction.commit()?;
    database.close()?;
    backend.sync().map_err(Error::Storage)?;
    fs::rename(&temporary, layout.main()).context("create", &layout.main())
}

/// redb trusts its pages, and can panic on a damaged one.
pub fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::damaged(format_args!("reading it went wrong ({})", text.unwrap_or("no reason given"))))
    })
}

impl From<redb::Error> for Error {
    fn from(error: redb::Error) -> Self {
        match error {
            redb::Error::Io(error)
                if !matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData) =>
            {
                Self::Storage(error)
            }
            redb::Error::PreviousIo => Self::Storage(std::io::Error::other("an earlier write failed")),
            other => Self::damaged(other),
        }
    }
}

macro_rules! from_redb {
    ($($error:ident),*) => {$(
        impl From<redb::$error> for Error {
            fn from(error: redb::$error) -> Self {
                redb::Error::from(error).into()
            }
        }
    )*};
}
from_redb!(CommitError, DatabaseError, StorageError, TableError, TransactionError);
