//! What scripts rely on: the fields, exit codes and streams of the everyday commands.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Copy, Ran, Sandbox, TURNBACK, Terminal};

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[field]).collect()
}

#[test]
fn a_snapshot_reports_its_id_tree_scan_and_what_it_skipped() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo 1 > a; echo ignored > .gitignore; touch ignored; mkfifo pipe");
    let (first, second) = (sandbox.json(&["snapshot"]), sandbox.json(&["snapshot", "--end"]));
    assert_ne!(first["id"], second["id"]);
    assert_eq!(first["tree"], second["tree"]);
    assert_eq!(first["scan"], "sweep");
    assert_eq!(first["skipped"], json!([{ "path": "pipe", "reason": "special" }]));
    sandbox.write("a", "2\n");
    assert_ne!(sandbox.json(&["snapshot"])["tree"], first["tree"]);
    let said = sandbox.ok(&["snapshot"]);
    assert!(said.starts_with("Checkpoint ") && said.contains("Not covered:\n  pipe ("), "{said}");
}

#[test]
fn a_message_is_any_text_from_an_argument_or_standard_input() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json(&["snapshot", "-m", "--end it"])["message"], "--end it");
    let piped = |bytes: &[u8]| {
        let mut command = sandbox.turnback(&["snapshot", "--json", "-m", "-"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(bytes).unwrap();
        serde_json::from_slice::<Value>(&child.wait_with_output().unwrap().stdout).unwrap()["message"].take()
    };
    assert_eq!(piped(b"two\nlines \0 \xff"), "two\nlines \0 \u{fffd}");
    assert_eq!(piped("語".repeat(1 << 20).as_bytes()), "語".repeat((64 << 10) / 3));
}

#[test]
fn the_log_has_a_row_a_turn_and_its_json_an_entry_a_checkpoint() {
    let sandbox = Sandbox::with_git();
    assert_eq!(sandbox.json(&["log"]), json!([]));
    sandbox.sh("echo 1 > a; git add a; git commit -qm one");
    let begin = sandbox.json(&["snapshot", "--session", "pi", "-m", "first\nprompt"])["id"].take();
    sandbox.sh("echo 2 > a; echo 3 > b");
    Ran::of(sandbox.turnback(&["snapshot", "--end"]).env("TURNBACK_SESSION", "pi")).ok();
    let row = sandbox.ok(&["log"]);
    assert!(
        row.starts_with(&begin.as_str().unwrap()[..10]) && row.ends_with("pi  2 files +2 -1  first prompt\n"),
        "{row}"
    );
    sandbox.ok(&["undo"]);
    let open = sandbox.json(&["snapshot"])["id"].take();

    let log = sandbox.json(&["log"]);
    assert_eq!(column(&log, "kind"), ["begin", "restored", "safety", "end", "begin"]);
    assert_eq!(column(&log, "session"), ["default", "pi", "pi", "pi", "pi"]);
    assert_eq!(column(&log, "turn"), [&open, &Value::Null, &Value::Null, &begin, &begin]);
    assert_eq!((&log[4]["message"], &log[4]["undone"]), (&json!("first\nprompt"), &json!(true)));
    assert_eq!(log[4]["head"], sandbox.git(&["rev-parse", "HEAD"]).trim());
    let time: jiff::Timestamp = log[0]["time"].as_str().unwrap().parse().unwrap();
    assert!((0..600).contains(&(jiff::Timestamp::now().as_second() - time.as_second())));

    assert_eq!(column(&sandbox.json(&["log", "-n", "1"]), "id"), [&open]);
    assert_eq!(column(&sandbox.json(&["log", "--session", "default"]), "id"), [&open]);
    assert_eq!(column(&sandbox.json(&["log", "--turns"]), "added"), [0, 1, 2]);
    assert_eq!(sandbox.ok(&["log", "-n", "0"]), "");
    assert_eq!(sandbox.ok(&["log", "--session", "nobody"]), "No checkpoints in session nobody.\n");
}

#[test]
fn status_covers_the_whole_root_from_anywhere_and_makes_no_root() {
    let sandbox = Sandbox::new();
    sandbox.fails(&["status"], 1, "missing_checkpoint");
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 1, "only git's settings are there");
    sandbox.sh("mkdir sub; echo 1 > a; echo 1 > sub/b");
    sandbox.snapshot();
    assert!(sandbox.ok(&["status"]).starts_with("No changes since "));
    sandbox.sh("rm a; echo 2 > sub/b; echo 1 > sub/c");
    let changes = json!([
        { "path": "a", "status": "deleted" },
        { "path": "sub/b", "status": "modified" },
        { "path": "sub/c", "status": "added" },
    ]);
    assert_eq!(sandbox.json(&["-C", "sub", "status"])["changes"], changes);
    assert_eq!(sandbox.json(&["-C", "..", "--root", "project", "status"])["changes"], changes);
    let error = sandbox.fails(&["status", "--session", "nobody"], 1, "missing_session");
    assert!(error["message"].as_str().unwrap().contains("nobody"));
    sandbox.fails(&["-C", "sub/b", "status"], 1, "io");
}

#[test]
fn ls_cat_and_export_give_back_names_and_bytes_exactly() {
    let sandbox = Sandbox::new();
    let large: Vec<u8> = std::iter::repeat_with({
        let mut random = fastrand::Rng::with_seed(1);
        move || random.u8(..)
    })
    .take(1 << 20)
    .collect();
    sandbox.write("sub/large", &large);
    sandbox.sh("mkdir empty; ln -s sub/large link; printf 'a\\r\\n\\033[1m' > 'two\nlines'; chmod 750 two*");
    let (id, then) = (sandbox.snapshot(), sandbox.copy());
    sandbox.sh("rm link two* sub/large");

    assert_eq!(sandbox.ok(&["ls", &id[..8].to_uppercase()]), "link\nsub/large\ntwo\\nlines\n");
    assert_eq!(sandbox.ok(&["-C", "sub", "ls", &id, "-z"]), "link\0sub/large\0two\nlines\0");
    assert_eq!(column(&sandbox.json(&["ls", &id]), "path"), ["link", "sub/large", "two\nlines"]);

    assert!(sandbox.turnback(&["-C", "sub", "cat", &id, "large"]).output().unwrap().stdout == large);
    assert_eq!(sandbox.ok(&["cat", &id, "two\nlines"]), "a\r\n\x1b[1m");
    assert_eq!(sandbox.json(&["cat", &id, "link"]), json!({ "path": "link", "content": "sub/large" }));
    assert_eq!(sandbox.fails(&["cat", &id, "sub"], 1, "missing_path")["paths"], json!(["sub"]));
    sandbox.fails(&["cat", &id, "../outside"], 2, "usage");

    sandbox.ok(&["export", &id, "../new/copy"]);
    assert_eq!(Copy::of(&sandbox.dir.join("new/copy")), then);
    sandbox.fails(&["export", &id, "../new"], 1, "io");
    sandbox.fails(&["export", "ffffffffffff", "../never"], 1, "missing_checkpoint");
    assert_eq!(sandbox.sh("ls .. ../new"), "..:\nhome\nnew\nproject\n\n../new:\ncopy\n");
}

#[test]
fn a_name_that_is_not_utf8_is_escaped_for_people_and_exact_for_scripts() {
    let (sandbox, name) = (Sandbox::new(), OsStr::from_bytes(b"caf\xe9"));
    let empty = sandbox.snapshot();
    sandbox.write(name, b"\xff");
    assert!(sandbox.ok(&["status"]).ends_with("added     caf\\xe9\n"));
    let entry = json!({ "path": "caf\u{fffd}", "path_bytes": b"caf\xe9", "status": "added" });
    assert_eq!(sandbox.json(&["status"])["changes"], json!([entry]));
    let id = sandbox.snapshot();
    assert_eq!(sandbox.turnback(&["ls", "-z", &id]).output().unwrap().stdout, b"caf\xe9\0");
    assert_eq!(
        Ran::of(sandbox.turnback(&["--json", "cat", &id]).arg(name)).json()["content_bytes"],
        json!([255])
    );
    let error = Ran::of(sandbox.turnback(&["--json", "cat", &empty]).arg(name)).error(1, "missing_path");
    assert_eq!(error["paths_bytes"], json!([b"caf\xe9"]));
}

#[test]
fn wrong_usage_exits_2_and_an_error_goes_to_the_stream_that_fits() {
    let sandbox = Sandbox::new();
    let wrong: [&[&str]; 6] =
        [&[], &["frob"], &["restore"], &["log", "-n", "x"], &["run"], &["undo", "a", "--to", "b"]];
    for args in wrong {
        let ran = Ran::of(&mut sandbox.turnback(args));
        assert!(ran.code == Some(2) && ran.stdout.is_empty() && ran.stderr.contains("--help"), "{ran:?}");
        sandbox.fails(args, 2, "usage");
    }
    sandbox.snapshot();
    let ran = Ran::of(&mut sandbox.turnback(&["diff", "notes.txt"]));
    assert!(ran.code == Some(1) && ran.stdout.is_empty() && ran.stderr.contains("after `--`"), "{ran:?}");
    assert_eq!(Ran::of(&mut sandbox.turnback(&["--json", "diff", "notes.txt"])).stderr, "");
    assert_eq!(sandbox.ok(&["--version"]), concat!("turnback ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let sandbox = Sandbox::new();
    let empty = sandbox.snapshot();
    sandbox.write("long", "line\n".repeat(100_000));
    let id = sandbox.snapshot();
    let commands: [(&[&str], i32); 7] = [
        (&["cat", &id, "long"], 0),
        (&["cat", "--json", &id, "long"], 0),
        (&["diff", &empty], 0),
        (&["log"], 0),
        (&["completions", "bash"], 0),
        (&["--json", "ls", "ffffffffffff"], 1),
        (&["--json", "run", "sh", "-c", "exit 7"], 7),
    ];
    for (args, code) in commands {
        let (_, writer) = std::io::pipe().unwrap();
        let ran = Ran::of(sandbox.turnback(args).stdout(writer));
        assert_eq!((ran.code, &*ran.stderr), (Some(code), ""), "{args:?}");
    }
    for args in [&["cat", &id, "long"][..], &["log"]] {
        let ran = Ran::of(sandbox.turnback(args).stdout(fs::File::create("/dev/full").unwrap()));
        assert!(ran.code == Some(1) && ran.stderr.contains("No space left"), "{ran:?}");
    }
}

#[test]
fn a_terminal_gets_colour_rows_that_fit_and_no_control_characters_of_the_users() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["snapshot", "--session", "会話\x07", "-m", &"長い\x07".repeat(50)]);
    sandbox.write("bell\x07", "ring\x07\n");
    let shown = |command: &mut std::process::Command| {
        let mut terminal = Terminal::start(command, 100, 24);
        assert!(terminal.wait().success());
        (String::from_utf8(terminal.written.clone()).unwrap(), terminal.screen().cursor_position().0)
    };
    for args in [&["log"][..], &["status"], &["diff"], &["diff", "--stat"], &["undo", "--dry-run"]] {
        let (text, _) = shown(&mut sandbox.turnback(args));
        assert!(text.contains("\x1b[3") && !text.contains('\x07'), "{text:?}");
        assert!(!shown(sandbox.turnback(args).env("NO_COLOR", "1")).0.contains('\x1b'));
        assert!(!sandbox.ok(args).contains('\x1b'));
    }
    assert_eq!(shown(&mut sandbox.turnback(&["log"])).1, 1, "one turn takes one row");
}

#[test]
fn slow_work_shows_progress_on_a_terminal_and_clears_it() {
    let sandbox = Sandbox::with_git();
    // This git holds the snapshot up until the test lets it go.
    let git = sandbox.sh("command -v git");
    sandbox.write(
        "../slow-git",
        format!("#!/bin/sh\nuntil [ -e \"$HOME/go\" ]; do sleep 0.05; done\nexec {} \"$@\"", git.trim()),
    );
    let script = "mkdir ../bin; install ../slow-git ../bin/git; PATH=$HOME/../bin:$PATH exec \"$0\" snapshot";
    let mut terminal = Terminal::start(sandbox.command("sh").args(["-c", script, TURNBACK]), 80, 24);
    terminal.see("s)");
    sandbox.write("../home/go", "");
    assert!(terminal.wait().success());
    let text = terminal.text();
    assert!(text.starts_with("Checkpoint ") && text.trim().lines().count() == 1, "{text}");
}

#[test]
fn completions_and_manual_pages_cover_the_visible_commands() {
    let sandbox = Sandbox::new();
    sandbox.write("../completions", sandbox.ok(&["completions", "bash"]));
    let offered = |words: &str| {
        let script = format!(
            ". ../completions; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _turnback turnback \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD-1]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        Ran::of(sandbox.command("bash").args(["-c", &script])).ok()
    };
    assert_eq!(offered("turnback rew"), "rewind\n");
    assert_eq!(offered("turnback undo --ov"), "--overwrite\n");
    assert_eq!(offered("turnback log --js"), "--json\n");
    assert_eq!(offered("turnback backg"), "\n");

    assert!(sandbox.ok(&["man"]).contains(r"turnback\-rewind(1)"));
    sandbox.ok(&["man", "man1"]);
    assert!(sandbox.read("man1/turnback-undo.1").contains(r"[\-\- <PATH>...]"));
    assert!(!sandbox.root.join("man1/turnback-background.1").exists());
}

#[test]
fn each_command_describes_itself_as_the_list_of_commands_does() {
    let sandbox = Sandbox::new();
    let overview = sandbox.ok(&["-h"]);
    let rows = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let rows = Vec::from_iter(rows.map_while(|line| line.trim().split_once(' ')));
    assert!(rows.len() > 20, "{overview}");
    for (name, about) in rows.into_iter().filter(|(name, _)| *name != "help") {
        assert_eq!(sandbox.ok(&[name, "-h"]).lines().next(), Some(about.trim()));
    }
}
