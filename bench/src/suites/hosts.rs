//! What an agent waits for beyond the bare `snapshot`: a hook, and the extension in the real Pi.

use std::env;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{self, Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::arena::Arena;
use crate::results::{Unit, milliseconds};
use crate::sandbox::{Sandbox, Timed};
use crate::tools::{TURNBACK, Tool, Turnback};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const PROMPTS_IN_LIST: u32 = 15;

pub fn overhead(arena: &mut Arena) -> Result<()> {
    // With the watcher, a snapshot varies by less than the difference that is looked for.
    let watcher = arena.turnback_in("hosts")?.start_watcher()?;
    watcher.turnback.catch_up()?;
    hook(arena, &watcher.turnback)?;
    extension(arena, &watcher.turnback)
}

fn hook(arena: &mut Arena, turnback: &Turnback) -> Result<()> {
    let input = arena.project.sandbox.scratch.join("hook.json");
    let report = json!({ "hook_event_name": "UserPromptSubmit", "session_id": "bench", "prompt": "Go on." });
    fs::write(&input, report.to_string())?;
    arena.project.sandbox.flush()?;
    for _ in 0..arena.options.watched_rounds {
        let bare = bare_snapshot(arena, turnback)?;
        arena.project.prompt()?;
        let mut command = turnback.command(&["hook", "claude", &format!("--pid={}", process::id())]);
        let run = command.stdin(File::open(&input)?).run()?;
        // A hook exits with 0 even if it fails.
        ensure!(run.output == "{}", "the hook failed: {}", run.output);
        compare(arena, "hook", milliseconds(run.time), bare);
    }
    Ok(())
}

fn extension(arena: &mut Arena, turnback: &Turnback) -> Result<()> {
    let mut pi = Pi::start(&arena.project.sandbox, turnback)?;
    arena.project.sandbox.flush()?;
    for round in 1..=arena.options.watched_rounds {
        let without = prompt(arena, &mut pi, "without")?;
        // No extension took that turn's changes in, and they are not the next snapshot's to pay for.
        turnback.catch_up()?;
        let bare = bare_snapshot(arena, turnback)?;
        let with = prompt(arena, &mut pi, "with")?;
        compare(arena, "Pi extension", with - without, bare);
        // Every row of the list is new, so nothing that an earlier one cached can help.
        if round % PROMPTS_IN_LIST == 0 {
            arena.record("Pi rewind list", TURNBACK, Unit::Milliseconds, pi.time("rewind")?);
        }
    }
    Ok(())
}

fn bare_snapshot(arena: &mut Arena, turnback: &Turnback) -> Result<f64> {
    arena.project.prompt()?;
    Ok(milliseconds(turnback.snapshot()?.run.time))
}

/// Edits ten files, then sends a prompt whose turn edits them again.
fn prompt(arena: &mut Arena, pi: &mut Pi, which: &str) -> Result<f64> {
    let edit = arena.project.prompt()?;
    let paths = edit
        .paths()
        .map(|path| Ok(format!("'{}'", path.strip_prefix(&arena.project.sandbox.root)?.display())));
    pi.time(&format!("{which} run echo // turn | tee -a {}", paths.collect::<Result<Vec<_>>>()?.join(" ")))
}

fn compare(arena: &mut Arena, what: &str, time: f64, bare: f64) {
    arena.record(what, TURNBACK, Unit::Milliseconds, time);
    arena.record(what, "snapshot", Unit::Milliseconds, bare);
    arena.record(&format!("{what}, beyond snapshot"), TURNBACK, Unit::Milliseconds, time - bare);
}

/// `bench/pi.ts`, which is stopped on drop.
struct Pi {
    driver: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Pi {
    fn start(sandbox: &Sandbox, turnback: &Turnback) -> Result<Self> {
        let repository = Path::new(REPOSITORY);
        Command::new(repository.join("tests/setup")).run()?;
        let tools = repository.join("node_modules/.bin");
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([tools.clone()].into_iter().chain(env::split_paths(&inherited)))?;

        let mut install = turnback.command(&["install", "pi"]);
        install.env("PATH", path).env("PI_OFFLINE", "1").run()?;
        let mut driver = sandbox
            .command(tools.join("node"))
            .arg(repository.join("bench/pi.ts"))
            .envs(install.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run bench/pi.ts")?;
        let answers = BufReader::new(driver.stdout.take().context("no pipe from bench/pi.ts")?).lines();
        Ok(Self { driver, answers })
    }

    /// In milliseconds.
    fn time(&mut self, request: &str) -> Result<f64> {
        writeln!(self.driver.stdin.as_ref().context("no pipe to bench/pi.ts")?, "{request}")?;
        Ok(self.answers.next().context("bench/pi.ts failed")??.parse()?)
    }
}

impl Drop for Pi {
    fn drop(&mut self) {
        // Waiting closes the driver's input, which ends it.
        let _ = self.driver.wait();
    }
}
