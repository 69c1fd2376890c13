//! Taking turns at a store. The kernel drops a lock with its file, however the process ends.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::{Access, Layout, create_private_dir, private_file};
use crate::error::{Context, Error, Result};
use crate::sys;

/// Shorter than the 30 s after which hosts cut a hook off, so that the user learns the reason.
const LOCK_WAIT: Duration = Duration::from_secs(25);

/// A process that waits for the lock but does not take it within this time has been stopped.
const COURTESY: Duration = Duration::from_secs(1);

/// The sole right to delete or move objects. While it is held, no segment goes away or changes.
pub struct Custody {
    pub layout: Layout,
    _lock: File,
}

impl Layout {
    /// Waits for its turn.
    pub fn lock(&self, access: Access) -> Result<File> {
        let path = self.dir.join("lock");
        loop {
            create_private_dir(&self.dir)?;
            let file = private_file().create(true).open(&path).context("open", &path)?;
            let file = match try_lock(&file, access).context("lock", &path)? {
                true => file,
                false => {
                    // A shared lock on the directory tells upkeep that somebody is waiting.
                    let _queue = File::open(&self.dir).inspect(|dir| drop(dir.try_lock_shared()));
                    wait(file, access, &path)?
                }
            };
            // Otherwise the store was deleted or set aside meanwhile, and its lock with it.
            if is_at(&file, &path) {
                return Ok(file);
            }
        }
    }

    /// Lets whoever waits for the lock have it first, which the kernel does not see to.
    pub fn give_way(&self) {
        let (Ok(queue), start) = (File::open(&self.dir), Instant::now()) else { return };
        while matches!(queue.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < COURTESY {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Waits until no other collection, check or repair is running.
    pub fn custody(&self) -> Result<Custody> {
        let path = self.dir.join("upkeep.lock");
        let file = private_file().create(true).open(&path).context("open", &path)?;
        let file = wait(file, Access::Write, &path)?;
        if is_at(&file, &path) { Ok(Custody { layout: self.clone(), _lock: file }) } else { self.custody() }
    }

    /// `None` if somebody else has it, or there is no such store.
    pub fn try_custody(&self) -> Result<Option<Custody>> {
        let path = self.dir.join("upkeep.lock");
        let file = sys::if_present(private_file().create(true).open(&path)).context("open", &path)?;
        let Some(file) = file else { return Ok(None) };
        let is_ours = try_lock(&file, Access::Write).context("lock", &path)? && is_at(&file, &path);
        Ok(is_ours.then(|| Custody { layout: self.clone(), _lock: file }))
    }
}

fn try_lock(file: &File, access: Access) -> io::Result<bool> {
    match if access == Access::Read { file.try_lock_shared() } else { file.try_lock() } {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// A blocked waiter wakes the moment that the lock is free, but only a thread can be given up on.
fn wait(file: File, access: Access, path: &Path) -> Result<File> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let locked = if access == Access::Read { file.lock_shared() } else { file.lock() };
        let _ = sender.send(locked.map(|()| file));
    });
    let locked = receiver.recv_timeout(LOCK_WAIT).map_err(|_| Error::StoreBusy(LOCK_WAIT.as_secs()))?;
    locked.context("lock", path)
}

fn is_at(file: &File, path: &Path) -> bool {
    matches!((file.metadata(), path.metadata()), (Ok(held), Ok(named)) if held.ino() == named.ino())
}
