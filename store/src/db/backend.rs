//! The file under a redb database.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::RwLock;
use redb::{BackendError, StorageBackend};

use crate::sys::fault;

/// Where a database's writes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    /// To the file, synced whenever redb asks.
    Durable,
    /// To a file that nothing refers to yet, which its maker syncs once at the end.
    Unsynced,
    /// To memory. redb writes even to open a file that was not closed; a reader must not.
    Memory,
}

#[derive(Clone, Debug)]
pub struct Backend(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    file: Arc<File>,
    writes: Writes,
    overlay: RwLock<Overlay>,
    written: AtomicU64,
    /// All that the file holds is known to be durable.
    is_synced: AtomicBool,
    sealed: AtomicBool,
}

#[derive(Debug, Default)]
struct Overlay {
    len: Option<u64>,
    patches: Vec<(u64, Vec<u8>)>,
}

impl Backend {
    pub fn new(file: File, writes: Writes) -> Self {
        let (overlay, written, is_synced, sealed) = Default::default();
        Self(Arc::new(Shared { file: Arc::new(file), writes, overlay, written, is_synced, sealed }))
    }

    pub fn bytes_written(&self) -> u64 {
        self.0.written.load(Relaxed)
    }

    /// Fails every later read and write, which leaves the file as a kill would.
    pub fn seal(&self) {
        self.0.sealed.store(true, Relaxed);
    }

    pub fn is_synced(&self) -> bool {
        self.0.is_synced.load(Relaxed)
    }

    pub fn assume_synced(&self) {
        self.0.is_synced.store(true, Relaxed);
    }

    pub fn sync(&self) -> io::Result<()> {
        if self.0.is_synced.swap(true, Relaxed) {
            return Ok(());
        }
        fault::sync(&self.0.file).inspect_err(|_| self.0.is_synced.store(false, Relaxed))
    }

    /// To open a file that was not closed, redb writes and syncs the header that it has, twice.
    fn has_header(&self, header: &[u8]) -> bool {
        let mut stored = vec![0; header.len()];
        self.0.file.read_exact_at(&mut stored, 0).is_ok() && stored == header
    }

    fn writes(&self) -> io::Result<Writes> {
        if self.0.sealed.load(Relaxed) { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(self.0.writes) }
    }
}

impl StorageBackend for Backend {
    fn len(&self) -> Result<u64, BackendError> {
        match self.0.overlay.read().len {
            Some(len) => Ok(len),
            None => Ok(self.0.file.metadata()?.len()),
        }
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let (writes, overlay) = (self.writes()?, self.0.overlay.read());
        let end = offset + out.len() as u64;
        match self.0.file.read_exact_at(out, offset) {
            // The overlay may have grown, or a damaged page may point there. After an error, redb
            // would read no sound page either.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && writes == Writes::Memory => {
                let in_file = self.0.file.metadata()?.len().clamp(offset, end);
                let (stored, beyond) = out.split_at_mut((in_file - offset) as usize);
                self.0.file.read_exact_at(stored, offset)?;
                beyond.fill(0);
            }
            result => result?,
        }
        for (start, patch) in &overlay.patches {
            let (from, to) = (offset.max(*start), end.min(start + patch.len() as u64));
            if from < to {
                out[(from - offset) as usize..(to - offset) as usize]
                    .copy_from_slice(&patch[(from - start) as usize..(to - start) as usize]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        if self.writes()? == Writes::Memory {
            self.0.overlay.write().len = Some(len);
        } else {
            fault::step()?;
            self.0.file.set_len(len)?;
            self.0.is_synced.store(false, Relaxed);
        }
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if self.writes()? == Writes::Durable {
            self.sync()?;
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if self.writes()? == Writes::Memory {
            self.0.overlay.write().patches.push((offset, data.to_vec()));
        } else if offset > 0 || !self.has_header(data) {
            self.0.written.fetch_add(data.len() as u64, Relaxed);
            fault::write(&self.0.file, offset, data)?;
            self.0.is_synced.store(false, Relaxed);
        }
        Ok(())
    }
}
