//! What is kept, and that the rest goes by itself.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{disk_usage, ids, noise};
use crate::support::{Ran, Sandbox};

fn on_day(sandbox: &Sandbox, day: u64, args: &[&str]) -> Value {
    Ran::of(sandbox.turnback(&["--json"]).args(args).env("TURNBACK_FAULT_CLOCK", (day * 86_400).to_string()))
        .json()
}

fn id(checkpoint: Value) -> String {
    checkpoint["id"].as_str().unwrap().to_owned()
}

fn configure(sandbox: &Sandbox, text: &str) {
    sandbox.write("../home/.config/turnback/config.toml", text);
}

/// Returns its two ends.
fn turn(sandbox: &Sandbox, content: impl AsRef<[u8]>) -> [String; 2] {
    let begin = sandbox.snapshot();
    sandbox.write("file", content);
    [begin, id(sandbox.json(&["snapshot", "--end"]))]
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn either_rule_or_a_pin_keeps_a_turn_with_both_its_ends() {
    let sandbox = Sandbox::new();
    let [pinned, _, last] = ["1", "2", "3"].map(|text| turn(&sandbox, text));
    sandbox.ok(&["pin", &pinned[1]]);
    assert_eq!(on_day(&sandbox, 29, &["gc", "--keep-last", "0"])["removed"], 0);
    assert_eq!(on_day(&sandbox, 31, &["gc"])["removed"], 0);
    assert_eq!(on_day(&sandbox, 31, &["gc", "--keep-last", "1", "--dry-run"])["removed"], 2);
    assert_eq!(ids(&sandbox).len(), 6);
    on_day(&sandbox, 31, &["gc", "--keep-last", "1"]);
    assert_eq!(ids(&sandbox), [&*last[1], &last[0], &pinned[1], &pinned[0]]);
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.read("file"), "2");
}

#[test]
fn a_safety_checkpoint_and_its_redo_last_14_days_whatever_the_rules() {
    let sandbox = Sandbox::new();
    let start = sandbox.snapshot();
    sandbox.write("mine", "the only copy");
    sandbox.ok(&["restore", &start]);
    let keep_nothing = ["gc", "--keep-last", "0", "--keep-days", "0"];
    assert_eq!(on_day(&sandbox, 13, &keep_nothing)["kept"], 2);
    sandbox.ok(&["redo"]);
    assert_eq!(sandbox.read("mine"), "the only copy");
    assert_eq!(on_day(&sandbox, 15, &keep_nothing)["kept"], 0);
}

#[test]
fn a_turn_that_is_running_is_kept() {
    let sandbox = Sandbox::new();
    let running =
        id(sandbox.json(&["snapshot", "--session", "live", "--pid", &std::process::id().to_string()]));
    sandbox.snapshot();
    sandbox.ok(&["gc", "--keep-last", "0", "--keep-days", "0"]);
    assert_eq!(ids(&sandbox), [running]);
}

#[test]
fn over_the_size_limit_the_oldest_go_but_not_a_pin_or_the_latest_turn() {
    let sandbox = Sandbox::new();
    let turns: Vec<_> = (0..8).map(|seed| turn(&sandbox, noise(seed, 1 << 20))).collect();
    sandbox.ok(&["pin", &turns[0][0]]);
    let both_ends =
        |which: &[usize]| Vec::from_iter(which.iter().flat_map(|it| turns[*it].iter().rev().cloned()));

    // The pinned turn holds one version of the file, and three turns in a row hold four.
    configure(&sandbox, "max_store_size = '6MiB'");
    assert_eq!(sandbox.json(&["gc", "--dry-run"])["removed"].as_u64().unwrap() % 2, 0);
    sandbox.ok(&["gc"]);
    assert_eq!(ids(&sandbox), both_ends(&[7, 6, 5, 0]));
    assert!(disk_usage(&sandbox) <= 6 << 20);

    configure(&sandbox, "max_store_size = 1");
    let ran = Ran::of(&mut sandbox.turnback(&["gc"]));
    assert!(ran.stderr.contains("still over max_store_size"), "{ran:?}");
    assert_eq!(ids(&sandbox), both_ends(&[7, 0]));
}

#[test]
fn a_project_larger_than_the_limit_keeps_a_little_history_and_the_turn_to_undo() {
    let sandbox = Sandbox::new();
    sandbox.write("data", noise(100, 6 << 20));
    let turns =
        [&noise(0, 1 << 20), &noise(1, 1 << 20), &b"1"[..], b"2", b"3", b"3"].map(|it| turn(&sandbox, it));
    configure(&sandbox, "max_store_size = '5MiB'");
    sandbox.ok(&["gc"]);
    assert_eq!(ids(&sandbox).last(), Some(&turns[3][0]));
    configure(&sandbox, "max_store_size = 1");
    sandbox.ok(&["gc"]);
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.read("file"), "2");
}

#[test]
fn old_checkpoints_go_without_anybody_asking_in_other_projects_too() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "keep_last = 1");
    sandbox.sh("mkdir ../dormant");
    for _ in 0..3 {
        sandbox.ok(&["snapshot"]);
        sandbox.ok(&["-C", "../dormant", "snapshot"]);
    }
    let newest = id(on_day(&sandbox, 31, &["snapshot"]));
    eventually("retention", || ids(&sandbox) == [&*newest]);
    eventually("retention elsewhere", || {
        sandbox.json(&["-C", "../dormant", "log"]).as_array().unwrap().len() == 1
    });
}

#[test]
fn a_store_that_outgrows_its_limit_shrinks_without_anybody_asking() {
    let sandbox = Sandbox::new();
    for seed in 0..6 {
        turn(&sandbox, noise(seed, 1 << 20));
    }
    configure(&sandbox, "max_store_size = '4MiB'");
    sandbox.snapshot();
    eventually("a smaller store", || sandbox.json(&["stores"])[0]["size"].as_u64().unwrap() <= 4 << 20);
}

#[test]
fn an_orphan_expires_once_it_has_been_seen_missing_for_keep_days() {
    let sandbox = Sandbox::new();
    sandbox.sh("cd ..; mkdir gone pinned patient back; echo 'keep_days = 90' > patient/.turnback.toml");
    for name in ["../gone", "../pinned", "../patient", "../back"] {
        let checkpoint = id(sandbox.json(&["-C", name, "snapshot"]));
        sandbox.ok(&["-C", name, if name == "../pinned" { "pin" } else { "unpin" }, &checkpoint]);
        sandbox.ok(&["-C", name, "gc"]);
    }
    let left_on = |day| {
        on_day(&sandbox, day, &["gc"]);
        let stores = on_day(&sandbox, day, &["stores"]);
        let name = |store: &Value| {
            store["roots"][0]["path"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()
        };
        stores.as_array().unwrap().iter().rev().map(name).collect::<Vec<_>>().join(" ")
    };
    sandbox.sh("cd ..; rm -r gone pinned patient; mv back away");
    // However old its checkpoints are, the count starts now.
    assert_eq!(left_on(100), "gone pinned patient back");
    assert_eq!(sandbox.json(&["stores"])[0]["orphaned"], true);
    sandbox.sh("mv ../away ../back");
    assert_eq!(left_on(120), "gone pinned patient back");
    sandbox.sh("mv ../back ../away");
    assert_eq!(left_on(129), "gone pinned patient back");
    assert_eq!(left_on(131), "pinned patient back");
    assert_eq!(left_on(191), "pinned");
    assert_eq!(fs::read_dir(sandbox.home.join(".local/share/turnback/roots")).unwrap().count(), 1);
}

#[test]
fn a_removed_worktree_expires_from_the_store_that_it_shared() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("echo a > a; git add a; git commit -qm a; git worktree add -q ../linked");
    let ours = sandbox.snapshot();
    sandbox.write("../linked/large", noise(0, 1 << 20));
    let theirs = id(sandbox.json(&["-C", "../linked", "snapshot"]));
    // One root's flags say nothing about another's history.
    sandbox.ok(&["pin", &ours]);
    sandbox.ok(&["gc", "--keep-last", "0", "--keep-days", "0"]);
    assert_eq!(sandbox.ok(&["-C", "../linked", "ls", &theirs]), "a\nlarge\n");

    sandbox.sh("rm -r ../linked");
    assert_eq!(
        [on_day(&sandbox, 0, &["gc"]), on_day(&sandbox, 31, &["gc"])].map(|it| it["kept"].clone()),
        [2, 1]
    );
    assert!(disk_usage(&sandbox) < 1 << 19);
    assert_eq!(sandbox.json(&["stores"])[0]["roots"][1], json!(null));
    assert_eq!(sandbox.ok(&["cat", &ours, "a"]), "a\n");
}
