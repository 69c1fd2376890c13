//! The stores in a home, and what each holds.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::diary::Diary;
use crate::db::{Access, Layout, RootId};
use crate::error::{Context, Error, Result};
use crate::history::{self, Session};
use crate::home::{Home, Registration};
use crate::sys::{self, path_of};

/// Follows the id of a store that could not be opened, and is followed by the time.
pub const SET_ASIDE: &str = "-damaged-";
/// The extension of a store's directory while that is being deleted.
pub const DELETED: &str = "deleted";

/// One store. The linked worktrees of a repository share one.
#[derive(Clone, Debug)]
pub struct StoreInfo {
    /// The name of its directory.
    pub id: String,
    /// Where it is.
    pub dir: PathBuf,
    /// The bytes that it takes on disk.
    pub size: u64,
    /// The directories whose history it holds.
    pub roots: Vec<RootInfo>,
    /// Whether a repair found it beyond opening, and put a new store in its place.
    pub is_set_aside: bool,
    /// Why it cannot be read, or why its last collection failed.
    pub problem: Option<String>,
}

/// A directory that has a history.
#[derive(Clone, Debug)]
pub struct RootInfo {
    /// Where it was last seen.
    pub path: PathBuf,
    /// Whether nothing is there now.
    pub is_missing: bool,
    /// Its sessions, the latest first.
    pub sessions: Vec<SessionInfo>,
}

/// A session that has checkpoints.
#[derive(Clone, Debug, Default)]
pub struct SessionInfo {
    /// Its name.
    pub name: String,
    /// How many checkpoints it has.
    pub checkpoints: u64,
    /// How many of them are pinned.
    pub pinned: u64,
    /// The time of the newest, in milliseconds since 1970.
    pub last_used: i64,
    /// Whether a running process holds it.
    pub is_in_use: bool,
}

impl StoreInfo {
    fn sessions(&self) -> impl Iterator<Item = &SessionInfo> {
        self.roots.iter().flat_map(|root| &root.sessions)
    }

    /// The time of its newest checkpoint, in milliseconds since 1970.
    pub fn last_used(&self) -> Option<i64> {
        self.sessions().map(|session| session.last_used).max()
    }

    /// Whether a running process holds any of its sessions.
    pub fn is_in_use(&self) -> bool {
        self.sessions().any(|session| session.is_in_use)
    }

    /// Whether none of its roots is there any more.
    pub fn is_orphaned(&self) -> bool {
        self.roots.iter().all(|root| root.is_missing)
    }
}

/// A store's directory, and the roots that are registered with it.
pub struct Store {
    pub id: String,
    pub layout: Layout,
    pub roots: Vec<Registration>,
}

impl Store {
    pub fn is_set_aside(&self) -> bool {
        self.id.contains(SET_ASIDE)
    }

    /// Whether there is a database to open. A first snapshot may have been killed before it made one.
    pub fn has_database(&self) -> bool {
        !self.is_set_aside()
            && (self.layout.main().exists() || !matches!(self.layout.check_format(), Ok(false)))
    }

    /// One store's trouble is reported with it, so that the others are still listed.
    pub fn describe(&self) -> Result<StoreInfo> {
        let mut problem = Diary::read(&self.layout).failure;
        let describe_root = |root: &Registration| {
            let sessions = if self.has_database() { sessions(&self.layout, root.id) } else { Ok(Vec::new()) };
            let sessions =
                sessions.inspect_err(|error| problem = Some(error.to_string())).unwrap_or_default();
            RootInfo { path: path_of(&root.path).into(), is_missing: root.is_missing(), sessions }
        };
        let roots: Vec<_> = self.roots.iter().map(describe_root).collect();
        let missing = || self.layout.step(Access::Read, |db, _| db.missing_blocks());
        if self.has_database() && missing().is_ok_and(|blocks| !blocks.is_empty()) {
            problem = Some(Error::damaged("a segment is missing").to_string());
        }
        // An expiry counts from the first time that anybody saw the root missing.
        if roots.iter().any(|root| root.is_missing)
            && let Ok(Some(custody)) = self.layout.try_custody()
        {
            Diary::update(&custody, |diary| {
                self.roots.iter().for_each(|root| diary.note_presence(root.id, root.is_missing()))
            });
        }
        let (id, dir, size) = (self.id.clone(), self.layout.dir.clone(), self.layout.size()?);
        Ok(StoreInfo { id, dir, size, roots, is_set_aside: self.is_set_aside(), problem })
    }
}

fn sessions(layout: &Layout, root: RootId) -> Result<Vec<SessionInfo>> {
    let mut sessions = BTreeMap::<String, SessionInfo>::new();
    for checkpoint in history::outline(layout, root)? {
        let session = sessions.entry(checkpoint.session).or_default();
        session.checkpoints += 1;
        session.pinned += u64::from(checkpoint.is_pinned);
        session.last_used = session.last_used.max(checkpoint.time);
    }
    let records = layout.step(Access::Read, |db, _| db.view().records.all::<Session>(root))?;
    let records = BTreeMap::from_iter(records);
    let mut sessions = Vec::from_iter(sessions.into_iter().map(|(name, session)| {
        let is_in_use = records.get(name.as_bytes()).and_then(Session::live_holder).is_some();
        SessionInfo { name, is_in_use, ..session }
    }));
    sessions.sort_by_key(|session| Reverse(session.last_used));
    Ok(sessions)
}

impl Registration {
    /// A directory that merely cannot be looked at is not missing.
    pub(crate) fn is_missing(&self) -> bool {
        path_of(&self.path).metadata().map_or_else(|error| sys::is_absent(&error), |found| !found.is_dir())
    }
}

impl Home {
    /// Every store, the latest used first.
    pub fn stores(&self) -> Result<Vec<StoreInfo>> {
        let mut stores: Vec<_> =
            sys::in_pool(|| self.all_stores()?.iter().map(Store::describe).collect::<Result<_>>())?;
        stores.sort_by_key(|store| Reverse(store.last_used()));
        Ok(stores)
    }

    pub(super) fn store_dirs(&self) -> Result<Vec<PathBuf>> {
        let dir = self.stores_dir();
        let entries = sys::if_present(fs::read_dir(&dir)).context("list", &dir)?.into_iter().flatten();
        let dirs = entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        Ok(dirs.map(|entry| entry.path()).collect())
    }

    pub(super) fn all_stores(&self) -> Result<Vec<Store>> {
        let mut registrations = self.registrations()?;
        registrations.sort_by(|a, b| a.path.cmp(&b.path));
        let store = |dir: PathBuf| {
            let id = dir.file_name()?.to_str()?.to_owned();
            // Whatever else lies here is not ours to delete.
            let number = u64::from_str_radix(id.split(SET_ASIDE).next()?, 16).ok()?;
            let is_ours = id.starts_with(&format!("{number:016x}")) && dir.extension().is_none();
            let roots =
                registrations.iter().filter(|root| self.store(root.store).dir == dir).cloned().collect();
            is_ours.then_some(Store { id, layout: Layout { dir }, roots })
        };
        Ok(self.store_dirs()?.into_iter().filter_map(store).collect())
    }

    /// The store with this id, or the only one whose id starts with it.
    pub(crate) fn find_store(&self, prefix: &str) -> Result<Store> {
        let wanted = prefix.trim().to_ascii_lowercase();
        let mut stores = self.all_stores()?;
        let is_exact = stores.iter().any(|store| store.id == wanted);
        stores.retain(|store| if is_exact { store.id == wanted } else { store.id.starts_with(&wanted) });
        let found = stores.pop().filter(|_| stores.is_empty() && !wanted.is_empty());
        found.ok_or_else(|| Error::MissingStore(prefix.into()))
    }

    /// The store that a root is registered with, unless its directory has gone.
    pub(crate) fn store_of(&self, root: &Registration) -> Result<Option<Store>> {
        let dir = self.store(root.store).dir;
        Ok(self.all_stores()?.into_iter().find(|store| store.layout.dir == dir))
    }
}
