//! Snapshots without the watcher.

use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use crate::arena::Arena;
use crate::files;
use crate::results::Unit;
use crate::tools::{Floor, Peer, TURNBACK, Tool, Turnback};

const PEERS: &[Peer] = &[Peer::Git, Peer::Jj, Peer::Restic];

/// The arena records every first snapshot. This takes them all, and turnback's several times.
pub fn first(arena: &mut Arena) -> Result<()> {
    arena.tools(PEERS)?;
    for _ in 1..arena.options.long_rounds {
        files::remove(&arena.turnback_in("again")?.store())?;
    }
    Ok(())
}

pub fn prompt(arena: &mut Arena) -> Result<()> {
    beside(arena, PEERS)
}

pub fn beside(arena: &mut Arena, peers: &[Peer]) -> Result<()> {
    let mut tools = arena.tools(peers)?;
    tools.push(Floor(arena.project.sandbox.clone()).boxed());
    arena.race("prompt", &tools, arena.options.rounds)?;
    let turnback = arena.turnback()?;
    syncs(arena, "prompt, syncs", &turnback)
}

pub fn syncs(arena: &mut Arena, what: &str, turnback: &Turnback) -> Result<()> {
    if which::which("strace").is_err() {
        eprintln!("not counting syncs: strace is not installed");
        return Ok(());
    }
    for _ in 0..arena.options.long_rounds {
        arena.project.prompt()?;
        arena.record(what, TURNBACK, Unit::Count, turnback.count_syncs()? as f64);
    }
    Ok(())
}

pub fn cold(arena: &mut Arena) -> Result<()> {
    let Ok(drop_caches) = File::options().write(true).open("/proc/sys/vm/drop_caches") else {
        eprintln!("skipped: not permitted to drop the page cache");
        return Ok(());
    };
    let tools = arena.tools(&[Peer::Git, Peer::Jj])?;
    let mut states = tools.iter().map(|tool| tool.catch_up()).collect::<Result<Vec<_>>>()?;
    for _ in 0..arena.options.long_rounds {
        arena.project.prompt()?;
        for (tool, state) in tools.iter().zip(&mut states) {
            arena.project.sandbox.flush()?;
            drop_caches.write_all_at(b"3", 0)?;
            let run = tool.snapshot_change(state)?;
            arena.record_time("prompt, cold cache", tool.name(), &run);
        }
    }
    Ok(())
}
