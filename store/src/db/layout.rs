//! A store's directory: its format version and the names of its files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder, DirEntry, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::object::codec;
use crate::sys::{self, Dir};

/// The newest format that this code reads, and the one that it writes.
pub const FORMAT: u32 = 1;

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

    /// The numbers of the segments that are on disk.
    pub fn segment_numbers(&self) -> Result<BTreeSet<u32>> {
        Ok(self.files()?.filter_map(|file| segment_number(&file)).collect())
    }

    /// The same, each with the bytes that it takes there.
    pub fn segments(&self) -> Result<BTreeMap<u32, u64>> {
        Ok(self.files()?.filter_map(|file| Some((segment_number(&file)?, allocated(&file)?))).collect())
    }

    pub fn free_space(&self) -> Result<u64> {
        let (free, total) = sys::disk_space(&self.dir).context("measure", &self.dir)?;
        // Some file systems have no size to tell.
        Ok(if total == 0 { u64::MAX } else { free })
    }

    /// The bytes that the store takes on disk.
    pub fn size(&self) -> Result<u64> {
        Ok(self.files()?.filter_map(|file| allocated(&file)).sum())
    }

    fn files(&self) -> Result<impl Iterator<Item = DirEntry>> {
        let files = sys::if_present(fs::read_dir(&self.dir)).context("list", &self.dir)?;
        Ok(files.into_iter().flatten().flatten())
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

fn segment_number(file: &DirEntry) -> Option<u32> {
    file.file_name().to_str()?.strip_prefix("segment-")?.strip_suffix(".redb")?.parse().ok()
}

fn allocated(file: &DirEntry) -> Option<u64> {
    Some(file.metadata().ok()?.blocks() * 512)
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
fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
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

/// Like [`write_durably`], for a value, which is followed by its checksum.
pub fn write_checked(path: &Path, value: &impl Serialize) -> Result<()> {
    let mut bytes = codec::encode(value);
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    write_durably(path, &bytes)
}

/// `None` if the file is missing or damaged.
pub fn read_checked<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = sys::if_present(fs::read(path)).context("read", path)?.unwrap_or_default();
    let sound = bytes.split_last_chunk().filter(|(body, sum)| **sum == crc32fast::hash(body).to_le_bytes());
    sound.map(|(body, _)| codec::decode(body)).transpose()
}

fn sync_dir(path: &Path) -> Result<()> {
    Dir::open(path).and_then(|dir| dir.sync()).context("sync", path)
}
