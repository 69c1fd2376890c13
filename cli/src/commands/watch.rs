//! `watch`, and the tasks that turnback starts by itself.

use std::io::Write;

use serde_json::json;
use turnback_store::WatcherStatus;

use crate::args::{Task, Watch};
use crate::context::Context;
use crate::failure::Result;
use crate::process;

pub fn watch(action: Watch, context: &mut Context) -> Result<()> {
    let workspace = context.workspace()?;
    let (status, otherwise) = match action {
        Watch::Start => (Some(context.with_progress(&workspace, || workspace.start_watcher())?), ""),
        Watch::Stop if workspace.stop_watcher()? => (None, "Stopped the watcher."),
        Watch::Stop => (None, "No watcher was running."),
        Watch::Status => {
            (workspace.watcher_status(), "No watcher is ready, so snapshots sweep the whole tree.")
        }
    };
    let out = &mut context.out;
    match status {
        None if context.json => out.json(&json!({ "running": false, "pid": null }))?,
        None => writeln!(out, "{otherwise}")?,
        Some(WatcherStatus { pid, directories, problem, last_doubt }) if context.json => {
            out.json(&json!({
                "running": true, "pid": pid, "directories": directories,
                "problem": problem, "sweep_reason": last_doubt,
            }))?;
        }
        Some(WatcherStatus { pid, problem: Some(problem), .. }) => {
            writeln!(out, "Process {pid} cannot watch, so snapshots sweep: {problem}")?
        }
        Some(WatcherStatus { pid, directories, last_doubt, .. }) => {
            let noun = if directories == 1 { "directory" } else { "directories" };
            writeln!(out, "Process {pid} is watching {directories} {noun}.")?;
            last_doubt.iter().try_for_each(|why| writeln!(out, "The last scan swept, because {why}."))?;
        }
    }
    Ok(())
}

pub fn background(task: Task, context: &mut Context) -> Result<()> {
    process::detach();
    let workspace = context.workspace()?;
    Ok(match task {
        Task::Watch => workspace.serve_watcher(),
        Task::Upkeep => workspace.upkeep(),
    }?)
}
