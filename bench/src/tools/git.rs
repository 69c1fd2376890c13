//! Shadow git: a repository outside the tree, which is how most coding agents keep checkpoints.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Rewind, Snapshot, Tool, in_each_root};
use crate::sandbox::{Run, Sandbox, Timed};

pub struct Git {
    sandbox: Sandbox,
}

impl Git {
    pub fn new(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone() }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.sandbox.command("git");
        command
            .env("GIT_DIR", self.store())
            .env("GIT_WORK_TREE", &self.sandbox.root)
            .env("GIT_INDEX_FILE", self.index())
            .args(args);
        command
    }

    /// Roots share objects, and have an index each.
    fn index(&self) -> PathBuf {
        let name = self.sandbox.root.file_name().unwrap_or_default();
        self.store().join(name).with_extension("index")
    }

    /// A snapshot, with an untimed commit for `log` and `status` to read.
    fn commit(&self) -> Result<Snapshot> {
        let snapshot = self.snapshot()?;
        let parent = self.command(&["for-each-ref", "--format=%(objectname)"]).run()?.output;
        let mut commit = self.command(&["commit-tree", "-m", "turn", &snapshot.id]);
        if !parent.is_empty() {
            commit.args(["-p", &parent]);
        }
        self.command(&["update-ref", "HEAD", &commit.run()?.output]).run()?;
        Ok(snapshot)
    }

    /// Parallel on every core, which git applies from a hundred files up.
    fn check_out(&self, id: &str) -> Command {
        self.command(&["-c", "checkout.workers=0", "read-tree", "--reset", "-u", id])
    }
}

impl Tool for Git {
    fn name(&self) -> &'static str {
        "git"
    }

    fn store(&self) -> PathBuf {
        self.sandbox.scratch.join("git")
    }

    fn first_snapshot(&self, roots: &[PathBuf]) -> Result<Run> {
        self.command(&["init", "-q", "--template="]).run()?;
        in_each_root(roots, |root| Self::new(&self.sandbox.at(root)).snapshot())
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let run = self.command(&["add", "-A"]).run()?.then(self.command(&["write-tree"]).run()?);
        Ok(Snapshot { id: run.output.clone(), state: run.output.clone(), run })
    }
}

impl Rewind for Git {
    fn begin_turn(&self) -> Result<Snapshot> {
        self.commit()
    }

    fn end_turn(&self) -> Result<Snapshot> {
        self.commit()
    }

    fn status(&self) -> Result<Run> {
        self.command(&["status", "--short"]).run()
    }

    fn diff(&self, ids: &[&str]) -> Result<Run> {
        self.command(&["diff"]).args(ids).run()
    }

    /// A plain `git diff` would leave out the files that the turn made.
    fn diff_worktree(&self, id: &str) -> Result<Run> {
        let copy = self.index().with_extension("copy");
        fs::copy(self.index(), &copy)?;
        // The time of an index says which of its entries git can trust.
        fs::File::open(&copy)?.set_modified(self.index().metadata()?.modified()?)?;
        let run = |args: &[&str]| self.command(args).env("GIT_INDEX_FILE", &copy).run();
        Ok(run(&["add", "--intent-to-add", "."])?.then(run(&["diff", id])?))
    }

    fn log(&self) -> Result<Run> {
        self.command(&["log", "-n", "15", "--oneline", "--shortstat"]).run()
    }

    fn ls(&self, id: &str) -> Result<Run> {
        self.command(&["ls-tree", "-r", "--name-only", id]).run()
    }

    fn export(&self, id: &str, directory: &Path) -> Result<Run> {
        fs::create_dir(directory)?;
        let there = Self::new(&self.sandbox.at(directory));
        let run = there.check_out(id).run()?;
        fs::remove_file(there.index())?;
        Ok(run)
    }

    fn restore(&self, id: &str) -> Result<Run> {
        Ok(self.snapshot()?.run.then(self.check_out(id).run()?))
    }

    fn restore_durably(&self, id: &str) -> Result<Run> {
        Ok(self.restore(id)?.then(self.sandbox.command("sync").args(["-f", "."]).run()?))
    }
}
