//! Jujutsu's snapshot of its working copy, with or without Watchman.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Snapshot, Tool, Watchman};
use crate::corpus::Project;
use crate::sandbox::{Run, Sandbox, Timed};

pub struct Jj {
    sandbox: Sandbox,
    /// `.jj` has to be in the root. As a link, it keeps jj's store out of the others' snapshots.
    link: PathBuf,
    watchman_socket: Option<PathBuf>,
}

impl Jj {
    pub fn new(project: &mut Project) -> Self {
        Self { sandbox: project.sandbox.clone(), link: project.reserve(".jj"), watchman_socket: None }
    }

    pub fn with(self, watchman: &Watchman) -> Self {
        Self { watchman_socket: Some(watchman.socket()), ..self }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command("jj");
        command.args(args).arg("--config=snapshot.max-new-file-size=1GiB");
        if let Some(socket) = &self.watchman_socket {
            command.env("WATCHMAN_SOCK", socket).arg("--config=fsmonitor.backend=watchman");
        }
        command
    }
}

impl Tool for Jj {
    fn name(&self) -> &'static str {
        if self.watchman_socket.is_some() { "jj+watchman" } else { "jj" }
    }

    fn store(&self) -> PathBuf {
        self.sandbox.scratch.join("jj")
    }

    fn first_snapshot(&self, _roots: &[PathBuf]) -> Result<Run> {
        fs::create_dir(self.store())?;
        self.command(&["git", "init", "--no-colocate"]).current_dir(self.store()).run()?;
        std::os::unix::fs::symlink(self.store().join(".jj"), &self.link)?;
        Ok(self.snapshot()?.run)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let run = self.command(&["util", "snapshot"]).run()?;
        let query = ["log", "--ignore-working-copy", "--no-graph", "-r@", "-Tcommit_id"];
        let id = self.command(&query).run()?.output;
        Ok(Snapshot { run, state: id.clone(), id })
    }

    /// Without a Watchman that works, jj would only warn and sweep.
    fn catch_up(&self) -> Result<String> {
        if self.watchman_socket.is_some() {
            self.command(&["debug", "watchman", "query-clock"]).run()?;
        }
        Ok(self.snapshot()?.state)
    }
}
