//! The `turnback` program. It parses and prints; `turnback-store` does the work.

mod args;
mod commands;
mod context;
mod failure;
mod json;
mod output;
mod process;
mod progress;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use args::Args;
use context::Context;
use failure::Failure;

fn main() -> ExitCode {
    process::prepare();
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(error) => return Failure::Usage(error).report(args::asks_for_json()),
    };
    let wants_json = args.global.json;
    let mut context = Context::new(args.global);
    let result =
        commands::run(args.command, &mut context).and_then(|code| Ok(context.out.flush().map(|()| code)?));
    context.print_notices();
    result.unwrap_or_else(|failure| failure.report(wants_json))
}
