//! Where inotify cannot be believed: on shared file systems, and across mount points.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use bstr::ByteSlice;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::path::RelPath;
use crate::sys::{self, Dir, path_of};

const FOLDS_CASE: u32 = 0x4000_0000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mounts {
    /// The type of the root's file system.
    kind: String,
    /// The mount points below the root. They are not watched, but swept each time.
    pub inside: Vec<RelPath>,
}

pub struct MountTable {
    file: File,
    current: Option<Mounts>,
}

impl MountTable {
    pub fn open() -> io::Result<Self> {
        Ok(Self { file: File::open("/proc/self/mounts")?, current: None })
    }

    /// Reads the table again only if the kernel says that it has changed.
    pub fn around(&mut self, root: &Path) -> io::Result<&Mounts> {
        let has_changed =
            poll(&mut [PollFd::new(&self.file, PollFlags::PRI)], Some(&Timespec::default()))? > 0;
        let mounts = match self.current.take().filter(|_| !has_changed) {
            Some(mounts) => mounts,
            None => self.read(root)?,
        };
        Ok(self.current.insert(mounts))
    }

    fn read(&mut self, root: &Path) -> io::Result<Mounts> {
        let (mut table, mut mounts, mut nearest) = (Vec::new(), Mounts::default(), 0);
        self.file.rewind()?;
        self.file.read_to_end(&mut table)?;
        for line in table.lines() {
            let [_, point, kind, ..] = line.split_str(" ").collect::<Vec<_>>()[..] else { continue };
            let point = point
                .replace(r"\040", " ")
                .replace(r"\011", "\t")
                .replace(r"\012", "\n")
                .replace(r"\134", r"\");
            if root.starts_with(path_of(&point)) && point.len() >= nearest {
                (mounts.kind, nearest) = (kind.to_str_lossy().into_owned(), point.len());
            } else if let Ok(inside) = path_of(&point).strip_prefix(root) {
                mounts.inside.push(RelPath::new(inside.as_os_str().as_encoded_bytes()));
            }
        }
        Ok(mounts)
    }
}

impl Mounts {
    /// Fails unless every change below `root` raises an event under the name that it has on disk.
    pub fn check(&self, root: &Path) -> io::Result<()> {
        if !sys::is_local(&Dir::open(root)?) {
            return Err(io::Error::other(format!("a file system of type {:?} can change unseen", self.kind)));
        }
        if rustix::fs::ioctl_getflags(File::open(root)?).is_ok_and(|flags| flags.bits() & FOLDS_CASE != 0) {
            return Err(io::Error::other("the file system folds letter case"));
        }
        Ok(())
    }
}
