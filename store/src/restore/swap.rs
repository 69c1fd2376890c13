//! Carries out a plan in the worktree, and takes it back, each durably.
//!
//! Every method but `stage` and `swap` can be repeated after a kill.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::files::{Files, WRITABLE};
use super::names::Names;
use super::plan::{Chmod, Plan};
use crate::error::{Context, Error, Result};
use crate::object::Id;
use crate::path::RelPath;
use crate::sys::{self, Dir, FileKind, Stat};
use crate::tree;

pub struct Swapper<'a> {
    pub root: Dir,
    pub plan: Plan,
    pub files: Files<'a>,
    /// Tells this restore's temporary names from any other's.
    pub name: String,
    /// No tree records the root's own mode.
    pub root_mode: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// Counts on every directory in the plan.
    Forward,
    /// Goes in reverse, and passes over a directory that is gone.
    Back,
}

/// One open directory on each file system that is still to be synced.
#[derive(Default)]
struct Unsynced(Mutex<BTreeMap<u64, (Dir, RelPath)>>);

impl Unsynced {
    fn add(&self, dir: Dir, stat: Stat, path: &RelPath) {
        self.0.lock().entry(stat.device).or_insert_with(|| (dir, path.clone()));
    }

    fn sync(self) -> Result<()> {
        let mut dirs = self.0.into_inner().into_values();
        dirs.try_for_each(|(dir, path)| dir.sync_file_system().context("sync", &path))
    }
}

impl Swapper<'_> {
    /// Writes every new side under its temporary name.
    pub fn stage(&self, before: Id) -> Result<()> {
        self.for_each_swap(before, Way::Forward, |names| names.stage())
    }

    /// Puts every new side in place.
    pub fn swap(&self, before: Id) -> Result<()> {
        self.for_each_swap(before, Way::Forward, |names| names.swap())?;
        self.chmod_all(Way::Forward)
    }

    /// Puts every old side back. Returns the paths where someone's change was found, and left.
    pub fn swap_back(&self, before: Id) -> Result<Vec<RelPath>> {
        self.chmod_all(Way::Back)?;
        let kept = Mutex::new(Vec::new());
        self.for_each_swap(before, Way::Back, |names| {
            let is_back = names.swap_back()?;
            kept.lock().extend((!is_back).then(|| names.swap.path.clone()));
            Ok(())
        })?;
        let mut kept = kept.into_inner();
        kept.sort();
        Ok(kept)
    }

    /// Deletes what is left under temporary names. `tree` has the modes that directories should keep.
    pub fn clean_up(&self, tree: Id) -> Result<()> {
        self.for_each_swap(tree, Way::Back, |names| names.clean_up())
    }

    /// A directory's mode must not bar the way to what is in it, so the order matters.
    fn chmod_all(&self, way: Way) -> Result<()> {
        let (unsynced, chmods) = (Unsynced::default(), &self.plan.chmods);
        match way {
            Way::Forward => chmods.iter().rev().try_for_each(|Chmod { path, old, new }| {
                self.files.monitor.check_stop()?;
                let is_done = sys::if_present(self.chmod(path, *old, *new, &unsynced));
                let is_done = is_done.context("set the mode of", path)? == Some(true);
                if is_done { Ok(()) } else { Err(Error::ChangedMeanwhile(path.clone())) }
            }),
            Way::Back => chmods.iter().try_for_each(|Chmod { path, old, new }| {
                sys::if_present(self.chmod(path, *new, *old, &unsynced))
                    .context("set the mode of", path)
                    .map(drop)
            }),
        }?;
        unsynced.sync()
    }

    /// Leaves alone a mode that someone has set since, and returns false.
    fn chmod(&self, path: &RelPath, from: u16, to: u16, unsynced: &Unsynced) -> io::Result<bool> {
        let (parent, name) = path.split();
        let dir = self.root.descend(&parent)?;
        let stat = dir.stat(name)?;
        if !matches!(stat.kind, FileKind::File | FileKind::Dir) || stat.permissions() != from {
            return Ok(false);
        }
        let file = dir.open_file(name)?;
        sys::fault::step()?;
        file.set_permissions(Permissions::from_mode(to.into()))?;
        if self.files.syncs_each {
            sys::sync_file(&file)?;
        } else {
            sys::sync_later(&file)?;
            unsynced.add(dir, stat, &parent);
        }
        Ok(true)
    }

    /// Acts on each swap with its directory made writable.
    fn for_each_swap(&self, tree: Id, way: Way, act: impl Fn(Names) -> Result<()> + Sync) -> Result<()> {
        let unsynced = Unsynced::default();
        self.plan.swaps.par_iter().try_for_each(|(path, swaps)| {
            let dir = match sys::if_present(self.root.descend(path)).context("open", path)? {
                Some(dir) => dir,
                None if way == Way::Back => return Ok(()),
                None => return Err(Error::ChangedMeanwhile(path.clone())),
            };
            let stat = Stat::of_file(&dir).context("read", path)?;
            let act = |swap| act(Names { dir: &dir, files: &self.files, swap, restore: &self.name });
            self.while_writable(&dir, path, stat, tree, || match way {
                Way::Forward => swaps.iter().try_for_each(act),
                Way::Back => swaps.iter().rev().try_for_each(act),
            })?;
            if self.files.syncs_each {
                return dir.sync().context("sync", path);
            }
            dir.sync_later().context("sync", path)?;
            unsynced.add(dir, stat, path);
            Ok(())
        })?;
        unsynced.sync()
    }

    fn while_writable(
        &self,
        dir: &Dir,
        path: &RelPath,
        stat: Stat,
        tree: Id,
        act: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let recorded = if path.is_root() {
            Some(self.root_mode)
        } else {
            tree::lookup(self.files.db, tree, path)?.and_then(|node| node.mode())
        };
        // A kill may have left it writable.
        let resting =
            recorded.filter(|mode| mode | WRITABLE == stat.permissions()).unwrap_or(stat.permissions());
        if resting & WRITABLE == WRITABLE || stat.owner.0 != sys::user() {
            return act();
        }
        dir.set_mode(resting | WRITABLE).context("set the mode of", path)?;
        let result = act();
        result.and(dir.set_mode(resting).context("set the mode of", path))
    }
}
