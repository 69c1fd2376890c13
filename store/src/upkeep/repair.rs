//! Keeps all that is sound in a damaged store, or sets it aside if nothing can be found in it.

use std::fs;
use std::path::{Path, PathBuf};

use super::diary::Diary;
use super::stores::{SET_ASIDE, Store};
use super::verify::{Verified, verify};
use crate::db::{self, Access, Custody, Wreck};
use crate::error::{Context, Error, Result};
use crate::history::{self, Checkpoint, CheckpointId};
use crate::home::Registration;
use crate::monitor::Monitor;
use crate::sys;

/// What a repair did.
#[derive(Clone, Debug, Default)]
pub struct Repaired {
    /// What was wrong, in words. If this is empty, nothing was changed.
    pub faults: Vec<String>,
    /// The store as it is now.
    pub verified: Verified,
    /// How many checkpoints are known to have gone entirely.
    pub lost_checkpoints: u64,
    /// Whether the store could not be opened, so that the history begins anew.
    pub is_new_store: bool,
    /// Where the damaged files are kept, if anything in them was lost.
    pub set_aside: Option<PathBuf>,
}

/// `refill` stores what a root's worktree has now, which brings back any of it that was lost.
pub fn repair(
    store: &Store,
    monitor: &Monitor,
    refill: impl Fn(&Registration) -> Result<()>,
) -> Result<Repaired> {
    let (layout, custody) = (&store.layout, &store.layout.custody()?);
    // A check records what it finds, and redb can abort when it writes over damaged pages.
    let before =
        match layout.check_format().and_then(|is_made| is_made.then(|| layout.check_main()).transpose()) {
            Err(Error::Damaged(why)) => Verified { faults: vec![why], ..Verified::default() },
            checked => checked.and_then(|_| verify(custody, monitor))?,
        };
    if before.faults.is_empty() {
        return Ok(Repaired { verified: before, ..Repaired::default() });
    }
    let aside = layout.dir.with_file_name(format!("{}{SET_ASIDE}{}", store.id, sys::now_ms()));
    let Some(lost_checkpoints) = rebuild(store, custody, &aside, monitor)? else {
        return Ok(Repaired {
            faults: before.faults,
            is_new_store: true,
            set_aside: Some(aside),
            ..Repaired::default()
        });
    };
    for root in store.roots.iter().filter(|root| !root.is_missing()) {
        if let Err(error) = refill(root) {
            monitor.notice(format!("nothing was refilled from a worktree: {error}"));
        }
    }
    let mut verified = verify(custody, monitor)?;
    if !verified.wanting.is_empty() {
        layout.step(Access::Write, |db, _| {
            db.commit(|writer| verified.wanting.iter().try_for_each(|id| db::write_off(writer, *id)))
        })?;
        verified = verify(custody, monitor)?;
    }
    if let Some(fault) = verified.faults.first() {
        return Err(Error::damaged(format_args!("{fault}, even after a repair; the disk may be failing")));
    }
    Diary::update(custody, |diary| diary.failure = None);
    let has_lost = lost_checkpoints > 0 || !verified.incomplete.is_empty();
    if !has_lost {
        fs::remove_dir_all(&aside).context("delete", &aside)?;
    }
    let set_aside = has_lost.then_some(aside);
    Ok(Repaired { faults: before.faults, verified, lost_checkpoints, is_new_store: false, set_aside })
}

/// Returns how many checkpoints were lost, or `None` if the whole store has been moved to `aside`.
fn rebuild(store: &Store, custody: &Custody, aside: &Path, monitor: &Monitor) -> Result<Option<u64>> {
    let layout = &store.layout;
    let _lock = layout.lock(Access::Write)?;
    let mut wreck = Wreck::open(&layout.main())?;
    wreck.iter_mut().for_each(|wreck| wreck.gather(&Vec::from_iter(store.roots.iter().map(|root| root.id))));
    let Some(mut wreck) = wreck.filter(Wreck::has_records) else {
        return fs::rename(&layout.dir, aside).context("set aside", &layout.dir).map(|()| None);
    };
    let roots = wreck.roots();
    for &root in &roots {
        for CheckpointId(seq) in wreck.all(root).collect::<Vec<_>>() {
            wreck.gather_at::<Checkpoint>(root, &seq.to_be_bytes());
        }
    }
    db::create_private_dir(aside)?;
    let mut lost = 0;
    let rebuilt = custody.rebuild(&wreck, aside, monitor, |writer| {
        roots.iter().try_for_each(|root| history::reindex(writer, *root).map(|count| lost += count))
    });
    // This removes only an empty directory.
    rebuilt.inspect_err(|_| drop(fs::remove_dir(aside))).map(|()| Some(lost))
}
