//! A fault at every I/O step of a snapshot, a restore and a roll-back.
//!
//! `error` fails one step, `errors` every step from there on, `interrupt` is Ctrl-C, and `power`
//! is a kill that also drops half of what the databases have not synced.

use std::path::Path;

use serde_json::Value;

use super::edits::for_each_seed;
use super::model::exported;
use super::stage::{Stage, State};
use super::{assert_says, committed, paths, text, turn};
use crate::support::{Copy, Ran, Sandbox};

const OLD: &str = "mkdir gone sealed; echo old | tee changed gone/f mode retyped sealed/f; ln -s mode link; chmod 555 sealed";
const NEW: &str = "rm -r gone retyped; mkdir retyped; echo new | tee added changed retyped/f sealed/f
                   ln -sf added link; chmod 755 mode";

/// An undo that is about to be made, with the states before and after it.
struct Undo {
    stage: Stage,
    before: State,
    after: State,
}

impl Undo {
    fn of_every_kind_of_change() -> Self {
        let sandbox = Sandbox::new();
        sandbox.sh(OLD);
        Self::of(sandbox, NEW)
    }

    fn of_staged_changes() -> Self {
        let sandbox = committed("echo first > a");
        sandbox.sh("echo old > a; git add a");
        Self::of(sandbox, "echo new > a; git add a; git prune; rm -rf .git/hooks")
    }

    fn of(sandbox: Sandbox, script: &str) -> Self {
        let stage = Stage::new(sandbox, &["undo"]);
        let after = stage.state();
        turn(&stage.sandbox, "agent", script);
        stage.save();
        Self { before: stage.state(), after, stage }
    }

    fn sweep(&self, kind: &str) {
        let mut outcomes = Vec::new();
        self.stage.sweep(kind, |ran| outcomes.push(self.check(kind, ran)));
        assert!(outcomes.contains(&true) && outcomes.contains(&false));
    }

    /// All or nothing, and the history agrees. Returns whether the undo stands.
    fn check(&self, kind: &str, ran: Ran) -> bool {
        let (at_once, output) =
            (self.stage.state(), serde_json::from_str::<Value>(&ran.stdout).unwrap_or_default());
        let (notices, kinds) = self.stage.next_command();
        let (state, stands) = (self.stage.state(), kinds[0] == "restored");
        let error = &output["error"];
        match ran.code {
            Some(0) => assert!(stands),
            Some(_) if error["kind"] == "rollback_failed" => {
                assert_eq!(kind, "errors");
                let message = text(&error["message"]);
                assert_eq!(message.matches("Input/output error").count(), 2);
                let safety = message.split_once("Checkpoint ").unwrap().1.split(' ').next().unwrap();
                assert_eq!(exported(&self.stage.sandbox, safety), self.before.0);
            }
            Some(_) => assert_eq!((&at_once, stands), (&self.before, false)),
            None if at_once != state => assert_says(&notices, if stands { "stands" } else { "rolled back" }),
            None => {}
        }
        // A file that could not be read is reported, and left alone.
        let unread = output.get("skipped").map(paths).unwrap_or_default();
        let expected = if stands { &self.after } else { &self.before };
        assert_eq!(leaving_out(&state.0, &unread), leaving_out(&expected.0, &unread));
        assert_eq!(state.1, expected.1);
        assert_eq!(self.stage.sandbox.sh("find ~ -name 'restore-*'"), "");
        if unread.is_empty() {
            self.stage.sandbox.ok(&[if stands { "redo" } else { "undo" }]);
            assert_eq!(self.stage.state(), *if stands { &self.before } else { &self.after });
        }
        stands
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        self.stage.sandbox.sh("chmod -R u+w ..");
    }
}

fn leaving_out(copy: &Copy, paths: &[String]) -> Copy {
    let is_apart = |path: &Path| {
        paths.iter().all(|other| !path.starts_with(other) && !Path::new(other).starts_with(path))
    };
    Copy(copy.0.clone().into_iter().filter(|(path, _)| is_apart(path)).collect())
}

#[test]
fn an_error_at_any_step_of_a_restore() {
    Undo::of_every_kind_of_change().sweep("error");
}

#[test]
fn errors_from_any_step_of_a_restore_on() {
    Undo::of_every_kind_of_change().sweep("errors");
}

#[test]
fn ctrl_c_at_any_step_of_a_restore() {
    Undo::of_every_kind_of_change().sweep("interrupt");
}

#[test]
fn a_kill_at_any_step_of_a_restore() {
    Undo::of_every_kind_of_change().sweep("kill");
}

#[test]
fn a_power_loss_at_any_step_of_a_restore() {
    Undo::of_every_kind_of_change().sweep("power");
}

#[test]
fn an_error_at_any_step_of_restaging() {
    Undo::of_staged_changes().sweep("error");
}

#[test]
fn a_kill_at_any_step_of_restaging() {
    Undo::of_staged_changes().sweep("kill");
}

#[test]
fn a_kill_or_an_error_at_any_step_of_a_roll_back() {
    let mut undo = Undo::of_every_kind_of_change();
    undo.stage.kill_once(|| undo.stage.sandbox.sh("stat -c %a mode") != "755\n");
    undo.stage.save();
    undo.stage.args = vec!["log".into()];
    for kind in ["kill", "error"] {
        undo.stage.sweep(kind, |_| {
            let (notices, _) = undo.stage.next_command();
            assert!(!notices.contains("changed since"), "{notices}");
            assert_eq!(undo.stage.state(), undo.before);
        });
    }
}

/// An id that was printed is durable, every checkpoint is whole, and nothing leaks.
fn sweep_snapshot(stage: &Stage, kind: &str, earlier: Option<&(String, Copy)>) {
    let (sandbox, copy) = (&stage.sandbox, stage.sandbox.copy());
    let files = || sandbox.sh("cd; find . -type f ! -name main.redb | sed 's/[0-9a-f]\\{16,\\}//' | sort");
    stage.reset();
    let (tree, expected_files) = (sandbox.json(&["snapshot"])["tree"].take(), files());
    stage.sweep(kind, |ran| {
        if ran.code == Some(0) {
            let printed = ran.json();
            let unread = paths(&printed["skipped"]);
            assert_eq!(
                leaving_out(&exported(sandbox, &text(&printed["id"])), &unread),
                leaving_out(&copy, &unread)
            );
        }
        let next = sandbox.json(&["snapshot"]);
        assert_eq!((&next["tree"], files()), (&tree, expected_files.clone()));
        assert!(exported(sandbox, &text(&next["id"])) == copy);
        earlier.into_iter().for_each(|(id, copy)| assert_eq!(exported(sandbox, id), *copy));
    });
}

#[test]
fn a_fault_at_any_step_of_a_later_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("{OLD}; chmod 755 sealed"));
    let earlier = (sandbox.snapshot(), sandbox.copy());
    sandbox.sh(NEW);
    let stage = Stage::new(sandbox, &["snapshot"]);
    ["error", "kill", "power"].into_iter().for_each(|kind| sweep_snapshot(&stage, kind, Some(&earlier)));
}

#[test]
fn a_fault_at_any_step_of_a_first_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.write("d/a", "a");
    let stage = Stage::new(sandbox, &["snapshot"]);
    ["error", "power"].into_iter().for_each(|kind| sweep_snapshot(&stage, kind, None));
}

/// Nearly all of these steps write one more page. Sixteen seeds in a row try each.
#[test]
fn a_fault_while_a_snapshot_writes_a_segment() {
    let (sandbox, mut enough_for_a_segment) = (Sandbox::new(), vec![0; 2200 << 10]);
    fastrand::Rng::with_seed(1).fill(&mut enough_for_a_segment);
    sandbox.write("d/large", enough_for_a_segment);
    let mut stage = Stage::new(sandbox, &["snapshot"]);
    for_each_seed(1, |seed| {
        stage.steps = (seed as usize % 16..).step_by(16);
        ["error", "power"].into_iter().for_each(|kind| sweep_snapshot(&stage, kind, None));
    });
}

#[test]
fn a_killed_first_snapshot_keeps_its_progress() {
    let sandbox = Sandbox::new();
    (0..1000).for_each(|number| sandbox.write(format!("{}/{number}", number % 10), number.to_string()));
    // A stamp vouches for a file only once the clock has moved on.
    std::thread::sleep(std::time::Duration::from_millis(50));
    let run = |fault: &str, hurry: Option<(&str, &str)>| {
        Ran::of(sandbox.turnback(&["snapshot"]).env("TURNBACK_FAULT", fault).envs(hurry))
    };
    // Each file read is a step, so this is late in the scan.
    assert_eq!(run("kill:900", Some(("TURNBACK_FAULT_HURRY", "1"))).code, None);
    let second = run("count:0", None);
    let steps = second.stderr.matches("counted step").count();
    assert!(second.code == Some(0) && steps < 900, "{steps} steps");
    assert_eq!(exported(&sandbox, &sandbox.snapshot()), sandbox.copy());
}
