//! The `turnback` program. It parses and prints; `turnback-store` does the work.

mod args;
mod commands;
mod context;
mod failure;
mod hosts;
mod json;
mod output;
mod process;
mod progress;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use turnback_store::Error;

use args::Args;
use context::Context;
use failure::Failure;

/// It takes memory in huge pages. Faulting small ones in would be a fifth of a watched snapshot.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    process::prepare(report_damage);
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(error) => {
            let excused = error.use_stderr().then(|| hosts::hook::excuse(&error)).flatten();
            return excused.unwrap_or_else(|| Failure::Usage(error).report(args::asks_for_json()));
        }
    };
    let wants_json = args.global.json;
    let mut context = Context::new(args.global);
    let result = commands::run(args.command, &mut context);
    // A reader that has gone changes nothing about how the command went.
    let unwritten = context.out.flush().err().map(Failure::from).filter(|failure| !failure.is_closed_pipe());
    context.print_notices();
    result
        .and_then(|code| unwritten.map_or(Ok(code), Err))
        .unwrap_or_else(|failure| failure.report(wants_json))
}

/// Ends the process as a kill would, which the store and a restore's journal are ready for.
fn report_damage() -> i32 {
    let error = Error::Damaged("writing to it went wrong".into());
    let code =
        hosts::hook::excuse(&error).unwrap_or_else(|| Failure::Store(error).report(args::asks_for_json()));
    i32::from(code != ExitCode::SUCCESS)
}
