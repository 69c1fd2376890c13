//! What a later command needs to finish or roll back a restore that was killed.
//!
//! The journal is a record, committed with the safety checkpoint. How far the restore has come is
//! in the name of an empty file beside the store, since renaming and deleting that needs no free
//! space. Without that file, the journal is closed.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::db::{Db, Record, RootId, Tag, private_file};
use crate::error::{Context, Result};
use crate::git::{Head, Location};
use crate::history::Action;
use crate::object::{Content, Id};
use crate::path::RelPath;
use crate::sys;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    pub action: Action,
    pub safety: Id,
    pub before: Id,
    pub after: Id,
    pub root_mode: u16,
    pub repos: Vec<RepoJournal>,
    /// Set by the commit that records the restored state. From then on the restore stands.
    pub is_committed: bool,
}

impl Record for Journal {
    const TAG: Tag = Tag::Journal;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepoJournal {
    pub dir: RelPath,
    pub location: Location,
    pub head: Head,
    pub staged_before: Option<Content>,
    pub staged_after: Option<Content>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Nothing of the user's has been touched. There may be temporary files.
    Staging,
    /// Every new side was written, and any may be in place.
    Swapping,
    /// The same, and it must be rolled back even if a commit that reported failure went through.
    Reverting,
}

impl Phase {
    const ALL: [Self; 3] = [Self::Staging, Self::Swapping, Self::Reverting];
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
