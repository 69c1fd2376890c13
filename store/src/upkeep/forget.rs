//! Deleting checkpoints, sessions and stores on request. The next collection frees their objects.

use std::collections::BTreeMap;
use std::fs;

use super::stores::{DELETED, Store};
use crate::db::{Access, Db, RootId, Shelf, Tag};
use crate::error::{Context, Error, Result};
use crate::history::{self, Checkpoint, History, Session};
use crate::home::Home;
use crate::sys;

/// What a deletion does about a pinned checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pinned {
    /// It deletes nothing at all.
    Refuse,
    /// It deletes that too.
    Delete,
}

#[derive(Clone, Copy)]
pub enum Selected<'a> {
    Ids(&'a [String]),
    Session(&'a str),
    Everything,
}

/// Deletes all that is selected in these roots, or nothing. Returns how many checkpoints that was.
pub fn forget(db: &Db, roots: &[RootId], selected: Selected, pinned: Pinned) -> Result<u64> {
    let doomed = select(db, roots, selected, pinned)?;
    if let (Selected::Session(name), []) = (selected, &doomed[..]) {
        return Err(Error::MissingSession(name.into()));
    }
    db.commit(|writer| {
        doomed.iter().try_for_each(|(root, checkpoint)| history::remove(writer, *root, checkpoint))?;
        if let Selected::Session(name) = selected {
            roots.iter().try_for_each(|root| writer.remove(Shelf(*root, Tag::Session), name))?;
        }
        Ok(doomed.len() as u64)
    })
}

/// The selected checkpoints, unless one is in use or pinned.
pub(super) fn select(
    db: &Db,
    roots: &[RootId],
    selected: Selected,
    pinned: Pinned,
) -> Result<Vec<(RootId, Checkpoint)>> {
    let mut doomed = Vec::new();
    for &root in roots {
        let history = History::new(db, root);
        let found: Result<Vec<_>> = match selected {
            Selected::Ids(ids) => ids.iter().map(|id| history.find(id)).collect(),
            Selected::Session(name) => history.newest_first(Some(name))?.collect(),
            Selected::Everything => history.newest_first(None)?.collect(),
        };
        let found = BTreeMap::from_iter(found?.into_iter().map(|checkpoint| (checkpoint.seq, checkpoint)));
        for (name, session) in db.view().records.all::<Session>(root)? {
            if let Some(holder) = session.live_holder()
                && let Some(held) = found.values().find(|checkpoint| checkpoint.session.as_bytes() == name)
            {
                return Err(Error::InUse { session: held.session.clone(), pid: holder.pid });
            }
        }
        doomed.extend(found.into_values().map(|checkpoint| (root, checkpoint)));
    }
    match doomed.iter().find(|(_, checkpoint)| checkpoint.is_pinned && pinned == Pinned::Refuse) {
        Some((_, checkpoint)) => Err(Error::Pinned(checkpoint.id)),
        None => Ok(doomed),
    }
}

impl Home {
    /// Deletes a session in every root of a store, and returns how many checkpoints it had.
    pub fn forget_session(&self, store: &str, session: &str, pinned: Pinned) -> Result<u64> {
        let store = self.find_store(store)?;
        if !store.has_database() {
            return Err(Error::MissingSession(session.into()));
        }
        let work = |db: &Db, _| forget(db, &db.roots()?, Selected::Session(session), pinned);
        sys::in_pool(|| store.layout.step(Access::Write, work))
    }

    /// Deletes a store, even a damaged one, and returns how many checkpoints it could be seen to have.
    pub fn forget_store(&self, store: &str, pinned: Pinned) -> Result<u64> {
        let store = self.find_store(store)?;
        let _custody = store.layout.custody()?;
        let delete = |db: &Db, _| {
            let doomed = select(db, &db.roots()?, Selected::Everything, pinned)?;
            self.delete_store(&store).map(|()| doomed.len() as u64)
        };
        if store.has_database() {
            match sys::in_pool(|| store.layout.step(Access::Write, delete)) {
                Err(Error::Damaged(_)) => {}
                result => return result,
            }
        }
        let _lock = store.layout.lock(Access::Write)?;
        self.delete_store(&store).map(|()| 0)
    }

    /// The caller has the store's custody and its lock. A kill leaves no half of a store behind.
    pub(super) fn delete_store(&self, store: &Store) -> Result<()> {
        let dir = &store.layout.dir;
        self.registrations_in(&store.layout)?.iter().try_for_each(|root| self.unregister(root))?;
        self.empty_trash()?;
        fs::rename(dir, dir.with_extension(DELETED)).context("delete", dir)?;
        self.empty_trash()
    }

    pub(super) fn empty_trash(&self) -> Result<()> {
        for dir in self.store_dirs()?.iter().filter(|dir| dir.extension().is_some_and(|it| it == DELETED)) {
            sys::if_present(fs::remove_dir_all(dir)).context("delete", dir)?;
        }
        Ok(())
    }
}
