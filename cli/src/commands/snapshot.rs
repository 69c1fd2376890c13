//! `snapshot`.

use std::io::{self, Read, Write};

use serde_json::{Value, json};
use turnback_store::{Method, Process, Snapshot, SnapshotOptions};

use crate::context::Context;
use crate::failure::Result;
use crate::output::YELLOW;
use crate::{args, json};

/// More than the store keeps of a message.
const READ_LIMIT: u64 = 1 << 20;

pub fn snapshot(args: args::Snapshot, context: &mut Context) -> Result<()> {
    let message = match args.message.unwrap_or_default() {
        text if text == "-" => read_message()?,
        text => text.to_string_lossy().into_owned(),
    };
    let workspace = context.workspace()?;
    let options = SnapshotOptions {
        session: context.session.clone(),
        message,
        ends_turn: args.end,
        holder: args.pid.and_then(Process::find),
        ..SnapshotOptions::default()
    };
    let snapshot = context.with_progress(&workspace, || workspace.snapshot(&options))?;
    let out = &mut context.out;
    if context.json {
        return Ok(out.json(&to_json(&snapshot))?);
    }
    writeln!(out, "Checkpoint {}", out.paint(YELLOW, snapshot.checkpoint.id.short()))?;
    Ok(out.not_covered(&snapshot.skipped)?)
}

fn read_message() -> io::Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(READ_LIMIT).read_to_end(&mut bytes)?;
    // The writer would fail if the rest were not read.
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub fn to_json(snapshot: &Snapshot) -> Value {
    let (scan, reason) = match &snapshot.method {
        Method::Watcher => ("watcher", None),
        Method::Sweep(reason) => ("sweep", Some(reason)),
    };
    let how = json!({ "scan": scan, "sweep_reason": reason, "skipped": json::skipped(&snapshot.skipped) });
    json::merged(json::checkpoint(&snapshot.checkpoint), how)
}
