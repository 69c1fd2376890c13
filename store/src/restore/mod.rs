//! Changes the worktree and git's index, without destroying anything that the store lacks.
//!
//! Restore, undo and redo differ only in their [`Goal`]. Each then goes the same way: survey the
//! paths afresh, decide what they become, record a safety checkpoint with a journal, and swap.

// Deciding, which changes nothing.
mod decide;
mod head;
mod moves;
mod prepare;
mod staging;
mod survey;

// Doing.
mod files;
mod journal;
mod names;
mod plan;
mod record;
mod recover;
mod swap;
mod transaction;

#[cfg(test)]
mod forged;

use std::path::Path;

pub use files::Files;
pub use head::Moment;
pub use journal::Journal;
pub use record::Bookkeeping;
pub use recover::recover;

use crate::db::{Db, RootId};
use crate::error::{Context, Result};
use crate::git::Repo;
use crate::history::Action;
use crate::monitor::Monitor;
use crate::path::{RelPath, shell_word};
use crate::rules::Selection;
use crate::state::State;
use crate::sys::Dir;

/// How a restore, undo or redo is to go about it.
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    /// The session to act in. By default it is that of the checkpoint or turn concerned.
    pub session: Option<String>,
    /// Only these paths and what is below them. If empty, the whole root.
    pub paths: Vec<RelPath>,
    /// Report what would change, or fail as the real thing would, and change nothing.
    pub dry_run: bool,
    /// Where HEAD has moved, change files and leave the index alone, instead of refusing.
    pub allow_head_mismatch: bool,
    /// In an undo or redo, take the old content where later changes conflict or ownership is unclear.
    pub overwrite: bool,
}

pub struct Goal<'a> {
    pub action: Action,
    /// The changes to make, in order, each from the first state to the second.
    pub moves: Vec<(&'a State, &'a State)>,
    /// The moments whose HEAD must be the present one.
    pub moments: Vec<Moment<'a>>,
    /// The subcommand as it would be typed again, without flags or paths.
    pub command: String,
}

pub struct Restorer<'a> {
    pub db: &'a Db,
    pub root: RootId,
    pub path: &'a Path,
    pub selection: &'a Selection,
    pub monitor: &'a Monitor,
    pub options: &'a RestoreOptions,
    /// What a sweep has just found.
    pub now: &'a State,
    pub repos: &'a [Repo],
}

impl Restorer<'_> {
    fn open_root(&self) -> Result<Dir> {
        Dir::open(self.path).context("open", self.path)
    }

    /// The subcommand as it would be typed in the root.
    fn command_line(&self, goal: &Goal, flags: &str) -> String {
        let paths: String =
            self.options.paths.iter().map(|path| format!(" {}", shell_word(path.as_bytes()))).collect();
        format!("{}{flags}{}{paths}", goal.command, if paths.is_empty() { "" } else { " --" })
    }
}
