//! Looking after a root's store: pinning, forgetting, collecting and checking.

use super::Workspace;
use crate::db::Access;
use crate::error::Result;
use crate::history::{self, Checkpoint};
use crate::sys;
use crate::upkeep::{self, Pinned, Selected, StoreInfo};

impl Workspace {
    /// The root's store, if it has one.
    pub fn store(&self) -> Result<Option<StoreInfo>> {
        let Some(root) = self.home.registration(&self.root)? else { return Ok(None) };
        sys::in_pool(|| self.home.store_of(&root)?.map(|store| store.describe()).transpose())
    }

    /// Keeps a checkpoint, and the other end of its turn, whatever their age.
    pub fn pin(&self, id: &str) -> Result<Checkpoint> {
        self.set_pinned(id, true)
    }

    /// Lets a checkpoint expire again.
    pub fn unpin(&self, id: &str) -> Result<Checkpoint> {
        self.set_pinned(id, false)
    }

    fn set_pinned(&self, id: &str, is_pinned: bool) -> Result<Checkpoint> {
        self.with_store(Access::Write, |store| {
            let checkpoint = store.history().find(id)?;
            store.db.commit(|writer| history::set_pinned(writer, store.root, checkpoint, is_pinned))
        })
    }

    /// Deletes these checkpoints, or none if the session of one is in use. Returns how many.
    pub fn forget(&self, ids: &[String], pinned: Pinned) -> Result<u64> {
        self.forget_selected(Selected::Ids(ids), pinned)
    }

    /// Deletes a session unless it is in use, and returns how many checkpoints it had.
    pub fn forget_session(&self, name: &str, pinned: Pinned) -> Result<u64> {
        self.forget_selected(Selected::Session(name), pinned)
    }

    fn forget_selected(&self, selected: Selected, pinned: Pinned) -> Result<u64> {
        self.with_store(Access::Write, |store| upkeep::forget(store.db, &[store.root], selected, pinned))
    }
}
