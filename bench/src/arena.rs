//! What a suite works with: one corpus, the tools that have snapshotted it, and the results.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::corpus::{Corpus, Project};
use crate::files;
use crate::options::Options;
use crate::results::{Results, Unit, milliseconds};
use crate::sandbox::Run;
use crate::tools::{Git, Jj, Library, Peer, Restic, Rewind, TURNBACK, Tool, Turnback};

/// A peer leaves a race once it has run this long and this often.
const PEER_BUDGET: Duration = Duration::from_secs(4);
const PEER_ROUNDS: u32 = 3;

pub struct Arena<'a> {
    pub project: Project,
    pub options: &'a Options,
    pub results: &'a mut Results,
    binary: &'a Path,
}

impl<'a> Arena<'a> {
    pub fn open(
        corpus: Corpus,
        binary: &'a Path,
        options: &'a Options,
        results: &'a mut Results,
    ) -> Result<Self> {
        let project = Project::borrow(corpus, &options.work, &options.linux)?;
        Ok(Self { project, options, results, binary })
    }

    pub fn record(&mut self, what: &str, tool: &str, unit: Unit, sample: f64) {
        self.results.record(format!("{}/{what}", self.project.corpus), tool, unit, sample);
    }

    pub fn record_time(&mut self, what: &str, tool: &str, run: &Run) {
        self.record(what, tool, Unit::Milliseconds, milliseconds(run.time));
    }

    pub fn record_bytes(&mut self, what: &str, tool: &str, bytes: u64) {
        self.record(what, tool, Unit::Bytes, bytes as f64);
    }

    pub fn has(&self, peer: Peer) -> bool {
        peer.is_available(&self.options.skip)
    }

    /// Turnback, with the store that the suites of this corpus share.
    pub fn turnback(&mut self) -> Result<Turnback> {
        self.turnback_in("turnback")
    }

    /// Turnback, with a store of the given name.
    pub fn turnback_in(&mut self, store: &str) -> Result<Turnback> {
        self.enlist(Turnback::new(self.binary, &self.project.sandbox, store))
    }

    pub fn library(&mut self) -> Result<Library> {
        self.enlist(Library::new(&self.project.sandbox))
    }

    pub fn git(&mut self) -> Result<Option<Git>> {
        self.has(Peer::Git).then(|| self.enlist(Git::new(&self.project.sandbox))).transpose()
    }

    pub fn jj(&mut self) -> Result<Option<Jj>> {
        self.has(Peer::Jj)
            .then(|| {
                let jj = Jj::new(&mut self.project);
                self.enlist(jj)
            })
            .transpose()
    }

    pub fn restic(&mut self) -> Result<Option<Restic>> {
        self.has(Peer::Restic).then(|| self.enlist(Restic::new(&self.project.sandbox))).transpose()
    }

    /// Turnback and those of `peers` that are available.
    pub fn tools(&mut self, peers: &[Peer]) -> Result<Vec<Box<dyn Tool>>> {
        let mut tools: Vec<Box<dyn Tool>> = vec![Box::new(self.turnback()?)];
        for peer in peers {
            tools.extend(match peer {
                Peer::Git => self.git()?.map(Tool::boxed),
                Peer::Jj => self.jj()?.map(Tool::boxed),
                Peer::Restic => self.restic()?.map(Tool::boxed),
                Peer::Watchman => None,
            });
        }
        Ok(tools)
    }

    /// Turnback and, if it is available, git.
    pub fn rewinders(&mut self) -> Result<Vec<Box<dyn Rewind>>> {
        let mut tools: Vec<Box<dyn Rewind>> = vec![Box::new(self.turnback()?)];
        if let Some(git) = self.git()? {
            tools.push(Box::new(git));
        }
        Ok(tools)
    }

    /// Takes and records a tool's first snapshot, unless an earlier suite has.
    fn enlist<T: Tool>(&mut self, tool: T) -> Result<T> {
        if !tool.store().exists() {
            self.project.roots.iter().try_for_each(|root| files::warm(root))?;
            self.project.sandbox.flush()?;
            let run = tool.first_snapshot(&self.project.roots)?;
            self.project.sandbox.flush()?;
            self.record_time("first snapshot", tool.name(), &run);
            self.record_bytes("first snapshot, peak memory", tool.name(), run.peak_bytes);
            self.record_bytes("store on disk", tool.name(), files::disk_usage(&tool.store())?);
        }
        Ok(tool)
    }

    /// Times every tool's snapshot after each of `rounds` prompts.
    pub fn race(&mut self, what: &str, tools: &[Box<dyn Tool>], rounds: u32) -> Result<()> {
        self.race_after(what, tools, rounds, |project| project.prompt().map(drop))
    }

    /// Times every tool's snapshot after each of `rounds` calls of `change`.
    pub fn race_after(
        &mut self,
        what: &str,
        tools: &[Box<dyn Tool>],
        rounds: u32,
        mut change: impl FnMut(&mut Project) -> Result<()>,
    ) -> Result<()> {
        let mut runners = Vec::new();
        for tool in tools {
            runners.push(Runner { tool: &**tool, state: tool.catch_up()?, spent: Duration::ZERO });
        }
        self.project.sandbox.flush()?;

        for round in 1..=rounds {
            change(&mut self.project)?;
            for Runner { tool, state, spent } in &mut runners {
                let run = tool.snapshot_change(state)?;
                *spent += run.time;
                self.record_time(what, tool.name(), &run);
            }
            // Take turns at going first, in case the place matters.
            runners.rotate_left(1);
            runners.retain(|runner| {
                runner.tool.name() == TURNBACK || round < PEER_ROUNDS || runner.spent < PEER_BUDGET
            });
        }
        Ok(())
    }
}

struct Runner<'a> {
    tool: &'a dyn Tool,
    state: String,
    spent: Duration,
}
