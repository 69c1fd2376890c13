//! Restore, undo, redo and diff, and the steps that their tests share.

mod edits;
mod file_systems;
mod git_state;
mod head;
mod injected;
mod interrupted;
mod known_faults;
mod model;
mod nested;
mod obstacles;
mod patches;
mod stage;
mod turns;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Sandbox, TURNBACK};

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string")).to_owned()
}

/// The strings in an array, or the `path` of each object in it.
fn paths(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| text(item.get("path").unwrap_or(item))).collect()
}

#[track_caller]
fn assert_says(output: &str, words: &str) {
    assert!(output.contains(words), "{words:?} is not in:\n{output}");
}

/// Begins a turn, and returns its id.
fn begin(sandbox: &Sandbox, session: &str, prompt: &str) -> String {
    text(&sandbox.json(&["snapshot", "--session", session, "-m", prompt])["id"])
}

fn end(sandbox: &Sandbox, session: &str) -> String {
    text(&sandbox.json(&["snapshot", "--session", session, "--end"])["id"])
}

/// Runs a script as one turn, whose prompt it is too.
fn turn(sandbox: &Sandbox, session: &str, script: &str) -> String {
    let id = begin(sandbox, session, script);
    sandbox.sh(script);
    end(sandbox, session);
    id
}

/// A repository with what `script` makes as its first commit.
fn committed(script: &str) -> Sandbox {
    let sandbox = Sandbox::with_git();
    sandbox.sh(&format!("{script}\ngit add -A; git commit -qm first"));
    sandbox
}

/// All that the index holds, with flags, and what git makes of it.
fn index(sandbox: &Sandbox) -> String {
    sandbox.sh("git ls-files --stage -v; git --no-optional-locks status --porcelain=v2")
}

/// A user to whom permissions apply: the present one, or `nobody` in place of root.
struct User<'a> {
    sandbox: &'a Sandbox,
    program: PathBuf,
}

const NOBODY: u32 = 65534;

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl<'a> User<'a> {
    /// Hands the sandbox over to that user.
    fn of(sandbox: &'a Sandbox) -> Self {
        // The build directory may be out of its reach.
        let program = sandbox.dir.join("turnback");
        if is_root() {
            sandbox.sh(&format!("chown -R {NOBODY}:{NOBODY} .."));
        }
        let script = r#"ln "$0" "$1" 2>/dev/null || cp "$0" "$1""#;
        Ran::of(sandbox.command("sh").args(["-c", script, TURNBACK]).arg(&program)).ok();
        Self { sandbox, program }
    }

    fn run(&self, mut command: Command, args: &[&str]) -> Ran {
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        Ran::of(command.args(args))
    }

    fn sh(&self, script: &str) -> String {
        self.run(self.sandbox.command("sh"), &["-ec", script]).ok()
    }

    fn turnback(&self, args: &[&str]) -> Ran {
        self.run(self.sandbox.command(&self.program), &[&["--json"], args].concat())
    }

    fn snapshot(&self) -> String {
        text(&self.turnback(&["snapshot"]).json()["id"])
    }
}

impl Drop for User<'_> {
    /// Read-only directories would keep the sandbox from being deleted.
    fn drop(&mut self) {
        Ran::of(self.sandbox.command("chmod").args(["-R", "u+rwX", "."]));
    }
}
