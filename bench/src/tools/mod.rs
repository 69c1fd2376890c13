//! Turnback and its peers, each driven through its command line.

mod floor;
mod git;
mod jj;
mod library;
mod restic;
mod turnback;
mod watchman;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

pub use floor::{Floor, stat_every_file};
pub use git::Git;
pub use jj::Jj;
pub use library::Library;
pub use restic::Restic;
pub use turnback::{TURNBACK, Turnback, Watcher};
pub use watchman::Watchman;

use crate::sandbox::{Run, Timed};

/// Something that takes snapshots.
pub trait Tool {
    fn name(&self) -> &'static str;

    /// The directory that holds all that it stores.
    fn store(&self) -> PathBuf;

    /// Creates the store, and snapshots each root. Only the snapshots are timed.
    fn first_snapshot(&self, roots: &[PathBuf]) -> Result<Run>;

    fn snapshot(&self) -> Result<Snapshot>;

    /// Takes a snapshot that must differ from `state`, and updates `state`.
    fn snapshot_change(&self, state: &mut String) -> Result<Run> {
        let snapshot = self.snapshot()?;
        ensure!(snapshot.state != *state, "{} missed a change", self.name());
        *state = snapshot.state;
        Ok(snapshot.run)
    }

    /// Takes in, untimed, what other scenarios changed, and returns the state.
    fn catch_up(&self) -> Result<String> {
        Ok(self.snapshot()?.state)
    }

    fn boxed(self) -> Box<dyn Tool>
    where
        Self: Sized + 'static,
    {
        Box::new(self)
    }
}

pub struct Snapshot {
    pub run: Run,
    /// What the other commands call it.
    pub id: String,
    /// Differs when the captured content does.
    pub state: String,
}

/// A tool that also shows and takes back what a turn did.
pub trait Rewind: Tool {
    fn begin_turn(&self) -> Result<Snapshot>;
    fn end_turn(&self) -> Result<Snapshot>;
    fn status(&self) -> Result<Run>;
    /// Two checkpoints, or one and the worktree.
    fn diff(&self, ids: &[&str]) -> Result<Run>;
    /// A checkpoint and the worktree, new files included.
    fn diff_worktree(&self, id: &str) -> Result<Run> {
        self.diff(&[id])
    }
    /// The last fifteen turns, with their line counts.
    fn log(&self) -> Result<Run>;
    fn ls(&self, id: &str) -> Result<Run>;
    fn export(&self, id: &str, directory: &Path) -> Result<Run>;
    /// Takes a safety snapshot, then restores.
    fn restore(&self, id: &str) -> Result<Run>;

    /// The same, and the files are on disk when it returns.
    fn restore_durably(&self, id: &str) -> Result<Run> {
        self.restore(id)
    }

    /// Takes back the latest turn, which began at `id`.
    fn undo(&self, id: &str) -> Result<Run> {
        self.restore(id)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Peer {
    Git,
    Jj,
    Restic,
    Watchman,
}

impl Peer {
    fn program(self) -> &'static str {
        match self {
            Self::Git => "git",
            Self::Jj => "jj",
            Self::Restic => "restic",
            Self::Watchman => "watchman",
        }
    }

    pub fn is_available(self, skipped: &[Peer]) -> bool {
        !skipped.contains(&self) && which::which(self.program()).is_ok()
    }
}

/// A line for turnback and each available peer.
pub fn versions(turnback: &Path, skipped: &[Peer]) -> Result<Vec<String>> {
    let mut versions = vec![Command::new(turnback).arg("--version").run()?.output];
    for &peer in Peer::value_variants().iter().filter(|peer| peer.is_available(skipped)) {
        let flag = if peer == Peer::Restic { "version" } else { "--version" };
        let output = Command::new(peer.program()).arg(flag).run()?.output;
        let number = output.split([' ', '-']).find(|word| word.starts_with(char::is_numeric));
        versions.push(format!("{} {}", peer.program(), number.unwrap_or(&output)));
    }
    Ok(versions)
}

/// Runs `snapshot` in every root, as one step.
fn in_each_root(roots: &[PathBuf], snapshot: impl Fn(&Path) -> Result<Snapshot>) -> Result<Run> {
    let runs = roots.iter().map(|root| Ok(snapshot(root)?.run)).collect::<Result<Vec<_>>>()?;
    runs.into_iter().reduce(Run::then).context("the corpus has no root")
}

/// The most memory that a running process has held.
fn peak_bytes(pid: u64) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = field.and_then(|field| field.split_whitespace().next()).context("no VmHWM")?;
    Ok(kib.parse::<u64>()? * 1024)
}

fn text_field(json: &serde_json::Value, name: &str) -> Result<String> {
    Ok(json[name].as_str().with_context(|| format!("no `{name}` in {json}"))?.into())
}
