//! `turnback run` stands between a user and a command, and must not be felt there.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Ran, Sandbox, TURNBACK, Terminal};

#[test]
fn a_command_is_one_turn_and_keeps_its_streams_and_exit_code() {
    let sandbox = Sandbox::with_git();
    sandbox.write("sub/input", "typed\n");
    let script = "tee copy; echo \"[$1]\" >&2; exit 42";
    let mut command = sandbox.turnback(&["-C", "sub", "run", "--", "sh", "-c", script, "", "--json"]);
    let ran = Ran::of(command.stdin(std::fs::File::open(sandbox.root.join("sub/input")).unwrap()));
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (Some(42), "typed\n", "[--json]\n"));
    let log = sandbox.json(&["log"]);
    assert_eq!(
        (&log[0]["kind"], &log[1]["message"]),
        (&json!("end"), &json!(format!("sh -c '{script}' '' --json")))
    );
    assert_eq!(sandbox.json(&["undo"])["changes"], json!([{ "path": "sub/copy", "status": "deleted" }]));
}

#[test]
fn a_command_that_cannot_start_or_is_killed_exits_as_in_a_shell() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "");
    let cases: [(&[&str], i32); 3] =
        [(&["no-such-program"], 127), (&["./text"], 126), (&["sh", "-c", "kill -9 $$"], 137)];
    for (words, code) in cases {
        assert_eq!(Ran::of(sandbox.turnback(&["run"]).args(words)).code, Some(code));
        assert_eq!(sandbox.json(&["log"])[0]["kind"], "end");
    }
}

#[test]
fn a_command_is_not_run_without_its_checkpoint() {
    let sandbox = Sandbox::new();
    sandbox.write(".turnback.toml", "max_file_size = [");
    sandbox.fails(&["run", "touch", "ran"], 1, "settings");
    assert!(!sandbox.root.join("ran").exists());
}

#[test]
fn each_signal_reaches_the_command_once_and_the_turn_still_ends() {
    let sandbox = Sandbox::new();
    let script = "trap 'echo int >> got; echo interrupted' INT; trap 'echo term >> got; exit 9' TERM
                  echo ready; while :; do sleep 0.02 & wait $!; done";
    let mut terminal = Terminal::start(&mut sandbox.turnback(&["run", "sh", "-c", script]), 80, 24);
    terminal.see("ready").press("\x03").see("interrupted").signal(Signal::TERM);
    assert_eq!(terminal.wait().code(), Some(9));
    let end = sandbox.json(&["log"])[0]["id"].take();
    assert_eq!(sandbox.ok(&["cat", end.as_str().unwrap(), "got"]), "int\nterm\n");
}

#[test]
fn a_command_inherits_ignored_signals_and_limits() {
    let sandbox = Sandbox::new();
    let script = "trap '' HUP; ulimit -Sn 500; \"$0\" run sh -c 'kill -HUP $PPID $$; ulimit -Sn'";
    assert_eq!(Ran::of(sandbox.command("sh").args(["-c", script, TURNBACK])).ok(), "500\n");
}

#[test]
fn a_closed_window_ends_the_command_and_its_turn() {
    let sandbox = Sandbox::new();
    let script = "echo ready; exec sleep 120";
    let mut terminal = Terminal::start(&mut sandbox.turnback(&["run", "sh", "-c", script]), 80, 24);
    terminal.see("ready").hang_up();
    assert_eq!(terminal.wait().code(), Some(129));
    assert_eq!(sandbox.json(&["log"])[0]["kind"], "end");
}
