//! Each host's reports become turns, and nothing that goes wrong reaches the prompt or the model.

use std::fs::{self, File};
use std::process::Command;
use std::thread;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

/// Runs a hook, which must exit 0 and print one JSON object.
pub fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    Ran::of(command.stdin(File::open(&file).unwrap())).json()
}

fn hook(sandbox: &Sandbox, host: &str, payload: &Value) -> Value {
    feed(sandbox.turnback(&["hook", host]).current_dir(&sandbox.home), payload.to_string())
}

pub fn report(sandbox: &Sandbox, event: &str, dir: &str) -> Value {
    json!({ "hook_event_name": event, "session_id": "s", "cwd": sandbox.root.join(dir), "prompt": "do it" })
}

fn from_cursor(sandbox: &Sandbox, event: &str) -> Value {
    let roots = [&sandbox.root];
    json!({ "hook_event_name": event, "conversation_id": "s", "workspace_roots": roots, "prompt": "do it" })
}

/// Kind, session and message of each checkpoint, oldest first.
pub fn history(sandbox: &Sandbox) -> Vec<String> {
    let row = |it: &Value| ["kind", "session", "message"].map(|key| it[key].as_str().unwrap()).join("|");
    sandbox.json(&["log"]).as_array().unwrap().iter().rev().map(row).collect()
}

#[test]
fn each_hosts_prompt_is_a_turn_that_can_be_undone() {
    for (host, events) in [
        ("claude", ["UserPromptSubmit", "Stop"]),
        ("codex", ["UserPromptSubmit", "Stop"]),
        ("gemini", ["BeforeAgent", "AfterAgent"]),
        ("cursor", ["beforeSubmitPrompt", "stop"]),
        ("opencode", ["chat.message", "session.idle"]),
    ] {
        let sandbox = Sandbox::new();
        for (event, file) in events.into_iter().zip(["agent's", "mine"]) {
            let (payload, reply) = match host {
                "cursor" => (from_cursor(&sandbox, event), json!({ "continue": true })),
                _ => (report(&sandbox, event, ""), json!({})),
            };
            assert_eq!(hook(&sandbox, host, &payload), reply);
            sandbox.write(file, "text");
        }
        assert_eq!(history(&sandbox), [format!("begin|{host}-s|do it"), format!("end|{host}-s|")]);
        sandbox.ok(&["undo"]);
        assert_eq!(sandbox.sh("ls"), "mine\n");
    }
}

#[test]
fn a_prompt_reported_twice_makes_one_turn() {
    let sandbox = Sandbox::new();
    for event in ["beforeSubmitPrompt", "stop"] {
        thread::scope(|threads| {
            for host in ["cursor", "claude", "cursor"] {
                let sandbox = &sandbox;
                threads.spawn(move || hook(sandbox, host, &from_cursor(sandbox, event)));
            }
        });
    }
    assert_eq!(history(&sandbox), ["begin|cursor-s|do it", "end|cursor-s|"]);
}

#[test]
fn the_same_prompt_after_an_interrupted_turn_is_a_new_turn() {
    let sandbox = Sandbox::new();
    for file in ["first", "second"] {
        hook(&sandbox, "claude", &report(&sandbox, "UserPromptSubmit", ""));
        sandbox.write(file, "text");
    }
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("ls"), "first\n");
}

#[test]
fn a_session_keeps_its_root_until_it_is_resumed_elsewhere() {
    let sandbox = Sandbox::new();
    let send = |event, dir, pid| {
        let payload = report(&sandbox, event, dir).to_string();
        assert_eq!(feed(&mut sandbox.turnback(&["hook", "claude", pid]), payload), json!({}));
    };
    send("UserPromptSubmit", "", "--pid=1");
    sandbox.sh("git init -q nested && git init -q ../elsewhere");
    send("Stop", "nested", "--pid=1");
    send("UserPromptSubmit", "../elsewhere", "--pid=1");
    send("Stop", "deleted since", "--pid=1");
    send("UserPromptSubmit", "nested", "--pid=2");
    assert_eq!(history(&sandbox).len(), 5);
    send("UserPromptSubmit", "../elsewhere", "--pid=3");
    assert_eq!(history(&sandbox).len(), 5);
    assert_eq!(sandbox.json(&["-C", "../elsewhere", "log"])[0]["session"], "claude-s");
}

#[test]
fn a_subagents_report_is_no_turn() {
    let sandbox = Sandbox::new();
    let mut payload = report(&sandbox, "UserPromptSubmit", "");
    payload["agent_id"] = "child".into();
    assert_eq!(hook(&sandbox, "codex", &payload), json!({}));
    assert_eq!(history(&sandbox), [""; 0]);
}

#[test]
fn a_turn_lasts_while_its_subagent_works_in_the_background() {
    let sandbox = Sandbox::new();
    let send = |event, key: &str, value| {
        let mut payload = report(&sandbox, event, "");
        payload[key] = value;
        assert_eq!(hook(&sandbox, "claude", &payload), json!({}));
    };
    let stop_beside = |kind| send("Stop", "background_tasks", json!([{ "type": kind, "status": "running" }]));
    send("UserPromptSubmit", "prompt", json!("delegate"));
    stop_beside("subagent");
    sandbox.write("subagent's", "text");
    let notice = "<task-notification>\n<summary>Agent finished</summary>\n</task-notification>";
    send("UserPromptSubmit", "prompt", json!(notice));
    stop_beside("shell");
    sandbox.write("mine", "text");
    assert_eq!(
        history(&sandbox),
        ["begin|claude-s|delegate", "begin|claude-s|Agent finished", "end|claude-s|"]
    );
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.sh("ls"), "mine\n");
}

#[test]
fn odd_prompts_are_recorded() {
    let sandbox = Sandbox::new();
    for prompt in [r#""half \ud83d""#.to_owned(), "null".into(), format!("\"{}\"", "é".repeat(1 << 20))] {
        let input = format!(
            "\u{feff}{{\"hook_event_name\":\"BeforeAgent\",\"session_id\":\"s\",\"prompt\":{prompt}}}\r\n"
        );
        assert_eq!(feed(&mut sandbox.turnback(&["hook", "gemini", "--pid="]), input), json!({}));
    }
    let history = history(&sandbox);
    assert_eq!(history.len(), 3);
    assert!(history[0].starts_with("begin|gemini-s|half \u{fffd}"));
}

#[test]
fn whatever_goes_wrong_the_prompt_goes_through_and_the_user_is_told() {
    let sandbox = Sandbox::new();
    let good = report(&sandbox, "UserPromptSubmit", "").to_string();
    let told = |command: &mut Command, input: &str, cause: &str| {
        let reply = feed(command, input);
        assert_eq!(reply.as_object().unwrap().len(), 1, "{reply}");
        let message = reply["systemMessage"].as_str().unwrap();
        assert!(message.starts_with("turnback took no checkpoint: ") && message.contains(cause), "{message}");
    };
    let claude = || sandbox.turnback(&["hook", "claude"]);
    for input in
        ["", "not JSON", "[]", "{}", r#"{"hook_event_name":"Stop"}"#, r#"{"hook_event_name":"Other"}"#]
    {
        told(&mut claude(), input, "cannot use the hook's input");
    }
    told(&mut sandbox.turnback(&["hook"]), &good, "required");
    told(&mut sandbox.turnback(&["hook", "nobody"]), &good, "invalid value");
    told(&mut sandbox.turnback(&["--json", "--new-flag", "hook", "claude"]), &good, "--new-flag");
    told(&mut claude(), &report(&sandbox, "Stop", "../home").to_string(), "too broad");
    told(claude().env("TURNBACK_HOME", "/dev/null/home"), &good, "/dev/null/home");
    told(claude().env("TURNBACK_FAULT", "errors:0"), &good, "Input/output error");
    told(claude().env("TURNBACK_FAULT", "panic:0"), &good, "injected panic");
    told(claude().env("TURNBACK_FAULT", "panics:0"), &good, "verify --repair");
    sandbox.write(".turnback.toml", "watch = 7");
    told(&mut claude(), &good, ".turnback.toml:1");
    assert_eq!(feed(&mut sandbox.turnback(&["hook", "cursor", "extra"]), ""), json!({ "continue": true }));

    assert!(sandbox.ok(&["hook", "--help"]).contains("Usage:"));
    assert_eq!(Ran::of(&mut sandbox.turnback(&["ls", "hook", "extra"])).code, Some(2));
}
