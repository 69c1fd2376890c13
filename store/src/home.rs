//! Where turnback keeps its files, and which store serves which root.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::UNIX_EPOCH;

use bstr::BString;
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::db::{self, Access, Layout, RootId};
use crate::error::{Context, Error, Result};
use crate::object::{Id, codec};
use crate::path::Printable;
use crate::sys::{self, path_bytes, path_of};

/// The directories for stores and settings.
#[derive(Clone, Debug)]
pub struct Home {
    data: PathBuf,
    config: PathBuf,
}

/// Ties a root to its store and its history. Kept in a file that is named after the root's path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Registration {
    pub path: BString,
    pub store: u64,
    pub id: RootId,
    /// The directory's inode and time of birth, by which it is known again after a move.
    pub identity: Option<(u64, u128)>,
}

impl Registration {
    fn has_moved_to(&self, dir: &Path) -> bool {
        self.identity.is_some()
            && identity(dir) == self.identity
            && identity(path_of(&self.path)) != self.identity
    }
}

impl Home {
    /// `TURNBACK_HOME` if it is set, else the platform's directories.
    pub fn from_env() -> Result<Self> {
        if let Some(dir) = std::env::var_os("TURNBACK_HOME").filter(|dir| !dir.is_empty()) {
            return Self::at(dir.as_ref());
        }
        let unknown = |_| Error::Usage("there is no home directory; set HOME or TURNBACK_HOME".into());
        let base = etcetera::choose_base_strategy().map_err(unknown)?;
        Ok(Self { data: base.data_dir().join("turnback"), config: base.config_dir().join("turnback") })
    }

    /// Keeps everything under one directory.
    pub fn at(dir: &Path) -> Result<Self> {
        let dir = std::path::absolute(dir).context("find", dir)?;
        Ok(Self { data: dir.clone(), config: dir })
    }

    /// The directory that holds the stores.
    pub fn data_dir(&self) -> &Path {
        &self.data
    }

    /// The user's settings.
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Makes a child process use these directories too.
    pub(crate) fn pass_on(&self, command: &mut Command) {
        if self.data == self.config {
            command.env("TURNBACK_HOME", &self.data);
        }
    }

    pub(crate) fn run_dir(&self) -> PathBuf {
        self.data.join("run")
    }

    pub(crate) fn store(&self, store: u64) -> Layout {
        Layout { dir: self.stores_dir().join(format!("{store:016x}")) }
    }

    pub(crate) fn stores_dir(&self) -> PathBuf {
        self.data.join("stores")
    }

    fn roots_dir(&self) -> PathBuf {
        self.data.join("roots")
    }

    fn registration_file(&self, root: &Path) -> PathBuf {
        self.roots_dir().join(name_for(root))
    }

    pub(crate) fn is_registered(&self, root: &Path) -> bool {
        self.registration_file(root).exists()
    }

    /// The nearest directory at or above `start` that has a `.git` or is a root already, else
    /// `start`. It is never the user's home directory or `/`.
    pub fn find_root(&self, start: &Path) -> Result<PathBuf> {
        let start = start.canonicalize().context("enter", start)?;
        let is_root = |dir: &Path| has_git(dir) || self.is_registered(dir);
        let moved = || {
            let known = self.registrations().unwrap_or_default();
            project_dirs(&start).find(|dir| known.iter().any(|old| old.has_moved_to(dir)))
        };
        let found = project_dirs(&start).find(|dir| is_root(dir));
        let found = found.or_else(moved).or_else(|| project_dirs(&start).next());
        found.map(Path::to_owned).ok_or_else(|| Error::BroadRoot(Printable::path(&start).to_string()))
    }

    /// The root's registration, if it has one or had one before it was moved.
    pub(crate) fn registration(&self, root: &Path) -> Result<Option<Registration>> {
        if let Some(found) = read_registration(&self.registration_file(root))? {
            return Ok(Some(found));
        }
        let Some(old) = self.registrations()?.into_iter().find(|old| old.has_moved_to(root)) else {
            return Ok(None);
        };
        let moved = Registration { path: path_bytes(root), ..old.clone() };
        self.save(&moved)?;
        self.unregister(&old)?;
        Ok(Some(moved))
    }

    /// Ties a history to the directory that is at its path now. Until then, one that was moved away
    /// from there can still take it along.
    pub(crate) fn claim(&self, registration: &Registration) -> Result<()> {
        match identity(path_of(&registration.path)) {
            identity if identity == registration.identity => Ok(()),
            identity => self.save(&Registration { identity, ..registration.clone() }),
        }
    }

    /// Makes `root` a root. Linked worktrees have one `git_dir` in common, and so one store.
    pub(crate) fn register(&self, root: &Path, git_dir: &Path) -> Result<Registration> {
        let identity = identity(root);
        let main_worktree = git_dir.parent().filter(|_| git_dir.ends_with(".git"));
        let shared = main_worktree.and_then(|dir| read_registration(&self.registration_file(dir)).ok()?);
        // Both are derived, so that two first snapshots at once agree on them.
        let store = shared.map_or_else(|| Id::hash(&path_bytes(git_dir)).number(), |main| main.store);
        let id = RootId(Id::hash(&codec::encode(&(path_bytes(root), identity))).number() | 1);
        let registration = Registration { path: path_bytes(root), store, id, identity };
        self.save(&registration)?;
        Ok(registration)
    }

    /// Every sound registration. A damaged one must not get in the way of other roots.
    pub(crate) fn registrations(&self) -> Result<Vec<Registration>> {
        let dir = self.roots_dir();
        let files =
            sys::if_present(fs::read_dir(&dir)).context("list", &dir)?.into_iter().flatten().flatten();
        Ok(files.filter_map(|file| read_registration(&file.path()).ok()?).collect())
    }

    pub(crate) fn registrations_in(&self, store: &Layout) -> Result<Vec<Registration>> {
        Ok(self.registrations()?.into_iter().filter(|root| self.store(root.store).dir == store.dir).collect())
    }

    pub(crate) fn unregister(&self, registration: &Registration) -> Result<()> {
        let file = self.registration_file(path_of(&registration.path));
        sys::if_present(fs::remove_file(&file)).context("delete", &file).map(drop)
    }

    fn save(&self, registration: &Registration) -> Result<()> {
        db::create_private_dir(&self.roots_dir())?;
        let _lock = self.store(registration.store).lock(Access::Write)?;
        db::write_checked(&self.registration_file(path_of(&registration.path)), registration)
    }
}

/// A short file name that stands for a root.
pub(crate) fn name_for(root: &Path) -> String {
    Id::hash(&path_bytes(root)).to_string()[..24].to_owned()
}

/// `start` and the directories above it, short of the user's home directory and `/`.
pub(crate) fn project_dirs(start: &Path) -> impl Iterator<Item = &Path> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    start.ancestors().take_while(move |dir| dir.parent().is_some() && home.as_deref() != Some(dir))
}

pub(crate) fn has_git(dir: &Path) -> bool {
    dir.join(".git").symlink_metadata().is_ok()
}

fn identity(dir: &Path) -> Option<(u64, u128)> {
    let metadata = dir.symlink_metadata().ok()?;
    Some((metadata.ino(), metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos()))
}

/// A damaged one counts as missing: registering again derives the same store and id.
fn read_registration(file: &Path) -> Result<Option<Registration>> {
    db::read_checked(file)
}
