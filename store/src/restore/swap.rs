//! Carries out a plan in the worktree, and takes it back.
//!
//! Each swap has two temporary names beside its path. The new side is written as `….new`; then
//! the old side is renamed to `….old`, and the new side into its place. No rename replaces
//! anything, so the names that exist tell how far a swap came, and a roll-back needs no free
//! space. Every method but `stage` and `swap` can be repeated after a kill.
//!
//! This does not protect against a program that holds a replaced file open and writes to it
//! after the restore has ended.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use parking_lot::Mutex;
use rayon::prelude::*;

use super::files::{self, Files, Spot, WRITABLE};
use super::plan::{Chmod, Plan, Swap};
use crate::error::{Context, Error, Result};
use crate::object::{Id, Node};
use crate::path::RelPath;
use crate::sys::{self, Dir, FileKind, Stat};
use crate::tree;

pub struct Swapper<'a> {
    pub root: &'a Dir,
    pub plan: Plan,
    pub files: Files<'a>,
    /// Tells this restore's temporary names from any other's.
    pub name: String,
    /// No tree records the root's own mode.
    pub root_mode: u16,
    /// Paths where someone else's change was found, and left.
    pub kept: Mutex<Vec<RelPath>>,
}

/// One swap's three names in its open directory.
struct Names<'a> {
    dir: &'a Dir,
    path: &'a RelPath,
    own: &'a [u8],
    new: Vec<u8>,
    old: Vec<u8>,
}

impl Names<'_> {
    fn at<'s>(&'s self, name: &'s [u8]) -> Spot<'s> {
        Spot { dir: self.dir, name, path: self.path }
    }

    fn has(&self, name: &[u8]) -> Result<bool> {
        self.dir.has(name).context("read", self.path)
    }

    fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        match self.dir.rename(from, to) {
            Err(error) if matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::NotFound) => {
                Err(Error::ChangedMeanwhile(self.path.clone()))
            }
            result => result.context("replace", self.path),
        }
    }
}

/// What to do about a directory that the plan counts on, and that is gone.
#[derive(Clone, Copy, PartialEq)]
enum IfGone {
    Fail,
    PassOver,
}

impl Swapper<'_> {
    /// Writes every new side under its temporary name, durably.
    pub fn stage(&self, before: Id) -> Result<()> {
        self.for_each_swap(before, IfGone::Fail, |names, swap| {
            let Some(node) = &swap.new else { return Ok(()) };
            // What root restores in a user's project should not become root's.
            let model =
                if swap.old.is_some() { Some(names.own) } else { (sys::user() == 0).then_some(&b"."[..]) };
            let stat = model
                .map(|name| sys::if_present(names.dir.stat(name)))
                .transpose()
                .context("read", names.path)?
                .flatten();
            let owner = stat.map(|stat| stat.owner).filter(|owner| swap.old.is_some() || owner.0 != 0);
            self.files.write(names.at(&names.new), node, owner)
        })
    }

    /// Puts every new side in place, durably. Fails if an old side is not what the store holds.
    pub fn swap(&self, before: Id) -> Result<()> {
        self.for_each_swap(before, IfGone::Fail, |names, swap| {
            self.files.monitor.check_stop()?;
            if let Some(old) = &swap.old {
                // Compared after the rename, when no write by name can reach it any more.
                names.rename(names.own, &names.old)?;
                if let Some(path) = self.files.mismatch(names.at(&names.old), old)? {
                    return Err(Error::ChangedMeanwhile(path));
                }
            }
            swap.new.as_ref().map_or(Ok(()), |_| names.rename(&names.new, names.own))
        })?;
        self.plan.chmods.iter().rev().try_for_each(|Chmod { path, new, .. }| {
            self.chmod(path, None, *new).context("set the mode of", path)
        })
    }

    /// Puts every old side back, except where the new side has been changed since.
    pub fn swap_back(&self, before: Id) -> Result<()> {
        for Chmod { path, old, new } in &self.plan.chmods {
            sys::if_present(self.chmod(path, Some(*new), *old)).context("set the mode of", path)?;
        }
        self.for_each_swap_in(before, IfGone::PassOver, Order::Backward, |names, swap| {
            let mut is_free = true;
            if let Some(new) = &swap.new
                && !names.has(&names.new)?
            {
                is_free = match self.files.mismatch(names.at(names.own), new)? {
                    None => names.rename(names.own, &names.new).map(|()| true)?,
                    Some(_) => new.is_dir() && self.files.remove_matching(names.at(names.own), new)?,
                };
                if !is_free {
                    self.kept.lock().push(swap.path.clone());
                }
            }
            match &swap.old {
                Some(_) if !names.has(&names.old)? => Ok(()),
                Some(_) if is_free && !names.has(names.own)? => names.rename(&names.old, names.own),
                Some(old) => self.discard_old(names, old),
                None => Ok(()),
            }
        })
    }

    /// Deletes what is left under temporary names. `tree` has the modes that directories should keep.
    pub fn clean_up(&self, tree: Id) -> Result<()> {
        self.for_each_swap(tree, IfGone::PassOver, |names, swap| {
            files::remove_all(names.at(&names.new))?;
            swap.old.as_ref().map_or(Ok(()), |old| self.discard_old(names, old))
        })
    }

    /// A program that had it open may have written to it. The store does not hold that, so it stays.
    fn discard_old(&self, names: &Names, old: &Node) -> Result<()> {
        if !self.files.remove_matching(names.at(&names.old), old)? {
            let suffix = String::from_utf8_lossy(&names.old).replace(".old", ".kept");
            let visible = [&names.own[..names.own.len().min(200)], suffix.as_bytes()].concat();
            names.rename(&names.old, &visible)?;
            let kept = names.path.split().0.join(visible);
            self.files.monitor.notice(format!(
                "{} was written to while it was replaced; that version is now {kept}",
                names.path
            ));
        }
        Ok(())
    }

    /// With `only_from`, a mode that someone has set since is left alone.
    fn chmod(&self, path: &RelPath, only_from: Option<u16>, mode: u16) -> io::Result<()> {
        let (parent, name) = path.split();
        let parent = self.root.descend(&parent)?;
        let stat = parent.stat(name)?;
        if matches!(stat.kind, FileKind::File | FileKind::Dir)
            && only_from.is_none_or(|from| from == stat.permissions())
        {
            let file: File = parent.open_file(name)?;
            file.set_permissions(Permissions::from_mode(mode.into()))?;
            sys::sync_file(&file)?;
        }
        Ok(())
    }

    fn for_each_swap(
        &self,
        tree: Id,
        if_gone: IfGone,
        act: impl Fn(&Names, &Swap) -> Result<()> + Sync,
    ) -> Result<()> {
        self.for_each_swap_in(tree, if_gone, Order::Forward, act)
    }

    /// Acts on each swap with its directory made writable, and makes the outcome durable.
    fn for_each_swap_in(
        &self,
        tree: Id,
        if_gone: IfGone,
        order: Order,
        act: impl Fn(&Names, &Swap) -> Result<()> + Sync,
    ) -> Result<()> {
        let file_systems = Mutex::new(std::collections::BTreeMap::new());
        self.plan.swaps.par_iter().try_for_each(|(path, swaps)| {
            let dir = match sys::if_present(self.root.descend(path)).context("open", path)? {
                Some(dir) => dir,
                None if if_gone == IfGone::PassOver => return Ok(()),
                None => return Err(Error::ChangedMeanwhile(path.clone())),
            };
            let stat = Stat::of_file(&dir).context("read", path)?;
            let act = |swap: &Swap| {
                let temporary = |side| format!(".turnback-{}-{}.{side}", self.name, swap.number).into_bytes();
                act(
                    &Names {
                        dir: &dir,
                        path: &swap.path,
                        own: swap.path.split().1,
                        new: temporary("new"),
                        old: temporary("old"),
                    },
                    swap,
                )
            };
            self.while_writable(&dir, path, stat, tree, || match order {
                Order::Forward => swaps.iter().try_for_each(act),
                Order::Backward => swaps.iter().rev().try_for_each(act),
            })?;
            if self.files.syncs_each {
                return dir.sync().context("sync", path);
            }
            file_systems.lock().entry(stat.device).or_insert((dir, path));
            Ok(())
        })?;
        file_systems
            .into_inner()
            .into_values()
            .try_for_each(|(dir, path)| dir.sync_file_system().context("sync", path))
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

#[derive(Clone, Copy)]
enum Order {
    Forward,
    Backward,
}
