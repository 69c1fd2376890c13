//! `doctor` finds what is wrong, and gives a remedy for each finding.

use std::path::Path;

use serde_json::Value;

use super::hook::feed;
use crate::support::{Ran, Sandbox};

/// A project whose `PATH` has git and a stand-in for Claude Code, and none of this machine's agents.
fn clinic() -> Sandbox {
    let sandbox = Sandbox::with_git();
    sandbox.sh("mkdir ../bin; cd ../bin; ln -s \"$(command -v git)\" git
                printf '#!/bin/sh\\necho 2.1.0 Claude Code\\n' > claude; chmod +x claude");
    sandbox
}

fn run(sandbox: &Sandbox, dir: &Path, args: &[&str]) -> Ran {
    Ran::of(sandbox.turnback(args).env("PATH", sandbox.dir.join("bin")).current_dir(dir))
}

/// The exit code, and each finding but that on this machine's disk, as `status check: message`.
fn findings(sandbox: &Sandbox) -> (i32, Vec<String>) {
    let ran = run(sandbox, &sandbox.root, &["--json", "doctor"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let lines = checks.filter(|it| it["status"] != "ok" && it["check"] != "disk").map(|it| {
        let [status, check, message, _] =
            ["status", "check", "message", "remedy"].map(|key| it[key].as_str().expect(key));
        format!("{status} {check}: {message}")
    });
    (ran.code.unwrap(), lines.collect())
}

#[track_caller]
fn finds(sandbox: &Sandbox, code: i32, start: &str, part: &str) {
    let found = findings(sandbox);
    assert!(
        found.0 == code && found.1.iter().any(|it| it.starts_with(start) && it.contains(part)),
        "{found:#?}"
    );
}

#[test]
fn a_sound_set_up_has_no_findings() {
    let sandbox = clinic();
    finds(&sandbox, 0, "warning claude", "takes no checkpoints");
    assert!(!sandbox.home.join(".local").exists());
    sandbox.ok(&["install", "claude"]);
    sandbox.snapshot();
    assert_eq!(findings(&sandbox), (0, vec![]));
    let text = run(&sandbox, &sandbox.root, &["doctor"]).ok();
    assert!(text.contains("Claude Code 2.1.0, set up in") && text.contains("1 checkpoint,"), "{text}");
    assert!(run(&sandbox, &sandbox.home, &["doctor"]).ok().contains("Claude Code 2.1.0"));
}

#[test]
fn each_fault_is_found() {
    let sandbox = clinic();
    for _ in 0..2 {
        feed(&mut sandbox.turnback(&["hook", "cursor"]), "not JSON");
    }
    finds(&sandbox, 0, "warning hooks", "2 failures in cursor");

    sandbox.sh("mkdir ../gone");
    sandbox.ok(&["-C", "../gone", "snapshot"]);
    sandbox.sh("rmdir ../gone");
    finds(&sandbox, 0, "warning stores", "1 store set aside or without a project");

    sandbox.snapshot();
    sandbox.sh("echo '[broken' > .git/config");
    finds(&sandbox, 0, "warning git", "bad config");
    sandbox.sh("rm ../bin/git .git/config");
    finds(&sandbox, 0, "warning git", "not found");

    sandbox.write(".turnback.toml", "wacth = 'on'");
    finds(&sandbox, 0, "warning settings", "wacth");
    sandbox.write(".turnback.toml", "watch = 7");
    finds(&sandbox, 1, "problem settings", ".turnback.toml:1");
    sandbox.write(".turnback.toml", "");

    sandbox.ok(&["install", "claude", "--project"]);
    let hooks = sandbox.read(".claude/settings.json");
    sandbox.write(".claude/settings.json", hooks.replace("/turnback hook", "/moved/turnback hook"));
    finds(&sandbox, 1, "problem claude", "calls another turnback");

    sandbox.sh("printf '#!/bin/sh\\necho 0.74.0\\n' > ../bin/pi; chmod +x ../bin/pi");
    assert!(run(&sandbox, &sandbox.root, &["install", "pi"]).stderr.contains("needs Pi 1"));
    finds(&sandbox, 1, "problem pi", "Pi 0.74.0");

    sandbox.sh("for file in ~/.local/share/turnback/stores/*/*.redb; do echo junk > \"$file\"; done");
    finds(&sandbox, 1, "problem store", "damaged");
}
