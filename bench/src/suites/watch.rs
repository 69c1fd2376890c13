//! Snapshots with the watcher, and in a git repository.

use anyhow::Result;

use super::sweep;
use crate::arena::Arena;
use crate::corpus::Project;
use crate::files;
use crate::sandbox::Timed;
use crate::tools::{Peer, TURNBACK, Tool, Turnback, Watcher, Watchman};

const LONG_HISTORY: u32 = 10_000;

/// Turnback with its watcher, and jj with Watchman if both are available.
struct Watched {
    tools: Vec<Box<dyn Tool>>,
    watcher: Watcher,
    watchman: Option<Watchman>,
}

impl Watched {
    fn start(arena: &mut Arena) -> Result<Self> {
        let jj = if arena.has(Peer::Watchman) { arena.jj()? } else { None };
        let watcher = arena.turnback()?.start_watcher()?;
        let mut watched = Self { tools: vec![watcher.turnback.clone().boxed()], watcher, watchman: None };
        if let Some(jj) = jj {
            let watchman = watched.watchman.insert(Watchman::start(&arena.project.sandbox)?);
            watched.tools.push(jj.with(watchman).boxed());
        }
        Ok(watched)
    }
}

pub fn alone(arena: &mut Arena) -> Result<()> {
    let watcher = arena.turnback()?.start_watcher()?;
    arena.race("watched prompt", &[watcher.turnback.clone().boxed()], arena.options.watched_rounds)
}

pub fn beside_jj(arena: &mut Arena) -> Result<()> {
    let Watched { tools, watcher, watchman } = Watched::start(arena)?;
    arena.race("watched prompt", &tools, arena.options.watched_rounds)?;
    arena.record_bytes("watcher memory", TURNBACK, watcher.peak_bytes()?);
    if let Some(watchman) = watchman {
        arena.record_bytes("watcher memory", "watchman", watchman.peak_bytes()?);
    }
    sweep::syncs(arena, "watched prompt, syncs", &watcher.turnback)
}

pub fn long_history(arena: &mut Arena) -> Result<()> {
    let watcher = arena.turnback_in("history")?.start_watcher()?;
    run_prompts(&mut arena.project, &watcher.turnback, LONG_HISTORY)?;
    let tools = [watcher.turnback.clone().boxed()];
    arena.race("watched prompt, 10,000th checkpoint", &tools, arena.options.watched_rounds)
}

/// Grows a history, untimed.
pub fn run_prompts(project: &mut Project, turnback: &Turnback, prompts: u32) -> Result<()> {
    for _ in 0..prompts {
        project.prompt()?;
        turnback.catch_up()?;
    }
    Ok(())
}

pub fn in_repository(arena: &mut Arena) -> Result<()> {
    // First snapshots are of the plain directory, whichever suites ran before.
    let swept = arena.tools(&[Peer::Git])?;
    if arena.has(Peer::Watchman) {
        arena.jj()?;
    }
    let dot_git = arena.project.reserve(".git");
    let outcome = commit_everything(arena).and_then(|()| race_in_repository(arena, &swept));
    files::remove(&dot_git)?;
    outcome
}

fn commit_everything(arena: &mut Arena) -> Result<()> {
    let sandbox = arena.project.sandbox.clone();
    sandbox.git(&["init", "-q"])?;
    // Borrowing shadow git's objects saves compressing the whole tree again.
    if let Some(git) = arena.git()? {
        let objects = git.store().join("objects").into_os_string().into_encoded_bytes();
        std::fs::write(sandbox.root.join(".git/objects/info/alternates"), objects)?;
    }
    // As in a clone of Linux, some tracked files match the ignore rules.
    sandbox.git(&["add", "--force", "."])?;
    sandbox.git(&["commit", "-qm", "Add the project"])?;
    Ok(())
}

fn race_in_repository(arena: &mut Arena, swept: &[Box<dyn Tool>]) -> Result<()> {
    let prompt_and_add = |project: &mut Project| {
        let edit = project.prompt()?;
        project.sandbox.command("git").arg("add").args(edit.paths()).run().map(drop)
    };
    let (rounds, watched_rounds) = (arena.options.rounds, arena.options.watched_rounds);
    arena.race("repository prompt", swept, rounds)?;
    arena.race_after("repository prompt with git add", swept, rounds, prompt_and_add)?;

    let Watched { tools, watcher: _watcher, watchman: _watchman } = Watched::start(arena)?;
    // Otherwise the next scenario would carry hundreds of files staged by the last.
    let commit = |arena: &Arena| arena.project.sandbox.git(&["commit", "-qam", "Work"]);
    commit(arena)?;
    arena.race("watched repository prompt", &tools, watched_rounds)?;
    commit(arena)?;
    arena.race_after("watched repository prompt with git add", &tools, watched_rounds, prompt_and_add)
}
