//! `completions` and `man`, both made from the definition in `args`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use serde_json::json;
use turnback_store::{Error, Printable};

use crate::args::Args;
use crate::context::Context;
use crate::failure::Result;

pub fn completions(shell: Shell, context: &mut Context) -> Result<()> {
    // The generators would offer hidden commands too.
    let all = Args::command();
    let mut visible = Command::new("turnback")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible, "turnback", &mut script);
    print(&script, context)
}

pub fn man(dir: Option<PathBuf>, context: &mut Context) -> Result<()> {
    let mut command = Args::command().disable_help_subcommand(true);
    command.build();
    let command = with_synopsis(command);
    let Some(dir) = dir else {
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page)?;
        return print(&page, context);
    };
    let path = context.resolve(&dir);
    std::fs::create_dir_all(&path)
        .and_then(|()| clap_mangen::generate_to(command, &path))
        .map_err(|source| Error::Io { action: "write manual pages into", path, source })?;
    if context.json {
        return Ok(context.out.json(&json!({ "dir": dir.to_string_lossy() }))?);
    }
    Ok(writeln!(context.out, "Wrote the manual pages to {}", Printable::path(&dir))?)
}

/// The generator's own synopsis leaves out the `--` before paths, so give it the one from `--help`.
fn with_synopsis(mut command: Command) -> Command {
    let usage = command.render_usage().to_string();
    command.override_usage(usage.trim_start_matches("Usage: ").to_owned()).mut_subcommands(with_synopsis)
}

fn print(text: &[u8], context: &mut Context) -> Result<()> {
    if context.json {
        return Ok(context.out.json(&json!({ "content": String::from_utf8_lossy(text) }))?);
    }
    Ok(context.out.write_all(text)?)
}
