//! What the extension for Pi and omp asks, beyond the public commands. Every answer is JSON.

use serde_json::{Value, json};
use turnback_store::{CheckpointKind, Error, LogEntry, Process, RestoreOptions, Restored, Workspace};

use crate::args::Caution;
use crate::commands::restore::to_json;
use crate::context::Context;
use crate::failure::Result;
use crate::{json, process};

#[derive(Debug, clap::Subcommand)]
pub enum Request {
    /// How much each of these turns changed, or null for one that is gone
    Turns { ids: Vec<String> },
    /// Bring the files to a point in a conversation
    Move(Move),
    /// Mark a conversation's turns as in use, and bring its files back if the settings say so
    Resume {
        #[arg(long)]
        pid: u32,
        turns: Vec<String>,
    },
    /// The settings in force
    Settings,
}

#[derive(Debug, clap::Args)]
pub struct Move {
    /// The turn whose beginning is the point
    turn: String,
    /// The conversation's turns. What they did not change is kept
    among: Vec<String>,
    /// The point is the turn's end instead
    #[arg(long)]
    after: bool,
    /// Keep nothing: make the files just as they were
    #[arg(long)]
    exact: bool,
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    caution: Caution,
}

pub fn answer(request: Request, context: &mut Context) -> Result<()> {
    let workspace = context.workspace()?;
    process::stop_gently(&workspace)?;
    let options = RestoreOptions { session: context.session.clone(), ..RestoreOptions::default() };
    let answer = match request {
        Request::Turns { ids } => turns(&workspace, &ids)?,
        Request::Move(args) => to_json(&go(&workspace, args, options)?),
        Request::Resume { pid, turns } => {
            Process::find(pid).map_or(Ok(()), |holder| workspace.hold(&turns, holder))?;
            to_json(&resume(&workspace, options)?)
        }
        Request::Settings => json!(workspace.settings()),
    };
    Ok(context.out.json(&answer)?)
}

fn turns(workspace: &Workspace, ids: &[String]) -> Result<Value> {
    let found = workspace.turns(ids)?;
    let mut entries: Vec<_> = found.iter().flatten().cloned().collect();
    workspace.count_lines(&mut entries)?;
    workspace.count_open_turns(&mut entries)?;
    let row = |LogEntry { span, count }| {
        json::merged(json::count(count), json!({ "undone": span.begin.is_undone() }))
    };
    let mut rows = entries.into_iter().map(row);
    Ok(found.iter().map(|entry| entry.as_ref().and_then(|_| rows.next())).collect())
}

fn go(workspace: &Workspace, args: Move, options: RestoreOptions) -> Result<Restored> {
    let Move { turn, among, after, exact, overwrite, caution } = args;
    let Caution { dry_run, allow_head_mismatch } = caution;
    let options = RestoreOptions { dry_run, allow_head_mismatch, overwrite, ..options };
    let found = workspace.turns(std::slice::from_ref(&turn))?.pop().flatten();
    let span = found.ok_or(Error::MissingCheckpoint(turn))?.span;
    // A turn that was never ended ends now, and the files are there already.
    let Some(point) = (if after { span.end } else { Some(span.begin) }) else {
        return Ok(Restored::default());
    };
    let id = point.id.to_string();
    Ok(if exact { workspace.restore(&id, &options) } else { workspace.follow(&id, &among, &options) }?)
}

fn resume(workspace: &Workspace, options: RestoreOptions) -> Result<Restored> {
    if !workspace.settings().restore_on_resume {
        return Ok(Restored::default());
    }
    let latest = workspace.checkpoints(options.session.as_deref(), 1)?.pop();
    // After a crash, the last checkpoint comes before the work of the last turn.
    let Some(latest) = latest.filter(|it| it.checkpoint.kind() != CheckpointKind::Begin) else {
        return Ok(Restored::default());
    };
    let id = latest.checkpoint.id.to_string();
    let trial = RestoreOptions { dry_run: true, allow_head_mismatch: true, ..options.clone() };
    let plan = workspace.restore(&id, &trial)?;
    Ok(if plan.changes.is_empty() { plan } else { workspace.restore(&id, &options)? })
}
