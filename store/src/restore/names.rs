//! One swap's names in its open directory, and the steps that can be taken with them.
//!
//! The new side is written as `….new`; then the old side is renamed to `….old`, and the new side
//! into its place. No rename replaces anything, so the names that exist tell how far a swap came,
//! and a roll-back needs no free space.
//!
//! This does not protect against a program that holds a replaced file open and writes to it
//! after the restore has ended.

use std::io::ErrorKind;

use super::files::{self, Files, Spot};
use super::plan::Swap;
use crate::error::{Context, Error, Result};
use crate::object::Node;
use crate::sys::{self, Dir};

pub struct Names<'a> {
    pub dir: &'a Dir,
    pub files: &'a Files<'a>,
    pub swap: &'a Swap,
    /// Tells this restore's temporary names from any other's.
    pub restore: &'a str,
}

impl Names<'_> {
    fn own(&self) -> &[u8] {
        self.swap.path.split().1
    }

    fn temporary(&self, side: &str) -> Vec<u8> {
        format!(".turnback-{}-{}.{side}", self.restore, self.swap.number).into_bytes()
    }

    fn at<'s>(&'s self, name: &'s [u8]) -> Spot<'s> {
        Spot { dir: self.dir, name, path: &self.swap.path }
    }

    fn has(&self, name: &[u8]) -> Result<bool> {
        self.dir.has(name).context("read", &self.swap.path)
    }

    fn is(&self, name: &[u8], node: &Node) -> Result<bool> {
        Ok(self.files.mismatch(self.at(name), node)?.is_none())
    }

    fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        let path = &self.swap.path;
        let is_unlisted = || self.dir.list().is_ok_and(|names| names.iter().all(|name| name != to));
        self.dir.rename(from, to).or_else(|error| match error.kind() {
            ErrorKind::AlreadyExists if is_unlisted() => Err(Error::NameTaken(path.clone())),
            ErrorKind::AlreadyExists | ErrorKind::NotFound => Err(Error::ChangedMeanwhile(path.clone())),
            _ => Err(error).context("replace", path),
        })
    }

    /// Writes `node` for the owner of what it will replace.
    fn write(&self, name: &[u8], node: &Node) -> Result<()> {
        let replaces = self.swap.old.is_some();
        // What root restores in a user's project should not become root's.
        let model = if replaces { Some(self.own()) } else { (sys::user() == 0).then_some(&b"."[..]) };
        let stat = model.map(|name| sys::if_present(self.dir.stat(name))).transpose();
        let owner = stat.context("read", &self.swap.path)?.flatten().map(|stat| stat.owner);
        self.files.write(self.at(name), node, owner.filter(|owner| replaces || owner.0 != 0))
    }

    pub fn stage(&self) -> Result<()> {
        self.swap.new.as_ref().map_or(Ok(()), |node| self.write(&self.temporary("new"), node))
    }

    /// Fails if the old side is not what the store holds.
    pub fn swap(&self) -> Result<()> {
        self.files.monitor.check_stop()?;
        if let Some(node) = &self.swap.old {
            // Compared after the rename, when no write by name can reach it any more.
            let old = self.temporary("old");
            self.rename(self.own(), &old)?;
            if let Some(path) = self.files.mismatch(self.at(&old), node)? {
                return Err(Error::ChangedMeanwhile(path));
            }
        }
        self.swap.new.as_ref().map_or(Ok(()), |_| self.rename(&self.temporary("new"), self.own()))
    }

    /// Puts the old side back, unless someone has changed what is there. Returns whether it is back.
    pub fn swap_back(&self) -> Result<bool> {
        let (own, new, old) = (self.own(), self.temporary("new"), self.temporary("old"));
        let placed = if self.has(&new)? { None } else { self.swap.new.as_ref() };
        if let Some(node) = self.swap.old.as_ref()
            && !self.has(&old)?
        {
            let is_there = self.has(own)?;
            if placed.is_none() || !is_there || self.is(own, node)? {
                return Ok(is_there);
            }
            // After a kill, `git clean` takes the temporary names for litter.
            let spare = self.temporary("spare");
            files::remove_all(self.at(&spare))?;
            self.write(&spare, node)?;
            self.rename(&spare, &old)?;
        }
        let is_free = match placed {
            None => self.swap.old.is_none() || !self.has(own)?,
            Some(node) if self.is(own, node)? => self.rename(own, &new).map(|()| true)?,
            Some(node) if node.is_dir() => self.files.remove_matching(self.at(own), node)?,
            Some(_) => self.swap.old.is_none() && !self.has(own)?,
        };
        if is_free && self.swap.old.is_some() {
            self.rename(&old, own)?;
        }
        Ok(is_free)
    }

    /// Deletes what is left under temporary names.
    pub fn clean_up(&self) -> Result<()> {
        ["new", "spare"]
            .into_iter()
            .try_for_each(|side| files::remove_all(self.at(&self.temporary(side))))?;
        let (Some(node), old) = (&self.swap.old, self.temporary("old")) else { return Ok(()) };
        let why = match self.files.remove_matching(self.at(&old), node) {
            Ok(true) => return Ok(()),
            // A program that had it open has written to it. The store does not hold that.
            Ok(false) => "was written to while it was replaced".to_owned(),
            // Trying again would fail every later command.
            Err(Error::Io { source, .. }) if LASTING.contains(&source.kind()) => {
                format!("could not be deleted: {source}")
            }
            Err(error) => return Err(error),
        };
        let visible = [&self.own()[..self.own().len().min(200)], &self.temporary("kept")].concat();
        self.rename(&old, &visible)?;
        let (path, kept) = (&self.swap.path, self.swap.path.split().0.join(visible));
        self.files.monitor.notice(format!("{path} {why}; that version is now {kept}"));
        Ok(())
    }
}

const LASTING: [ErrorKind; 3] =
    [ErrorKind::PermissionDenied, ErrorKind::ResourceBusy, ErrorKind::ReadOnlyFilesystem];
