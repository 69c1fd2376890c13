//! What a later command needs to finish or roll back a restore that was killed.
//!
//! The journal is a record, committed with the safety checkpoint. How far the restore has come is
//! in the name of an empty file beside the store, since renaming and deleting that needs no free
//! space. Without that file, the journal is closed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::db::{Db, Record, RootId, Tag, private_file};
use crate::error::{Context, Error, Result};
use crate::git::{Head, Location};
use crate::history::{Action, Seq};
use crate::object::{Content, Id};
use crate::path::RelPath;
use crate::sys::{self, Dir};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    pub action: Action,
    pub safety: Id,
    pub before: Id,
    pub after: Id,
    /// The files with hard links whose mode is to change.
    pub linked: BTreeSet<RelPath>,
    pub root_mode: u16,
    pub repos: Vec<RepoJournal>,
    /// The restore that a redo takes back.
    pub takes_back: Option<Seq>,
    /// Set by the commit that records the restored state. From then on the restore stands.
    pub is_committed: bool,
}

impl Record for Journal {
    const TAG: Tag = Tag::Journal;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepoJournal {
    pub dir: RelPath,
    pub head: Head,
    pub staged_before: Option<Content>,
    pub staged_after: Option<Content>,
}

impl RepoJournal {
    /// Asks git afresh: the root may have been moved, and a store must not say where to write.
    pub fn locate(&self, root: &Path) -> Result<Option<Location>> {
        if self.dir.as_bytes().starts_with(b"/") || self.dir.names().any(|name| name == "..") {
            return Err(Error::damaged("a journal names a repository outside the root"));
        }
        // This follows no symlink.
        if sys::if_present(Dir::open(root).and_then(|root| root.descend(&self.dir)))
            .context("open", &self.dir)?
            .is_none()
        {
            return Ok(None);
        }
        let location =
            Location::of(&if self.dir.is_root() { root.to_owned() } else { root.join(&self.dir) })?;
        Ok(location.filter(|location| self.dir.is_root() || location.prefix.is_root()))
    }

    pub fn has_moved(&self, location: &Location) -> Result<bool> {
        Ok(!Head::read(location)?.value.matches(&self.head))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Nothing of the user's has been touched. There may be temporary files.
    Staging,
    /// Every new side was written, and any may be in place.
    Swapping,
    /// The same, and it must be rolled back even if a commit that reported failure went through.
    Reverting,
    /// All is back as it was, but that commit may be in the history.
    Reverted,
}

impl Phase {
    const ALL: [Self; 4] = [Self::Staging, Self::Swapping, Self::Reverting, Self::Reverted];
}

impl Journal {
    /// The root's unfinished restore. Whoever has the store's lock knows that it is not running.
    pub fn unfinished(db: &Db, root: RootId) -> Result<Option<(Self, Phase)>> {
        let Some(journal) = db.view().records.get::<Self>(root, b"")? else { return Ok(None) };
        Ok(journal.phase(db).map(|phase| (journal, phase)))
    }

    pub fn name(&self) -> String {
        self.safety.short()
    }

    fn marker(&self, db: &Db, phase: Phase) -> PathBuf {
        db.layout.dir.join(format!("restore-{}.{phase:?}", self.name()).to_lowercase())
    }

    pub fn phase(&self, db: &Db) -> Option<Phase> {
        Phase::ALL.into_iter().find(|phase| self.marker(db, *phase).exists())
    }

    /// Moves on to a phase, durably. `None` closes the journal.
    pub fn enter(&self, db: &Db, phase: Option<Phase>) -> Result<()> {
        let [old, new] = [self.phase(db), phase].map(|phase| phase.map(|phase| self.marker(db, phase)));
        sys::fault::step()
            .and_then(|()| match (old, new) {
                (None, None) => Ok(()),
                (None, Some(new)) => private_file().create(true).open(new).map(drop),
                (Some(old), Some(new)) => fs::rename(old, new),
                (Some(old), None) => fs::remove_file(old),
            })
            .context("write the journal in", &db.layout.dir)?;
        // Cleaning up once more after a power loss does no harm.
        if phase.is_some() { db.layout.sync() } else { Ok(()) }
    }
}
