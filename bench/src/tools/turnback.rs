//! Turnback itself. Every snapshot is checked to have scanned in the way that was meant.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Rewind, Snapshot, Tool, in_each_root, peak_bytes, text_field};
use crate::sandbox::{Run, Sandbox, Timed};

pub const TURNBACK: &str = "turnback";

#[derive(Clone)]
pub struct Turnback {
    binary: PathBuf,
    sandbox: Sandbox,
    home: PathBuf,
    watched: bool,
}

impl Turnback {
    pub fn new(binary: &Path, sandbox: &Sandbox, store: &str) -> Self {
        let home = sandbox.scratch.join(store);
        Self { binary: binary.into(), sandbox: sandbox.clone(), home, watched: false }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        self.configure(self.sandbox.command(&self.binary), args)
    }

    fn configure(&self, mut command: Command, args: &[&str]) -> Command {
        command
            .env("TURNBACK_HOME", &self.home)
            .env("TURNBACK_WATCH", if self.watched { "on" } else { "off" })
            // The work directory may lie inside a repository, whose top would be the default.
            .arg("--root")
            .arg(&self.sandbox.root)
            .args(args);
        command
    }

    pub fn start_watcher(&self) -> Result<Watcher> {
        let watcher = Watcher { turnback: Self { watched: true, ..self.clone() } };
        watcher.turnback.command(&["watch", "start"]).run()?;
        Ok(watcher)
    }

    /// Takes a snapshot under strace, and counts the calls that wait for the disk.
    pub fn count_syncs(&self) -> Result<usize> {
        let log = self.sandbox.scratch.join("strace.log");
        let mut strace = self.sandbox.command("strace");
        strace.args(["-f", "-e", "trace=fsync,fdatasync,syncfs,sync,msync", "-o"]);
        strace.arg(&log).arg(&self.binary);
        self.checked(self.configure(strace, &["--json", "snapshot"]))?;
        Ok(fs::read_to_string(log)?.lines().filter(|line| line.contains('(')).count())
    }

    fn checked(&self, mut snapshot: Command) -> Result<Snapshot> {
        let run = snapshot.run()?;
        let json = run.json()?;
        let expected = if self.watched { "watcher" } else { "sweep" };
        ensure!(json["scan"] == expected, "expected a scan by {expected}: {json}");
        Ok(Snapshot { id: text_field(&json, "id")?, state: text_field(&json, "tree")?, run })
    }

    /// Like shadow git, puts the files back even when the turn switched branches.
    fn go_back(&self, args: &[&str]) -> Result<Run> {
        self.command(args).arg("--allow-head-mismatch").run()
    }
}

impl Tool for Turnback {
    fn name(&self) -> &'static str {
        TURNBACK
    }

    fn store(&self) -> PathBuf {
        self.home.clone()
    }

    fn first_snapshot(&self, roots: &[PathBuf]) -> Result<Run> {
        in_each_root(roots, |root| Self { sandbox: self.sandbox.at(root), ..self.clone() }.snapshot())
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.checked(self.command(&["--json", "snapshot"]))
    }

    /// Unchecked, since the first snapshot after a watcher starts has to sweep.
    fn catch_up(&self) -> Result<String> {
        text_field(&self.command(&["--json", "snapshot"]).run()?.json()?, "tree")
    }
}

impl Rewind for Turnback {
    fn begin_turn(&self) -> Result<Snapshot> {
        self.snapshot()
    }

    fn end_turn(&self) -> Result<Snapshot> {
        self.checked(self.command(&["--json", "snapshot", "--end"]))
    }

    fn status(&self) -> Result<Run> {
        self.command(&["status"]).run()
    }

    fn diff(&self, ids: &[&str]) -> Result<Run> {
        self.command(&["diff"]).args(ids).run()
    }

    fn log(&self) -> Result<Run> {
        self.command(&["log", "-n", "15"]).run()
    }

    fn ls(&self, id: &str) -> Result<Run> {
        self.command(&["ls", id]).run()
    }

    fn export(&self, id: &str, directory: &Path) -> Result<Run> {
        self.command(&["export", id]).arg(directory).run()
    }

    fn restore(&self, id: &str) -> Result<Run> {
        self.go_back(&["restore", id])
    }

    fn undo(&self, _id: &str) -> Result<Run> {
        self.go_back(&["undo"])
    }
}

/// A running watcher, stopped on drop.
pub struct Watcher {
    /// Takes its snapshots through the watcher.
    pub turnback: Turnback,
}

impl Watcher {
    pub fn peak_bytes(&self) -> Result<u64> {
        let status = self.turnback.command(&["--json", "watch", "status"]).run()?.json()?;
        peak_bytes(status["pid"].as_u64().with_context(|| format!("no `pid` in {status}"))?)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if let Err(error) = self.turnback.command(&["watch", "stop"]).run() {
            eprintln!("a watcher may still be running: {error:#}");
        }
    }
}
