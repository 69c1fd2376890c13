//! What the user does during a restore, or between a kill and the next command, is kept.

use std::fs::{self, File};
use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use serde_json::Value;

use super::stage::Stage;
use super::{assert_says, committed, text};
use crate::support::{Ran, Sandbox};

/// A restore of what is there now, after `script` has changed it.
fn restore_after(sandbox: Sandbox, script: &str) -> Stage {
    let id = sandbox.snapshot();
    sandbox.sh(script);
    Stage::new(sandbox, &["restore", &id])
}

/// A restore that was killed with every file and the index in place, just short of its commit.
fn killed_late() -> Stage {
    let stage = restore_after(
        committed("mkdir gone; echo old | tee a b gone/f gone/g"),
        "rm -r gone; echo new | tee a b added; git add a b",
    );
    stage.kill_once(|| stage.sandbox.git(&["diff", "--cached", "--name-only"]).is_empty());
    assert_eq!(stage.sandbox.sh("cat a b; ls .git/index.lock"), "old\nold\n.git/index.lock\n");
    stage
}

const LISTING: &str = "find . -name .git -prune -o -type f -print | sort | xargs grep ''
                       find .git -name 'turnback-*' -o -name index.lock; git diff --cached --name-only";

#[test]
fn what_is_done_after_a_kill_survives_the_roll_back() {
    let stage = killed_late();
    let sandbox = &stage.sandbox;
    stage.save();
    let after = |script: &str| {
        stage.reset();
        sandbox.sh(script);
        let ran = Ran::of(&mut sandbox.turnback(&["snapshot"]));
        (sandbox.sh(LISTING).replace('\n', " "), ran.stderr)
    };

    let (listing, notice) = after("echo mine | tee a gone/f fresh");
    assert_eq!(listing, "./a:mine ./added:new ./b:new ./fresh:mine ./gone/f:mine a b ");
    assert_says(&notice, "an earlier restore was interrupted, and has been rolled back");
    assert_says(&notice, "changed since:\n  a\n  gone\n");

    let (listing, _) = after("rm .git/index.lock; echo mine > a; git add a");
    assert_eq!(listing, "./a:mine ./added:new ./b:new a b ");
    assert_eq!(sandbox.git(&["show", ":a", ":b"]), "mine\nnew\n");

    // The store stands in for what was renamed aside. A file that is just gone may be the user's doing.
    let (listing, notice) = after("git clean -qfd");
    assert_eq!(listing, "./a:new ./b:new a b ");
    assert_says(&notice, "changed since:\n  added\n");

    let (listing, notice) = after("rm .git/index.lock; git commit -q --allow-empty -m since");
    assert_eq!(listing, "./a:old ./b:old ./gone/f:old ./gone/g:old ");
    assert_says(&notice, "HEAD has moved since, so it was not rolled back");
}

#[test]
fn a_project_that_was_moved_after_a_kill_is_rolled_back_where_it_is() {
    let mut stage = killed_late();
    stage.sandbox.sh("mv ../project ../moved");
    stage.sandbox.root.set_file_name("moved");
    assert_says(&stage.next_command().0, "rolled back to");
    assert_eq!(stage.sandbox.sh(LISTING), "./a:new\n./added:new\n./b:new\na\nb\n");
}

#[test]
fn checkpoints_can_be_read_while_a_roll_back_cannot_finish() {
    let stage = killed_late();
    let sandbox = &stage.sandbox;
    sandbox.sh("echo theirs > .git/index.lock");
    assert_says(&text(&sandbox.fails(&["snapshot"], 1, "rollback_failed")["message"]), "index.lock");
    let safety = text(&sandbox.json(&["log"])[0]["id"]);
    assert_eq!(sandbox.ok(&["cat", &safety, "added"]), "new\n");
    sandbox.sh("rm .git/index.lock");
    sandbox.snapshot();
    assert_eq!(sandbox.sh(LISTING), "./a:new\n./added:new\n./b:new\na\nb\n");
}

/// Stops the command at a step, and lets it go on after `act`. `None` if it has no such step.
fn paused(stage: &Stage, step: usize, act: impl FnOnce()) -> Option<(Value, String)> {
    let child = stage.command("pause", step).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid = Pid::from_child(&child);
    let events = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let has_stopped = waitid(WaitId::Pid(pid), events).unwrap().unwrap().stopped();
    if has_stopped {
        act();
        kill_process(pid, Signal::CONT).unwrap();
    }
    let output = child.wait_with_output().unwrap();
    has_stopped
        .then(|| (serde_json::from_slice(&output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap()))
}

#[test]
fn a_write_at_any_step_of_a_restore_is_never_lost() {
    let sandbox = Sandbox::new();
    sandbox.write("changed", "old\n");
    let stage = restore_after(sandbox, "mkdir added; echo new | tee changed added/f");
    let sandbox = &stage.sandbox;
    for path in ["changed", "added/mine"] {
        let mut refusals = 0;
        for step in 0.. {
            stage.reset();
            let Some((output, _)) = paused(&stage, step, || sandbox.write(path, "mine\n")) else { break };
            println!("{path} at step {step}: {output}");
            refusals += usize::from(output["error"]["kind"] == "conflict");
            if fs::read(sandbox.root.join(path)).ok().as_deref() != Some(b"mine\n") {
                assert_eq!(sandbox.ok(&["cat", &text(&output["safety"]), path]), "mine\n");
            }
            assert!(sandbox.copy().0.keys().all(|name| !name.to_string_lossy().contains("turnback")));
        }
        assert_ne!(refusals, 0);
    }
}

#[test]
fn a_write_to_an_open_file_that_was_just_replaced_is_kept_beside_it() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "old\n");
    let stage = restore_after(sandbox, "echo new > a");
    let sandbox = &stage.sandbox;
    let is_replaced = || fs::read(sandbox.root.join("a")).is_ok_and(|bytes| bytes == b"old\n");
    // The number of a step varies a little between runs, so each run looks for itself.
    let write_if_replaced = |step| {
        stage.reset();
        let (mut open, mut wrote) =
            (File::options().append(true).open(sandbox.root.join("a")).unwrap(), false);
        let (_, notice) =
            paused(&stage, step, || wrote = is_replaced() && open.write_all(b"mine\n").is_ok()).unwrap();
        wrote.then_some(notice)
    };
    let notice = (stage.kill_once(is_replaced)..).find_map(write_if_replaced).unwrap();
    assert_says(&notice, "a was written to while it was replaced");
    assert_eq!(sandbox.sh("cat a a.turnback-*.kept"), "old\nnew\nmine\n");
}
