//! Checkpoints a working directory in milliseconds, and puts it back without losing work.
//!
//! Everything goes through a [`Workspace`]:
//!
//! ```
//! use turnback_store::{Home, RestoreOptions, SnapshotOptions, UndoTarget, Workspace};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let (stores, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! # let (stores, project) = (stores.path(), project.path());
//! let workspace = Workspace::open(Home::at(stores)?, project)?;
//! std::fs::write(project.join("notes.txt"), "mine")?;
//!
//! workspace.snapshot(&SnapshotOptions { message: "tidy the notes".into(), ..Default::default() })?;
//! std::fs::write(project.join("notes.txt"), "the agent's")?;
//!
//! workspace.undo(UndoTarget::Latest, &RestoreOptions::default())?;
//! assert_eq!(std::fs::read_to_string(project.join("notes.txt"))?, "mine");
//! # Ok(())
//! # }
//! ```
//!
//! `docs/architecture.md` in the repository explains the modules, and `docs/format.md` the store.

#![warn(missing_docs)]

// From the top down: each module uses only those below it.
mod workspace;

mod upkeep;

mod restore;

mod history;

mod diff;
mod scan;

mod capture;
mod state;
mod watch;

mod git;

mod home;
mod rules;
mod scope;

mod content;
mod settings;
mod tree;

mod db;
mod monitor;

mod object;
mod pattern;
mod sys;

mod error;
mod path;

#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod fuzz;

pub use diff::{Change, Detail, FilePatch, LineCount, PatchPart, Status};
pub use error::{Error, Result};
pub use git::Head;
pub use history::{Checkpoint, CheckpointKind, DEFAULT_SESSION, Span};
pub use home::Home;
pub use monitor::{Monitor, Progress};
pub use object::{Id, Reason};
pub use path::{Printable, RelPath, shell_word};
pub use restore::RestoreOptions;
pub use scan::Method;
pub use settings::{NestedRepos, RestoreOnTree, Settings, Watch};
pub use state::Skipped;
pub use sys::Process;
pub use upkeep::{Collected, Pinned, Repaired, RootInfo, SessionInfo, StoreInfo, Verified};
pub use watch::WatcherStatus;
pub use workspace::{
    Comparison, LogEntry, Logged, Restored, Snapshot, SnapshotOptions, UndoTarget, Workspace, WorktreeStatus,
};
