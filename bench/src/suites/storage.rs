//! What the store costs on disk, and what it costs to look after.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::watch;
use crate::arena::Arena;
use crate::files::disk_usage;
use crate::results::{Unit, milliseconds};
use crate::sandbox::Timed;
use crate::tools::{Peer, TURNBACK, Tool, Turnback};

const GROWTH_PROMPTS: u64 = 100;
const PROMPTS_BEFORE_GC: u32 = 1_000;

pub fn growth(arena: &mut Arena) -> Result<()> {
    for tool in arena.tools(&[Peer::Git])? {
        let mut state = tool.catch_up()?;
        let before = disk_usage(&tool.store())?;
        // Every tool gets the same files to store.
        arena.project.replay_prompts();
        for _ in 0..GROWTH_PROMPTS {
            arena.project.prompt()?;
            tool.snapshot_change(&mut state)?;
        }
        let growth = disk_usage(&tool.store())?.saturating_sub(before);
        arena.record_bytes("growth per prompt", tool.name(), growth / GROWTH_PROMPTS);
    }
    Ok(())
}

pub fn gc(arena: &mut Arena) -> Result<()> {
    let turnback = arena.turnback_in("collected")?;
    let watcher = turnback.start_watcher()?;
    watch::run_prompts(&mut arena.project, &watcher.turnback, PROMPTS_BEFORE_GC)?;
    snapshots_beside_gc(arena, &watcher.turnback)?;
    drop(watcher);

    arena.record_bytes("store before gc", TURNBACK, disk_usage(&turnback.store())?);
    let run = turnback.command(&["gc", "--keep-last", "1", "--keep-days", "0"]).run()?;
    arena.record_time("gc", TURNBACK, &run);
    arena.record_bytes("store after gc", TURNBACK, disk_usage(&turnback.store())?);
    turnback.command(&["verify"]).run()?;

    let fresh = arena.turnback_in("fresh")?;
    arena.record_bytes("store after gc", "fresh store", disk_usage(&fresh.store())?);
    Ok(())
}

/// Collects half of the history, and meanwhile takes a prompt's snapshot every 50 ms.
fn snapshots_beside_gc(arena: &mut Arena, turnback: &Turnback) -> Result<()> {
    let half = (PROMPTS_BEFORE_GC / 2).to_string();
    let mut gc = turnback.command(&["gc", "--keep-last", &half, "--keep-days", "0"]);
    thread::scope(|threads| {
        let (gc, mut slowest) = (threads.spawn(|| gc.run()), Duration::ZERO);
        while !gc.is_finished() {
            arena.project.prompt()?;
            let run = turnback.snapshot()?.run;
            arena.record_time("watched prompt beside gc", TURNBACK, &run);
            slowest = slowest.max(run.time);
            thread::sleep(Duration::from_millis(50));
        }
        arena.record(
            "watched prompt beside gc, slowest",
            TURNBACK,
            Unit::Milliseconds,
            milliseconds(slowest),
        );
        gc.join().expect("running a command does not panic").map(drop)
    })
}

pub fn verify(arena: &mut Arena) -> Result<()> {
    // Restic holds little more than one snapshot, so turnback's long shared history would not do.
    let turnback = arena.turnback_in("verified")?;
    let restic = arena.restic()?;
    for _ in 0..arena.options.long_rounds {
        arena.record_time("verify", TURNBACK, &turnback.command(&["verify"]).run()?);
        if let Some(restic) = &restic {
            arena.record_time("verify", restic.name(), &restic.verify()?);
        }
    }
    Ok(())
}

pub fn insertion(arena: &mut Arena) -> Result<()> {
    const NAME: &str = "big.bin";
    let tools = arena.tools(&[Peer::Restic])?;
    let sandbox = arena.project.sandbox.clone();
    let rounds = u64::from(arena.options.long_rounds);
    let states = tools.iter().map(|tool| tool.catch_up()).collect::<Result<Vec<_>>>()?;

    for round in 1..=rounds {
        let aside = arena.project.set_aside(NAME)?;
        let offset = aside.path.metadata()?.len() * round / (rounds + 1);
        copy_with_insertion(&aside.path, &sandbox.root.join(NAME), offset)?;
        sandbox.flush()?;
        for (tool, mut original) in tools.iter().zip(states.clone()) {
            let before = disk_usage(&tool.store())?;
            let run = tool.snapshot_change(&mut original)?;
            let growth = disk_usage(&tool.store())?.saturating_sub(before);
            arena.record_time("insertion", tool.name(), &run);
            arena.record_bytes("insertion, stored", tool.name(), growth);
        }
    }
    Ok(())
}

fn copy_with_insertion(from: &Path, to: &Path, offset: u64) -> Result<()> {
    let (mut from, mut to) = (File::open(from)?, File::create(to)?);
    io::copy(&mut (&mut from).take(offset), &mut to)?;
    to.write_all(b"!")?;
    io::copy(&mut from, &mut to)?;
    Ok(())
}
