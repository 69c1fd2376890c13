//! Looking after a root's store: pinning, forgetting, collecting and checking.

use std::sync::Arc;

use super::{Opened, Scan, Workspace};
use crate::db::Access;
use crate::error::{Error, Result};
use crate::history::{self, Checkpoint};
use crate::home::Registration;
use crate::restore::Journal;
use crate::sys::{self, Dir, path_of};
use crate::upkeep::{
    self, Collected, Diary, Margin, Pinned, Repaired, Request, Selected, Store, StoreInfo, Verified,
};

impl Workspace {
    /// The root's store, if it has one.
    pub fn store(&self) -> Result<Option<StoreInfo>> {
        sys::in_pool(|| self.own_store()?.map(|store| store.describe()).transpose())
    }

    fn own_store(&self) -> Result<Option<Store>> {
        self.home.registration(&self.root)?.map_or(Ok(None), |root| self.home.store_of(&root))
    }

    /// Deletes the checkpoints that the settings do not keep, and frees all that nothing refers to.
    /// It works in short steps, beside snapshots and restores.
    pub fn gc(&self) -> Result<Collected> {
        self.settle();
        self.request(|request| request.collect_now())
    }

    /// What [`Self::gc`] would do.
    pub fn gc_dry_run(&self) -> Result<Collected> {
        self.request(|request| Request { is_dry_run: true, ..request }.collect_now())
    }

    pub(super) fn request<T: Send>(&self, work: impl FnOnce(Request) -> Result<T> + Send) -> Result<T> {
        let (Self { home, settings, monitor, .. }, root) = (self, self.home.registration(&self.root)?);
        sys::in_pool(|| work(Request { home, monitor, root: root.as_ref(), settings, is_dry_run: false }))
    }

    /// Deals with a restore that was killed. What is wrong with the store is the caller's to find.
    fn settle(&self) {
        drop(self.with_store(Access::Read, |_| Ok(())));
    }

    /// Checks every object and reference in the root's store. Damage is a finding, not an error.
    pub fn verify(&self) -> Result<Verified> {
        let Some(store) = self.own_store()? else { return Ok(Verified::default()) };
        self.settle();
        sys::in_pool(|| upkeep::verify(&store.layout.custody()?, &self.monitor))
    }

    /// Keeps all that is sound in the root's store, and refills what it can from the worktrees.
    pub fn repair(&self) -> Result<Repaired> {
        let Some(store) = self.own_store()? else { return Ok(Repaired::default()) };
        let refill = |root: &Registration| {
            let other = Self::open(self.home.clone(), path_of(&root.path))?;
            let workspace = if other.root == self.root { self.clone() } else { other };
            Self { monitor: self.monitor.clone(), ..workspace }.refill(root)
        };
        sys::in_pool(|| upkeep::repair(&store, &self.monitor, refill))
    }

    fn refill(&self, root: &Registration) -> Result<()> {
        let scan = || {
            self.with_store(Access::Write, |store| store.scan_and_keep(Scan::Sweep("of a repair")).map(drop))
        };
        match scan() {
            // A roll-back that lacks its objects would stand in the way of every later snapshot.
            Err(Error::RollbackFailed { rollback, safety, .. })
                if matches!(rollback.kind(), "damaged" | "missing_checkpoint") =>
            {
                self.home.store(root.store).step(Access::Write, |db, _| {
                    Journal::unfinished(db, root.id)?.map_or(Ok(()), |(journal, _)| journal.enter(db, None))
                })?;
                self.monitor.notice(format!(
                    "an interrupted restore cannot be rolled back; `turnback diff {}` shows what it left",
                    safety.short()
                ));
                scan()
            }
            result => result,
        }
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

/// Which writes are refused when they would leave the disk nearly full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refuse {
    Any,
    /// Looking at the worktree is how one prepares an undo, so that goes on for as long as it can.
    Large,
    /// An undo may use the last byte.
    Nothing,
}

impl Opened<'_> {
    pub(super) fn within_margin<T>(&self, refuse: Refuse, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let workspace = self.workspace.clone();
        let measure = move |since| {
            let outer = workspace.repo().and_then(|repo| repo.outer_rules(&workspace.selection()?));
            Some(upkeep::measure(&Dir::open(&workspace.root).ok()?, &outer.ok()?, since))
        };
        let margin = Arc::new(Margin {
            layout: self.db.layout.clone(),
            monitor: self.workspace.monitor.clone(),
            is_strict: refuse == Refuse::Any,
            measure: Box::new(move |since| measure(since).unwrap_or_default()),
            since: self.history().newest_first(None)?.next().and_then(Result::ok).map_or(0, |it| it.time),
            state: Default::default(),
        });
        if refuse != Refuse::Nothing {
            let gate = margin.clone();
            self.db.set_gate(Box::new(move |bytes| gate.admit(bytes)));
        }
        work().map_err(|error| margin.explain(error))
    }

    /// Whether to start a collection. This costs a snapshot one small file.
    pub(super) fn is_collection_due(&self) -> bool {
        let diary = Diary::read(&self.db.layout);
        let is_due = diary.is_stale(&self.db.layout)
            || diary.has_outgrown(self.db.written(), self.workspace.settings.max_store_size);
        if let Some(failure) = diary.failure.filter(|_| is_due) {
            self.workspace.monitor.notice(format!("the last collection failed: {failure}"));
        }
        is_due
    }
}
