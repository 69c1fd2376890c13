//! `install` and `uninstall` touch nothing in a host's settings but turnback's own part.

use std::fs;

use serde_json::{Value, json};

use super::hook::{feed, history, report};
use crate::support::{Ran, Sandbox, TURNBACK};

const CLAUDE: &str = "../home/.claude/settings.json";

fn settings(sandbox: &Sandbox, file: &str) -> Value {
    serde_json::from_str(&sandbox.read(file)).unwrap()
}

#[test]
fn each_host_gets_its_hooks_once() {
    let sandbox = Sandbox::new();
    for (host, file, events, timeout) in [
        ("claude", ".claude/settings.json", ["UserPromptSubmit", "Stop"], 120),
        ("codex", ".codex/hooks.json", ["UserPromptSubmit", "Stop"], 120),
        ("gemini", ".gemini/settings.json", ["BeforeAgent", "AfterAgent"], 120_000),
        ("cursor", ".cursor/hooks.json", ["beforeSubmitPrompt", "stop"], 120),
    ] {
        let command = format!("{TURNBACK} hook {host} --pid=\"$PPID\" || exit 1");
        let (mut expected, entry) = match host {
            "cursor" => (json!({ "version": 1 }), json!({ "command": command, "timeout": timeout })),
            _ => (
                json!({}),
                json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] }),
            ),
        };
        let bare = expected.clone();
        expected["hooks"] = json!({ events[0]: [entry], events[1]: [entry] });
        for (scope, file) in [(&[][..], format!("../home/{file}")), (&["--project"], file.into())] {
            for (action, wanted) in [("install", &expected), ("uninstall", &bare)] {
                for _ in 0..2 {
                    sandbox.ok(&[&[action, host], scope].concat());
                    assert_eq!(settings(&sandbox, &file), *wanted);
                }
            }
        }
    }
}

#[test]
fn the_rest_of_the_file_stays_byte_for_byte() {
    let sandbox = Sandbox::new();
    let original = "\u{feff}{\r\n\t// mine\r\n\t\"z\": 1.50,\r\n\t\"big\": 123456789012345678901234567890,\r\n\t\
                    \"hooks\": {\r\n\t\t\"AfterAgent\": [\r\n\t\t\t{\"hooks\": [{\"command\": \"lint; turnback hook gemini\"}]}\r\n\
                    \t\t]\r\n\t},\r\n\t\"a\": \"\\u00e9\"\r\n}\r\n";
    sandbox.write("../dotfiles/gemini.json", original);
    sandbox.sh(
        "mkdir ~/.gemini; ln -s ../../dotfiles/gemini.json ~/.gemini/settings.json; chmod 640 ../dotfiles/*",
    );
    sandbox.ok(&["install", "gemini"]);
    let installed = sandbox.read("../dotfiles/gemini.json");
    assert_eq!(installed.matches("--pid").count(), 2);
    assert_eq!(installed.matches('\n').count(), installed.matches("\r\n").count());
    sandbox.ok(&["uninstall", "gemini"]);
    assert_eq!(sandbox.read("../dotfiles/gemini.json"), original);
    sandbox.sh("test -L ~/.gemini/settings.json; ls -l ../dotfiles/* | grep -q '^-rw-r-----'");
}

#[test]
fn a_hook_in_a_shared_group_is_updated_and_removed_alone() {
    let sandbox = Sandbox::new();
    let (theirs, ours) =
        (json!({ "command": "lint" }), json!({ "command": "turnback hook claude", "timeout": 5 }));
    sandbox.write(CLAUDE, json!({ "hooks": { "Stop": [{ "hooks": [ours, theirs] }] } }).to_string());
    sandbox.ok(&["install", "claude"]);
    let stop = &settings(&sandbox, CLAUDE)["hooks"]["Stop"];
    assert_eq!((stop.as_array().unwrap().len(), &stop[0]["hooks"][0]["timeout"]), (1, &json!(5)));
    sandbox.ok(&["uninstall", "claude"]);
    assert_eq!(settings(&sandbox, CLAUDE), json!({ "hooks": { "Stop": [{ "hooks": [theirs] }] } }));
}

#[test]
fn a_file_that_does_not_parse_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    let unfit = [
        "{\"a\": 1,}",
        "{\"a\": 1",
        "[]",
        "{\"hooks\": []}",
        "{\"hooks\": {\"Stop\": 1}}",
        "{\"hooks\": {}, \"hooks\": {}}",
    ];
    for text in unfit {
        sandbox.write(CLAUDE, text);
        let error = sandbox.fails(&["install", "claude"], 1, "settings");
        assert!(error["message"].as_str().unwrap().contains(".claude/settings.json: "), "{error}");
        assert_eq!(sandbox.read(CLAUDE), text);
    }
}

#[test]
fn the_installed_command_runs_from_an_odd_path_and_blocks_nothing_once_that_is_gone() {
    let sandbox = Sandbox::new();
    let program = sandbox.dir.join("it's $HOME `here`");
    // Copied by another process, since a file that this one has written may be too busy to run.
    Ran::of(sandbox.command("cp").arg(TURNBACK).arg(&program)).ok();
    Ran::of(sandbox.command(&program).args(["install", "claude"])).ok();
    let command = settings(&sandbox, CLAUDE)["hooks"]["Stop"][0]["hooks"][0]["command"].take();
    let mut shell = sandbox.command("sh");
    shell.args(["-c", command.as_str().unwrap()]);
    assert_eq!(feed(&mut shell, report(&sandbox, "UserPromptSubmit", "").to_string()), json!({}));
    assert_eq!(history(&sandbox), ["begin|claude-s|do it"]);
    sandbox.fails(&["forget", "--session", "claude-s"], 3, "in_use");

    fs::remove_file(program).unwrap();
    let ran = Ran::of(&mut shell);
    assert_eq!((ran.code, &*ran.stdout), (Some(1), ""));
}

#[test]
fn a_projects_hooks_name_no_path_of_this_machine_if_turnback_is_on_the_path() {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!(
        "mkdir ~/bin; ln -s '{TURNBACK}' ~/bin/turnback; PATH=~/bin
         turnback install codex --project; CODEX_HOME=~/moved turnback install codex"
    ));
    assert!(sandbox.read(".codex/hooks.json").contains("\"turnback hook codex"));
    assert!(sandbox.read("../home/moved/hooks.json").contains("/home/bin/turnback hook codex"));
}

#[test]
fn the_opencode_plugin_replaces_only_itself() {
    let (sandbox, file) = (Sandbox::new(), "../home/.config/opencode/plugins/turnback.ts");
    sandbox.ok(&["install", "opencode"]);
    sandbox.ok(&["install", "opencode"]);
    assert!(sandbox.read(file).contains(&format!("const PROGRAM = \"{TURNBACK}\";")));
    sandbox.ok(&["uninstall", "opencode"]);
    assert!(!sandbox.root.join(file).exists());

    sandbox.write(file, "// mine");
    sandbox.fails(&["install", "opencode"], 1, "settings");
    sandbox.fails(&["uninstall", "opencode"], 1, "settings");
    assert_eq!(sandbox.read(file), "// mine");
}

#[test]
fn the_extension_is_registered_through_the_hosts_program() {
    let sandbox = Sandbox::new();
    let run = |args: &[&str]| Ran::of(sandbox.turnback(args).env("PATH", sandbox.dir.join("bin")));
    assert!(run(&["install", "omp"]).stderr.contains("omp: not found on PATH"));
    sandbox
        .sh("mkdir ../bin; printf '#!/bin/sh\\necho \"$*\" >> ~/calls\\n' > ../bin/omp; chmod +x ../bin/omp");
    assert_eq!(run(&["install", "omp", "--project"]).code, Some(2));

    run(&["install", "omp"]).ok();
    let package = sandbox.home.join(".local/share/turnback/hosts/omp");
    assert!(package.join("omp.ts").exists());
    run(&["uninstall", "omp"]).ok();
    assert!(!package.exists());
    let calls = format!("install {}\nplugin uninstall turnback\n", package.display());
    assert_eq!(sandbox.read("../home/calls"), calls);

    sandbox.sh("echo 'echo no room >&2; exit 4' >> ../bin/omp");
    let failed = run(&["install", "omp"]);
    assert!(failed.code == Some(1) && failed.stderr.contains("no room"), "{failed:?}");
}
