//! Operations relative to an open directory.
//!
//! None follows a symlink, and each takes one name, so nothing here can leave the directory that
//! it started from, and paths may be longer than `PATH_MAX`.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use bstr::BString;
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, RawMode, RenameFlags, Uid};
use rustix::io::Errno;
use walkdir::cursor::{self, ReadDirBuffer};

use super::{Stat, fault, if_present, sync};
use crate::path::RelPath;

const READ_DIR: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC).union(OFlags::RDONLY);

// A descriptor that only names the directory is much cheaper to open.
#[cfg(target_os = "linux")]
const NAME_DIR: OFlags = READ_DIR.union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const NAME_DIR: OFlags = READ_DIR;

#[derive(Debug)]
pub struct Dir(OwnedFd);

impl Dir {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, NAME_DIR, Mode::empty())?))
    }

    pub fn child(&self, name: &[u8]) -> io::Result<Self> {
        Ok(Self(fs::openat(self, name, NAME_DIR | OFlags::NOFOLLOW, Mode::empty())?))
    }

    pub fn descend(&self, path: &RelPath) -> io::Result<Self> {
        let mut names = path.names();
        let first = self.child(names.next().map_or(b".", |name| name))?;
        names.try_fold(first, |dir, name| dir.child(name))
    }

    fn reopen(&self) -> io::Result<OwnedFd> {
        Ok(fs::openat(self, c".", READ_DIR, Mode::empty())?)
    }

    /// Calls `take` with each name in this directory, and whether it is a directory.
    pub fn for_each(&self, mut take: impl FnMut(&[u8], bool)) -> io::Result<()> {
        fault::step()?;
        let mut reader = cursor::Dir::from(self.reopen()?).read_dir(ReadDirBuffer::new())?;
        while let Some(entry) = reader.next() {
            let entry = entry?;
            take(entry.file_name().as_encoded_bytes(), entry.file_type().is_dir());
        }
        Ok(())
    }

    /// The names in this directory, sorted.
    pub fn list(&self) -> io::Result<Vec<BString>> {
        let mut names = Vec::new();
        self.for_each(|name, _| names.push(BString::from(name)))?;
        names.sort_unstable();
        // A name that is replaced while the directory is read can appear twice.
        names.dedup();
        Ok(names)
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Stat> {
        Ok(fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW)?.into())
    }

    pub fn has(&self, name: &[u8]) -> io::Result<bool> {
        Ok(if_present(self.stat(name))?.is_some())
    }

    /// Does not wait, even if a pipe has taken the file's place since it was seen.
    pub fn open_file(&self, name: &[u8]) -> io::Result<File> {
        fault::step()?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(fs::openat(self, name, flags, Mode::empty())?.into())
    }

    pub fn read(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(4096);
        // A bare `File` would first ask for its size and position, which doubles the calls.
        self.open_file(name)?.take(u64::MAX).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn read_link(&self, name: &[u8]) -> io::Result<BString> {
        Ok(fs::readlinkat(self, name, Vec::new())?.into_bytes().into())
    }

    /// Makes a new file that only its owner can read.
    pub fn create_file(&self, name: &[u8]) -> io::Result<File> {
        fault::step()?;
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(self, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Makes a new directory that only its owner can enter.
    pub fn create_dir(&self, name: &[u8]) -> io::Result<Self> {
        fault::step()?;
        fs::mkdirat(self, name, Mode::RWXU)?;
        self.child(name)
    }

    pub fn create_symlink(&self, name: &[u8], target: &[u8]) -> io::Result<()> {
        fault::step()?;
        Ok(fs::symlinkat(target, self, name)?)
    }

    /// Fails if `to` exists.
    pub fn rename(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        fault::step()?;
        match fs::renameat_with(self, from, self, to, RenameFlags::NOREPLACE) {
            // NFS and many FUSE file systems cannot check and rename in one step.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if self.has(to)? => Err(Errno::EXIST.into()),
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => self.rename_over(from, to),
            result => Ok(result?),
        }
    }

    pub fn rename_over(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        fault::step()?;
        Ok(fs::renameat(self, from, self, to)?)
    }

    pub fn link(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        Ok(fs::linkat(self, from, self, to, AtFlags::empty())?)
    }

    pub fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        fault::step()?;
        Ok(fs::unlinkat(self, name, AtFlags::empty())?)
    }

    pub fn remove_dir(&self, name: &[u8]) -> io::Result<()> {
        fault::step()?;
        Ok(fs::unlinkat(self, name, AtFlags::REMOVEDIR)?)
    }

    /// Whether this user may change the names in it, or as its owner could get leave to.
    pub fn can_be_changed(&self) -> bool {
        Stat::of_file(self).is_ok_and(|stat| stat.owner.0 == super::user())
            || fs::accessat(self, c".", fs::Access::WRITE_OK, AtFlags::empty()) != Err(Errno::ACCESS)
    }

    /// Sets the permissions of this directory itself.
    pub fn set_mode(&self, mode: u16) -> io::Result<()> {
        fault::step()?;
        Ok(fs::chmodat(self, c".", Mode::from_raw_mode(mode as RawMode), AtFlags::empty())?)
    }

    /// Gives `name` away as far as this user may: only root can give a file to another user.
    pub fn set_owner(&self, name: &[u8], (user, group): (u32, u32)) -> io::Result<()> {
        fault::step()?;
        let group = Some(Gid::from_raw(group));
        for user in [Some(Uid::from_raw(user)), None] {
            match fs::chownat(self, name, user, group, AtFlags::SYMLINK_NOFOLLOW) {
                Err(Errno::PERM | Errno::INVAL | Errno::NOTSUP) => {}
                result => return Ok(result?),
            }
        }
        Ok(())
    }

    /// Makes this directory's entries durable.
    pub fn sync(&self) -> io::Result<()> {
        sync::sync_file(&self.reopen()?.into())
    }

    /// Makes sure that the next [`Self::sync_file_system`] takes this directory's entries in.
    pub fn sync_later(&self) -> io::Result<()> {
        if cfg!(target_os = "linux") { Ok(()) } else { sync::sync_later(&self.reopen()?.into()) }
    }

    /// Makes the whole file system durable, which beats syncing thousands of files one by one.
    pub fn sync_file_system(&self) -> io::Result<()> {
        sync::sync_file_system(&self.reopen()?.into())
    }
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
