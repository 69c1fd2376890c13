//! `hook`: a checkpoint for a host that runs a command around each prompt.
//!
//! Hosts take some exit codes as an order to drop the prompt, and pass plain output to the model.
//! So whatever happens here, the exit code is 0 and the output is the host's JSON or nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use bstr::{BString, ByteSlice};
use clap::{CommandFactory, ValueEnum};
use serde::{Deserialize, Serialize};
use serde_json::json;
use turnback_store::{Home, Process, Result, SnapshotOptions};

use super::report::Report;
use super::{Host, failures, files};
use crate::args::Args;
use crate::context::Context;

/// How long a session's root is remembered.
const REMEMBERED: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Debug, clap::Args)]
pub struct Hook {
    host: Host,
    /// The agent's process; while it lives, the session counts as in use
    // Any text, since not every shell has `$PPID`.
    #[arg(long)]
    pid: Option<String>,
}

pub fn run(Hook { host, pid }: Hook, context: &mut Context) -> ExitCode {
    let pid = pid.and_then(|text| text.parse().ok());
    answer(Some(host), || checkpoint(host, pid, context).map_err(|error| error.to_string()))
}

/// Answers in place of the usual error, if the command line is a hook's. It need not parse.
pub fn excuse(error: &dyn std::error::Error) -> Option<ExitCode> {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let program = Args::command();
    let command = words.iter().find(|word| program.find_subcommand(word).is_some())?;
    let host = words.iter().find_map(|word| Host::from_str(word.to_str()?, false).ok());
    (command == "hook")
        .then(|| answer(host, || Err(error.to_string().trim().trim_start_matches("error: ").to_owned())))
}

fn answer(host: Option<Host>, work: impl FnOnce() -> Result<(), String>) -> ExitCode {
    let failure = panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(format!("{}\nThis is a bug in turnback; please report it.", text.unwrap_or("a panic")))
        })
        .err();
    let mut reply = if host == Some(Host::Cursor) { json!({ "continue": true }) } else { json!({}) };
    // Nothing is left to try if one of these fails.
    if let Some(why) = failure {
        let text = format!("turnback took no checkpoint: {why}");
        let _ = writeln!(io::stderr(), "{text}");
        let _ = failures::record(host.map_or("unknown", Host::name), &why);
        if host != Some(Host::Cursor) {
            reply["systemMessage"] = text.into();
        }
    }
    let _ = writeln!(io::stdout(), "{reply}");
    ExitCode::SUCCESS
}

fn checkpoint(host: Host, pid: Option<u32>, context: &mut Context) -> Result<()> {
    let Some(Report { session, prompt, ends_turn, dirs }) = Report::read(host)? else { return Ok(()) };
    let home = Home::from_env()?;
    let options = SnapshotOptions {
        session: Some(session.clone()),
        message: prompt,
        ends_turn,
        holder: pid.and_then(Process::find),
        may_repeat: true,
    };
    let mut outcome = Ok(());
    for dir in &dirs {
        // Only a lone directory follows the agent around.
        let key = (&session, (dirs.len() > 1).then_some(dir));
        let snapshot = root_of(&home, key, &context.resolve(dir), pid)
            .and_then(|root| context.workspace_at(home.clone(), &root)?.snapshot(&options));
        outcome = outcome.and(snapshot.map(drop));
    }
    outcome
}

/// Where a session began, and in which process.
#[derive(Serialize, Deserialize)]
struct Origin {
    root: BString,
    pid: Option<u32>,
}

/// A session keeps its first root wherever the agent goes, unless it is resumed somewhere else.
fn root_of(home: &Home, key: impl Hash, dir: &Path, pid: Option<u32>) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    let sessions = files::own(home, "sessions");
    let file = sessions.join(format!("{:016x}", hasher.finish()));
    let origin = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Origin>(&bytes).ok());
    let known = origin.and_then(|origin| Some((origin.root.to_path().ok()?.to_owned(), origin.pid)));
    let root = match known.filter(|(root, _)| root.is_dir()) {
        Some((root, first)) if first == pid => return Ok(root),
        Some((root, _)) if dir.canonicalize().is_ok_and(|dir| dir.starts_with(&root)) => root,
        _ => home.find_root(dir)?,
    };
    files::create_private(&sessions)?;
    forget_old(&sessions);
    let origin = Origin { root: root.as_os_str().as_encoded_bytes().into(), pid };
    files::write(&file, json!(origin).to_string())?;
    Ok(root)
}

fn forget_old(sessions: &Path) {
    for file in fs::read_dir(sessions).into_iter().flatten().flatten() {
        let age = file.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > REMEMBERED) {
            let _ = fs::remove_file(file.path());
        }
    }
}
