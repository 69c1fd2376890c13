//! One module for each group of commands.

mod diff;
mod doctor;
mod log;
mod manual;
mod read;
pub mod restore;
mod rewind;
mod run;
mod snapshot;
mod stores;
mod upkeep;
mod watch;

use std::process::ExitCode;

use crate::args::Command;
use crate::context::Context;
use crate::failure::Result;
use crate::hosts;

pub fn run(command: Command, context: &mut Context) -> Result<ExitCode> {
    match command {
        Command::Snapshot(args) => snapshot::snapshot(args, context),
        Command::Undo(args) => restore::undo(args, context),
        Command::Redo(args) => restore::redo(args, context),
        Command::Restore(args) => restore::restore(args, context),
        Command::Rewind => rewind::rewind(context),
        Command::Log(args) => log::log(args, context),
        Command::Status => diff::status(context),
        Command::Diff(args) => diff::diff(args, context),
        Command::Ls { id, nul } => {
            read::ls(&id, if nul { read::Names::Raw } else { read::Names::Lines }, context)
        }
        Command::Cat { id, path } => read::cat(&id, path, context),
        Command::Export { id, dir } => read::export(&id, &dir, context),
        Command::Run(args) => return run::run(args, context),
        Command::Watch(action) => watch::watch(action, context),
        Command::Gc(args) => upkeep::gc(args, context),
        Command::Verify { repair: false } => return upkeep::verify(context),
        Command::Verify { repair: true } => upkeep::repair(context),
        Command::Pin { id } => stores::pin(&id, context),
        Command::Unpin { id } => stores::unpin(&id, context),
        Command::Forget(args) => stores::forget(args, context),
        Command::Stores { here } => stores::stores(here, context),
        Command::Completions { shell } => manual::completions(shell, context),
        Command::Man { dir } => manual::man(dir, context),
        Command::Doctor => return doctor::doctor(context),
        Command::Install(args) => hosts::install::install(args, context),
        Command::Uninstall(args) => hosts::install::uninstall(args, context),
        Command::Hook(args) => return Ok(hosts::hook::run(args, context)),
        Command::Extension(request) => hosts::extension::answer(request, context),
        Command::Background { task } => watch::background(task, context),
    }
    .map(|()| ExitCode::SUCCESS)
}
