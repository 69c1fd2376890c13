//! File metadata, and when it can stand in for a file's content.

use std::io;
use std::path::Path;

use rustix::fs::FileType;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Dir,
    Symlink,
    Special,
}

/// The metadata that changes whenever a file does. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub mtime: i64,
    pub ctime: i64,
    pub inode: u64,
    /// Type and permission bits.
    pub mode: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub stamp: Stamp,
    pub kind: FileKind,
    pub device: u64,
    pub links: u64,
    pub owner: (u32, u32),
}

impl Stat {
    /// Follows symlinks, so it is for files outside the worktree.
    pub fn of_path(path: &Path) -> io::Result<Self> {
        Ok(rustix::fs::stat(path)?.into())
    }

    pub fn of_file(file: impl rustix::fd::AsFd) -> io::Result<Self> {
        Ok(rustix::fs::fstat(file)?.into())
    }

    /// Its device and inode.
    pub fn identity(&self) -> (u64, u64) {
        (self.device, self.stamp.inode)
    }

    pub fn permissions(&self) -> u16 {
        self.stamp.mode & 0o7777
    }

    /// Whether the call that last changed it may still be running.
    pub fn is_recent(&self) -> bool {
        self.stamp.ctime > Horizon::now().0 - 60 * SECOND
    }

    pub fn is_dir(&self) -> bool {
        self.kind == FileKind::Dir
    }
}

impl From<rustix::fs::Stat> for Stat {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
    fn from(stat: rustix::fs::Stat) -> Self {
        let nanos = |seconds: i64, fraction: i64| {
            seconds.wrapping_mul(SECOND).wrapping_add(super::fault::time_fraction(fraction))
        };
        Self {
            stamp: Stamp {
                size: stat.st_size as u64,
                mtime: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
                ctime: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
                inode: stat.st_ino as u64,
                mode: stat.st_mode as u16,
            },
            kind: match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile => FileKind::File,
                FileType::Directory => FileKind::Dir,
                FileType::Symlink => FileKind::Symlink,
                _ => FileKind::Special,
            },
            device: stat.st_dev as u64,
            links: stat.st_nlink as u64,
            owner: (stat.st_uid, stat.st_gid),
        }
    }
}

/// A moment before some files are read.
///
/// A file's clock ticks coarsely, so one that was written at about this moment can be written
/// again and keep its stamp. Only an older stamp proves that the content is still what was read.
#[derive(Clone, Copy, Debug)]
pub struct Horizon(i64);

impl Horizon {
    pub fn now() -> Self {
        // The kernel stamps files from its coarse clock, which lags behind the fine one.
        #[cfg(target_os = "linux")]
        let (clock, lag) = (ClockId::RealtimeCoarse, 0);
        #[cfg(not(target_os = "linux"))]
        let (clock, lag) = (ClockId::Realtime, SECOND / 50);
        let now = clock_gettime(clock);
        Self(now.tv_sec * SECOND + now.tv_nsec - lag)
    }

    /// The stamp, if every later write is sure to change it.
    pub fn trust(self, stamp: Stamp) -> Option<Stamp> {
        // Archives bring modification times from the future, which a write would reset.
        let far_ahead = stamp.mtime > self.0 + 60 * SECOND;
        (self.is_after(stamp.ctime) && (far_ahead || self.is_after(stamp.mtime))).then_some(stamp)
    }

    fn is_after(self, time: i64) -> bool {
        // A round time suggests a file system that counts in whole steps: FAT, exFAT, old NFS.
        let tick = match time {
            _ if time % SECOND == 0 => 2 * SECOND,
            _ if time % (SECOND / 100) == 0 => SECOND / 100,
            _ => 0,
        };
        time < self.0 - tick
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_stamps_from_before_the_horizon_are_trusted() {
        let now = 1000 * SECOND + 123;
        let trusted = |mtime, ctime| Horizon(now).trust(Stamp { mtime, ctime, ..Stamp::default() }).is_some();
        assert!(trusted(now - 1, now - 1));
        assert!(!trusted(now, now - 1));
        assert!(!trusted(5, now), "an old mtime can be set by hand");
        assert!(trusted(now + 3600 * SECOND, now - 1));
        assert!(!trusted(999 * SECOND, 999 * SECOND), "FAT counts in steps of two seconds");
        assert!(trusted(998 * SECOND, 998 * SECOND));
    }
}
