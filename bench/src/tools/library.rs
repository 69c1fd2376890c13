//! Turnback's library. Each call runs in a process of its own, and is timed inside it.

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use turnback_store::{
    Comparison, Detail, Home, RelPath, RestoreOptions, SnapshotOptions, UndoTarget, Workspace,
};

use super::{Rewind, Snapshot, Tool, in_each_root};
use crate::files;
use crate::sandbox::{Run, Sandbox, Timed};

pub struct Library {
    sandbox: Sandbox,
}

impl Library {
    pub fn new(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone() }
    }

    fn call(&self, words: &[&str]) -> Result<Run> {
        let mut harness = self.sandbox.command(env::current_exe()?);
        harness.env("TURNBACK_HOME", self.store()).env("TURNBACK_WATCH", "off");
        let run = harness.arg("--library").args(words).run()?;
        let (micros, output) = run.output.split_once('\n').unwrap_or((&run.output, ""));
        Ok(Run { time: Duration::from_micros(micros.parse()?), output: output.into(), ..run })
    }

    fn checkpoint(&self, word: &str) -> Result<Snapshot> {
        let run = self.call(&[word])?;
        let (id, state) = run.output.split_once(' ').context("no checkpoint")?;
        Ok(Snapshot { id: id.into(), state: state.into(), run })
    }

    /// The other side of [`Self::call`]. Prints the microseconds, then something to check.
    pub fn serve(words: &[String]) -> Result<()> {
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let options = RestoreOptions { allow_head_mismatch: true, ..RestoreOptions::default() };
        let sample = |paths: &mut dyn Iterator<Item = &RelPath>| {
            let is_source = |path: &&RelPath| files::is_source("/".as_ref(), path.as_path());
            paths.filter(is_source).take(1).map(RelPath::to_string).collect()
        };
        let start = Instant::now();
        let workspace = Workspace::open(Home::from_env()?, ".".as_ref())?;
        let output: String = match words[..] {
            [word @ ("begin" | "end")] => {
                let options = SnapshotOptions { ends_turn: word == "end", ..SnapshotOptions::default() };
                let checkpoint = workspace.snapshot(&options)?.checkpoint;
                format!("{} {}", checkpoint.id, checkpoint.tree())
            }
            ["status"] => sample(&mut workspace.status(None)?.changes.iter().map(|it| &it.path)),
            ["diff", old] => {
                let patches = workspace.diff(Comparison::Since(Some(old)), None, &[], Detail::Patch)?;
                sample(&mut patches.iter().map(|it| &it.change.path))
            }
            ["log"] => workspace.count_lines(&mut workspace.log(None, 15)?).map(|()| String::new())?,
            ["ls", id] => sample(&mut workspace.list(id)?.iter()),
            ["export", id, dir] => workspace.export(id, dir.as_ref()).map(|()| String::new())?,
            ["restore", id] => workspace.restore(id, &options).map(|_| String::new())?,
            ["undo"] => workspace.undo(UndoTarget::Latest, &options).map(|_| String::new())?,
            _ => bail!("no suite times {words:?} through the library"),
        };
        println!("{}\n{output}", start.elapsed().as_micros());
        Ok(())
    }
}

impl Tool for Library {
    fn name(&self) -> &'static str {
        "library"
    }

    fn store(&self) -> PathBuf {
        self.sandbox.scratch.join("library")
    }

    fn first_snapshot(&self, roots: &[PathBuf]) -> Result<Run> {
        in_each_root(roots, |root| Self::new(&self.sandbox.at(root)).snapshot())
    }

    fn snapshot(&self) -> Result<Snapshot> {
        self.checkpoint("begin")
    }
}

impl Rewind for Library {
    fn begin_turn(&self) -> Result<Snapshot> {
        self.snapshot()
    }

    fn end_turn(&self) -> Result<Snapshot> {
        self.checkpoint("end")
    }

    fn status(&self) -> Result<Run> {
        self.call(&["status"])
    }

    fn diff(&self, ids: &[&str]) -> Result<Run> {
        self.call(&[&["diff"], ids].concat())
    }

    fn log(&self) -> Result<Run> {
        self.call(&["log"])
    }

    fn ls(&self, id: &str) -> Result<Run> {
        self.call(&["ls", id])
    }

    fn export(&self, id: &str, directory: &Path) -> Result<Run> {
        self.call(&["export", id, &directory.to_string_lossy()])
    }

    fn restore(&self, id: &str) -> Result<Run> {
        self.call(&["restore", id])
    }

    fn undo(&self, _id: &str) -> Result<Run> {
        self.call(&["undo"])
    }
}
