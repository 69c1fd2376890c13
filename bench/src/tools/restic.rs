//! Restic with a local repository and its default settings.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Snapshot, Tool, text_field};
use crate::sandbox::{Run, Sandbox, Timed};

pub struct Restic {
    sandbox: Sandbox,
}

impl Restic {
    pub fn new(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone() }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command("restic");
        command.env("RESTIC_REPOSITORY", self.store()).env("RESTIC_PASSWORD", "bench").args(args);
        command
    }

    pub fn verify(&self) -> Result<Run> {
        self.command(&["check", "--read-data"]).run()
    }
}

impl Tool for Restic {
    fn name(&self) -> &'static str {
        "restic"
    }

    fn store(&self) -> PathBuf {
        self.sandbox.scratch.join("restic")
    }

    fn first_snapshot(&self, _roots: &[PathBuf]) -> Result<Run> {
        self.command(&["init"]).run()?;
        Ok(self.snapshot()?.run)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let run = self.command(&["backup", "--quiet", "--json", "."]).run()?;
        let summary = run.json()?;
        // Every change that restic is timed on makes a file longer.
        let state = summary["total_bytes_processed"].to_string();
        Ok(Snapshot { id: text_field(&summary, "snapshot_id")?, state, run })
    }
}
