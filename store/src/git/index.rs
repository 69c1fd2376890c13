//! Changes git's index as one step of a restore.
//!
//! We hold `index.lock` as git would, but write our name in it, so that after a kill ours can be
//! told from another's. Git edits a copy of the index, which then takes its place in one rename.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;

use super::command::{Git, failure};
use super::index_copy::IndexCopy;
pub use super::index_copy::IndexEdits;
use super::setup::{Location, Setup};
use super::staged::IndexEntry;
use crate::content;
use crate::db::Db;
use crate::error::{Context, Error, Result};
use crate::sys::{self, Dir, path_of};

const LOCK: &[u8] = b"index.lock";
const INDEX: &[u8] = b"index";

impl Location {
    /// The repository that has a say over `dir`, asked afresh.
    pub fn of(dir: &Path) -> Result<Option<Self>> {
        Ok(Setup::read(dir)?.value.location)
    }
}

/// Editors run `git status` all the time, so a lock gets a moment to go away.
pub fn check_unlocked(location: &Location) -> Result<()> {
    let lock = location.git_dir().join(path_of(LOCK));
    for _ in 0..30 {
        if lock.symlink_metadata().is_err() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(Error::IndexLocked(lock))
}

/// The entries whose blobs git has pruned. Fails unless the store can supply each.
pub fn pruned<'a>(db: &Db, location: &Location, edits: &'a IndexEdits) -> Result<Vec<&'a IndexEntry>> {
    let blobs: Vec<_> =
        edits.iter().flat_map(|(path, slot)| slot.iter().map(move |entry| (path, entry))).collect();
    let blobs: Vec<_> = blobs.into_iter().filter(|(_, entry)| entry.has_blob()).collect();
    let oids: Vec<&str> = blobs.iter().map(|(_, entry)| &*entry.oid).collect();
    let answers = location.git("cat-file --batch-check=%(objecttype)").input(oids.join("\n")).output()?;
    let mut pruned = Vec::new();
    for ((path, entry), _) in blobs.into_iter().zip(answers.lines()).filter(|(_, answer)| *answer != b"blob")
    {
        let gone = || {
            failure(
                "cat-file",
                format_args!("the staged content of {path} is gone, and was too large to keep"),
            )
        };
        content::check(db, entry.content.ok_or_else(gone)?)?;
        pruned.push(entry);
    }
    Ok(pruned)
}

/// One restore's access to one index. Every method can be repeated after a kill.
pub struct IndexWriter<'a> {
    location: &'a Location,
    dir: Dir,
    /// Starts the name of everything that we make in the git directory.
    name: String,
}

impl<'a> IndexWriter<'a> {
    pub fn new(location: &'a Location, restore: &str) -> Result<Self> {
        let dir = Dir::open(location.git_dir()).context("open", location.git_dir())?;
        Ok(Self { location, dir, name: format!("turnback-{restore}") })
    }

    fn own(&self, suffix: &str) -> Vec<u8> {
        format!("{}.{suffix}", self.name).into_bytes()
    }

    fn path(&self, name: &[u8]) -> PathBuf {
        self.location.git_dir().join(path_of(name))
    }

    fn holds_lock(&self) -> Result<bool> {
        let owner = sys::if_present(self.dir.read(LOCK)).context("read", &self.path(LOCK))?;
        Ok(owner.is_some_and(|owner| owner == self.name.as_bytes()))
    }

    pub fn lock(&self) -> Result<()> {
        if self.holds_lock()? {
            return Ok(());
        }
        self.clean_up()?;
        check_unlocked(self.location)?;
        let claim = self.own("claim");
        let take = || {
            let mut file = self.dir.create_file(&claim)?;
            sys::fault::step()?;
            file.write_all(self.name.as_bytes())?;
            sys::sync_file(&file)?;
            self.dir.rename(&claim, LOCK)
        };
        match take() {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Error::IndexLocked(self.path(LOCK)))
            }
            result => result.context("create", &self.path(LOCK)),
        }
    }

    /// Keeps the index for [`Self::put_back`]. Without hard links, a roll-back edits it again instead.
    pub fn keep_old(&self) {
        drop(self.dir.link(INDEX, &self.own("old")));
    }

    /// Replaces the index with an edited one, durably. The lock must be held.
    pub fn write(&self, db: &Db, edits: &IndexEdits) -> Result<()> {
        let scratch = self.path(&self.own("scratch"));
        let (copy, work_tree) = (scratch.join("index"), scratch.join("tree"));
        let prepare = || {
            sys::fault::step()?;
            sys::if_present(fs::remove_dir_all(&scratch))?;
            fs::create_dir_all(&work_tree)?;
            sys::if_present(fs::copy(self.path(INDEX), &copy))
        };
        let had_index = prepare().context("write", &scratch)?.is_some();
        self.return_blobs(db, edits, &scratch)?;
        IndexCopy { location: self.location, file: &copy, work_tree: &work_tree }.edit(edits)?;
        let install = || {
            let file = File::open(&copy)?;
            if had_index {
                // Git distrusts entries as new as their index. A later time would hide their changes.
                file.set_modified(fs::metadata(self.path(INDEX))?.modified()?)?;
            }
            sys::sync_file(&file)?;
            self.dir.rename_over(&self.own("scratch/index"), INDEX)?;
            self.dir.sync()
        };
        install().context("write", &self.path(INDEX))
    }

    fn return_blobs(&self, db: &Db, edits: &IndexEdits, scratch: &Path) -> Result<()> {
        let mut names = String::new();
        for (number, content) in
            pruned(db, self.location, edits)?.iter().filter_map(|entry| entry.content).enumerate()
        {
            let path = scratch.join(number.to_string());
            let mut file = File::create(&path).context("write", &path)?;
            content::stream(db, content, |chunk| {
                sys::fault::step().and_then(|()| file.write_all(chunk)).context("write", &path)
            })?;
            names += &format!("{number}\n");
        }
        if !names.is_empty() {
            Git::new(self.location.git_dir(), scratch, "hash-object -w --no-filters --stdin-paths")
                .input(names)
                .output()?;
        }
        Ok(())
    }

    /// Puts the old index back if nobody can have changed it since, which needs no free space.
    pub fn put_back(&self) -> Result<bool> {
        let rename = || {
            Ok(sys::if_present(self.dir.rename_over(&self.own("old"), INDEX))?.is_some()
                && self.dir.sync().map(|()| true)?)
        };
        let renamed: io::Result<bool> = if self.holds_lock()? { rename() } else { Ok(false) };
        renamed.context("put back", &self.path(INDEX))
    }

    /// Removes our files, and the lock if it is ours.
    pub fn clean_up(&self) -> Result<()> {
        let scratch = self.path(&self.own("scratch"));
        sys::fault::step()
            .and_then(|()| sys::if_present(fs::remove_dir_all(&scratch)))
            .context("delete", &scratch)?;
        let lock = self.holds_lock()?.then(|| LOCK.to_vec());
        for name in [self.own("claim"), self.own("old")].into_iter().chain(lock) {
            sys::if_present(self.dir.remove_file(&name)).context("delete", &self.path(&name))?;
        }
        Ok(())
    }
}
