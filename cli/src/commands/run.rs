//! `run`: a command as one turn.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use turnback_store::{Process, SnapshotOptions, shell_word};

use super::snapshot;
use crate::args::Run;
use crate::context::Context;
use crate::failure::Result;
use crate::{output, process};

pub fn run(Run { message, command: words }: Run, context: &mut Context) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    let quoted =
        |word: &OsString| if word.is_empty() { "''".into() } else { shell_word(word.as_encoded_bytes()) };
    let typed = Vec::from_iter(words.iter().map(quoted)).join(" ");
    let (session, holder) = (context.session.clone(), Process::find(std::process::id()));
    let options = SnapshotOptions {
        session,
        message: message.unwrap_or_else(|| typed.clone()),
        ends_turn: false,
        may_repeat: false,
        holder,
    };
    let begin = context.with_progress(&workspace, || workspace.snapshot(&options))?;
    // Held until the turn has ended, so that a second Ctrl-C cannot cut that short.
    let mut signals = SignalsInfo::new(
        process::heeded([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]).chain([SIGCHLD]),
    )?;
    let code = match supervise(
        Command::new(&words[0]).args(&words[1..]).current_dir(context.resolve(".".as_ref())),
        &mut signals,
    ) {
        Ok(status) => status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1),
        // The codes that a shell gives.
        Err(error) => {
            output::error(&format!("cannot run {}: {error}", quoted(&words[0])));
            if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    let options = SnapshotOptions { message: String::new(), ends_turn: true, ..options };
    let end = context.with_progress(&workspace, || workspace.snapshot(&options))?;
    if context.json {
        context.out.json(
            &json!({ "begin": snapshot::to_json(&begin), "end": snapshot::to_json(&end), "code": code }),
        )?;
    }
    Ok(ExitCode::from(code as u8))
}

fn supervise(command: &mut Command, signals: &mut SignalsInfo<WithOrigin>) -> io::Result<ExitStatus> {
    let mut child = process::with_inherited_limit(|| command.spawn())?;
    for origin in signals.forever() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // A key's signal has reached the child already, as one of the terminal's process group.
        // A hang-up has not, if this process leads the session.
        let is_from_key = matches!(origin.signal, SIGINT | SIGQUIT) && origin.process.is_none();
        if origin.signal != SIGCHLD
            && !is_from_key
            && let Some(signal) = Signal::from_named_raw(origin.signal)
        {
            // A child that has changed its user may refuse it, and must still be waited for.
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
    child.wait()
}
