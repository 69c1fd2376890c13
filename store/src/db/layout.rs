//! A store's directory: its lock, its format version and the names of its files.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use super::Access;
use crate::error::{Context, Error, Result};
use crate::sys::{self, Dir};

/// The newest format that this code reads, and the one that it writes.
pub const FORMAT: u32 = 1;

/// Shorter than the 30 s after which hosts cut a hook off, so that the user learns the reason.
const LOCK_WAIT: Duration = Duration::from_secs(25);

#[derive(Clone, Debug)]
pub struct Layout {
    pub dir: PathBuf,
}

impl Layout {
    pub fn main(&self) -> PathBuf {
        self.dir.join("main.redb")
    }

    pub fn segment(&self, number: u32) -> PathBuf {
        self.dir.join(format!("segment-{number:06}.redb"))
    }

    /// Waits for its turn. The kernel drops the lock with the file, however the process ends.
    pub fn lock(&self, access: Access) -> Result<File> {
        let path = self.dir.join("lock");
        let file = private_file().create(true).open(&path).context("open", &path)?;
        let shared = access == Access::Read;
        match if shared { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).context("lock", &path),
            Err(TryLockError::WouldBlock) => {}
        }
        // A blocked waiter wakes the moment that the lock is free, but only a thread can be
        // given up on.
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let locked = if shared { file.lock_shared() } else { file.lock() };
            let _ = sender.send(locked.map(|()| file));
        });
        let locked = receiver.recv_timeout(LOCK_WAIT).map_err(|_| Error::StoreBusy(LOCK_WAIT.as_secs()))?;
        locked.context("lock", &path)
    }

    /// Whether the store has been made. Refuses one of a newer format.
    pub fn check_format(&self) -> Result<bool> {
        let path = self.dir.join("format");
        let Some(bytes) = sys::if_present(fs::read(&path)).context("read", &path)? else { return Ok(false) };
        match String::from_utf8_lossy(&bytes).trim().parse() {
            Ok(FORMAT) => Ok(true),
            Ok(found) if found > FORMAT => {
                Err(Error::NewerFormat { store: self.dir.clone(), found, supported: FORMAT })
            }
            _ => Err(Error::damaged("its format file holds no version")),
        }
    }

    pub fn write_format(&self) -> Result<()> {
        write_durably(&self.dir.join("format"), format!("{FORMAT}\n").as_bytes())
    }

    /// Deletes the segments that a killed writer made but did not commit. They follow `last`
    /// without a gap, and go in reverse so that this stays true.
    pub fn remove_segments_after(&self, last: u32) -> Result<()> {
        let strays: Vec<_> =
            (last + 1..).map(|number| self.segment(number)).take_while(|path| path.exists()).collect();
        strays.iter().rev().try_for_each(|path| fs::remove_file(path).context("delete", path))
    }

    pub fn sync(&self) -> Result<()> {
        sync_dir(&self.dir)
    }
}

/// Options that open a file for reading and writing, and make it its owner's alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600);
    options
}

/// Makes a directory and its missing parents, durably and for their owner alone.
pub fn create_private_dir(path: &Path) -> Result<()> {
    let Some(parent) = path.parent().filter(|_| !path.is_dir()) else { return Ok(()) };
    create_private_dir(parent)?;
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.is_dir() => Ok(()),
        result => result.context("create", path).and_then(|()| sync_dir(parent)),
    }
}

/// Replaces a small file in one step. The caller holds a lock that keeps other writers away.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let temporary = path.with_extension("new");
    let write = || {
        let mut file = private_file().create(true).truncate(true).open(&temporary)?;
        file.write_all(bytes)?;
        sys::sync_file(&file)?;
        fs::rename(&temporary, path)
    };
    write().context("write", path)?;
    path.parent().map_or(Ok(()), sync_dir)
}

fn sync_dir(path: &Path) -> Result<()> {
    Dir::open(path).and_then(|dir| dir.sync()).context("sync", path)
}
