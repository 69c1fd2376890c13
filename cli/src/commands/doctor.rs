//! `doctor`: checks the set-up, and says how to mend what is wrong. It changes nothing.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{fs, thread};

use clap::ValueEnum;
use indicatif::HumanBytes;
use rustix::fs::Access;
use serde_json::json;
use turnback_store::{Error, Home, Printable, Watch, WatcherStatus, Workspace};

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::hosts::install::Setup;
use crate::hosts::{Host, failures, version};
use crate::output::{BOLD_RED, GREEN, YELLOW, local_time, plural};

const RECENT_MS: i64 = 7 * 24 * 3600 * 1000;
const LOW_SPACE: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Ok,
    Warning,
    Problem,
}

struct Check {
    subject: &'static str,
    verdict: Verdict,
    /// What was found. Further lines say what to do, as in an error's message.
    text: String,
}

impl Verdict {
    fn on(self, subject: &'static str, text: impl ToString) -> Check {
        Check { subject, verdict: self, text: text.to_string() }
    }
}

pub fn doctor(context: &mut Context) -> Result<ExitCode> {
    let home = Home::from_env()?;
    let mut checks = Vec::new();
    let workspace = match context.workspace() {
        Ok(workspace) => Some(workspace),
        Err(Failure::Store(error)) => {
            checks.push(match error {
                Error::BroadRoot(_) => Verdict::Ok.on("root", "none here; run this in a project to check it"),
                Error::Settings { .. } => {
                    Verdict::Problem.on("settings", format!("{error}\nMend that line."))
                }
                _ => Verdict::Problem.on("root", error),
            });
            None
        }
        Err(failure) => return Err(failure),
    };
    if let Some(workspace) = &workspace {
        checks.push(Verdict::Ok.on("root", Printable::path(workspace.root())));
        let notices = workspace.monitor().take_notices().into_iter();
        checks.extend(notices.map(|it| Verdict::Warning.on("settings", format!("{it}\nMend that line."))));
        checks.extend([store(workspace), watcher(workspace)]);
    }
    let root = workspace.as_ref().map(Workspace::root);
    checks.push(disk(&home));
    checks.extend(leftovers(&home));
    checks.push(git(root));
    checks.extend(hosts(root));
    checks.extend(hook_failures(&home));
    print(&checks, context)?;
    Ok(ExitCode::from(u8::from(checks.iter().any(|check| check.verdict == Verdict::Problem))))
}

fn store(workspace: &Workspace) -> Check {
    let store = match workspace.store() {
        Ok(Some(store)) => store,
        Ok(None) => return Verdict::Ok.on("store", "none yet; the first checkpoint makes it"),
        Err(error) => return Verdict::Problem.on("store", error),
    };
    let sessions = store.roots.iter().flat_map(|root| &root.sessions);
    let count = plural(sessions.map(|session| session.checkpoints).sum::<u64>(), "checkpoint");
    let text = format!("{count}, {}, in {}", HumanBytes(store.size), Printable::path(&store.dir));
    match store.problem {
        Some(problem) if problem.contains('\n') => Verdict::Problem.on("store", problem),
        Some(problem) => Verdict::Problem.on("store", format!("{problem}\nRun `turnback verify`.")),
        None if store.size > workspace.settings().max_store_size => Verdict::Warning
            .on("store", format!("{text}\nThat is over max_store_size. Run `turnback gc`, or raise it.")),
        None => Verdict::Ok.on("store", text),
    }
}

fn watcher(workspace: &Workspace) -> Check {
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    let limit =
        limit.map(|limit| format!(" (the limit is {} directories)", limit.trim())).unwrap_or_default();
    let text = match (workspace.settings().watch, workspace.watcher_status()) {
        (Watch::Off, _) => "off, so snapshots sweep the whole tree".into(),
        (_, None) => format!("not running; a snapshot starts one where it helps{limit}"),
        (_, Some(WatcherStatus { problem: Some(problem), .. })) => {
            let remedy = "Snapshots sweep meanwhile. Mend that, then run `turnback watch stop`.";
            return Verdict::Warning.on("watcher", format!("{problem}{limit}\n{remedy}"));
        }
        (_, Some(WatcherStatus { pid, directories, .. })) => {
            format!("process {pid} is watching {directories} directories{limit}")
        }
    };
    Verdict::Ok.on("watcher", text)
}

fn disk(home: &Home) -> Check {
    let dir = home.data_dir().ancestors().find(|dir| dir.exists()).unwrap_or(home.data_dir());
    let space = rustix::fs::access(dir.join("."), Access::WRITE_OK).and_then(|()| rustix::fs::statvfs(dir));
    let place = Printable::path(dir);
    match space.map(|space| space.f_bavail.saturating_mul(space.f_frsize)) {
        Err(error) => Verdict::Problem
            .on("disk", format!("cannot write in {place}: {error}\nMend that, or set TURNBACK_HOME.")),
        Ok(free) if free < LOW_SPACE => Verdict::Warning.on(
            "disk",
            format!("{} free in {place}\nFree some space; `turnback gc` may help.", HumanBytes(free)),
        ),
        Ok(free) => Verdict::Ok.on("disk", format!("{} free in {place}", HumanBytes(free))),
    }
}

fn leftovers(home: &Home) -> Option<Check> {
    let mut stores = home.stores().ok()?;
    stores.retain(|store| store.is_orphaned());
    let (count, size) = (plural(stores.len(), "store"), stores.iter().map(|store| store.size).sum());
    let remedy = "`turnback stores` lists them, and `turnback forget --store ID` deletes one.";
    let text = format!("{count} set aside or without a project, {}\n{remedy}", HumanBytes(size));
    (!stores.is_empty()).then(|| Verdict::Warning.on("stores", text))
}

fn git(root: Option<&Path>) -> Check {
    let ask =
        |args: &[&str]| Command::new("git").args(args).current_dir(root.unwrap_or("/".as_ref())).output();
    let first_line = |bytes: &[u8]| String::from_utf8_lossy(bytes).lines().next().unwrap_or("").to_owned();
    let is_repository = root.is_some_and(|root| root.join(".git").exists());
    let lost = "HEAD and staged changes are not checkpointed";
    let Ok(version) = ask(&["--version"]) else {
        return match is_repository {
            true => {
                Verdict::Warning.on("git", format!("not found, so {lost}\nInstall git, or add it to PATH."))
            }
            false => Verdict::Ok.on("git", "not found, and not needed here"),
        };
    };
    match is_repository.then(|| ask(&["rev-parse", "--git-dir"])) {
        Some(Ok(answer)) if !answer.status.success() => {
            let why = first_line(&answer.stderr);
            Verdict::Warning.on("git", format!("{why}\n{lost} until `git status` works here."))
        }
        _ => Verdict::Ok.on("git", first_line(&version.stdout)),
    }
}

/// Side by side, since each host takes a second to say its version.
fn hosts(root: Option<&Path>) -> Vec<Check> {
    let mut checks: Vec<_> = thread::scope(|threads| {
        let asked: Vec<_> =
            Host::value_variants().iter().map(|each| threads.spawn(move || host(*each, root))).collect();
        asked.into_iter().filter_map(|thread| thread.join().ok()).flatten().collect()
    });
    if checks.is_empty() {
        checks.push(Verdict::Warning.on("agents", "none is set up\nRun `turnback install HOST`."));
    }
    checks
}

fn host(host: Host, root: Option<&Path>) -> Vec<Check> {
    let (name, title, is_on_path) = (host.name(), host.title(), which::which(host.name()).is_ok());
    let scopes = [Some((None, "")), root.map(|root| (Some(root.to_owned()), " --project"))];
    let mut checks = Vec::new();
    for (project, flag) in scopes.into_iter().flatten() {
        let Ok(setup) = Setup::new(host, project) else { continue };
        let (install, place) = (format!("`turnback install {name}{flag}`"), Printable::path(setup.path()));
        checks.extend(match setup.is_current() {
            Ok(None) => None,
            Err(error) => Some(Verdict::Problem.on(name, error)),
            Ok(Some(false)) => Some(Verdict::Problem.on(
                name,
                format!("{place} is out of date, or calls another turnback\nRun {install} again."),
            )),
            Ok(Some(true)) => {
                let version = version::of(host).unwrap_or_else(|| "(version unknown)".into());
                let text = format!("{title} {version}, set up in {place}");
                Some(match version::objection(host, &version) {
                    Some(remedy) => Verdict::Problem.on(name, format!("{text}\n{remedy}")),
                    None => Verdict::Ok.on(name, text),
                })
            }
        });
    }
    if checks.is_empty() && is_on_path {
        let text = format!("{title} takes no checkpoints\nRun `turnback install {name}`.");
        checks.push(Verdict::Warning.on(name, text));
    }
    checks
}

/// One check for each kind of failure, the latest first.
fn hook_failures(home: &Home) -> Vec<Check> {
    let mut recent = failures::recent(home);
    recent.retain(|failure| jiff::Timestamp::now().as_millisecond() - failure.time < RECENT_MS);
    let mut checks = Vec::new();
    while let Some(latest) = recent.pop() {
        let alike = recent.extract_if(.., |it| (&it.host, &it.message) == (&latest.host, &latest.message));
        let (count, time) = (plural(alike.count() + 1, "failure"), local_time(latest.time));
        let text = format!("{count} in {}, last at {time}: {}", latest.host, latest.message);
        checks.push(Verdict::Warning.on("hooks", text));
    }
    if checks.is_empty() {
        checks.push(Verdict::Ok.on("hooks", "no failure in the last 7 days"));
    }
    checks
}

fn print(checks: &[Check], context: &mut Context) -> Result<()> {
    let (out, mut rows) = (&mut context.out, Vec::new());
    for Check { subject, verdict, text } in checks {
        let (status, style) = match verdict {
            Verdict::Ok => ("ok", GREEN),
            Verdict::Warning => ("warning", YELLOW),
            Verdict::Problem => ("problem", BOLD_RED),
        };
        if context.json {
            let (message, remedy) = text.split_once('\n').map_or((&**text, None), |(a, b)| (a, Some(b)));
            rows.push(json!({ "check": subject, "status": status, "message": message, "remedy": remedy }));
            continue;
        }
        let lines: Vec<_> = text.lines().map(|line| Printable(line.as_bytes()).to_string()).collect();
        let text = lines.join(&format!("\n{:19}", ""));
        writeln!(out, "{:<7}  {subject:<8}  {text}", out.paint(style, status))?;
    }
    Ok(if context.json { out.json(&json!({ "checks": rows })) } else { Ok(()) }?)
}
