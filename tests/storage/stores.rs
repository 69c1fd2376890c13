//! Listing stores, pinning and forgetting.

use serde_json::{Value, json};

use super::{ids, store_id};
use crate::support::{Ran, Sandbox};

#[test]
fn stores_lists_the_roots_and_sessions_that_share_a_store() {
    let sandbox = Sandbox::with_git();
    assert_eq!(sandbox.json(&["stores"]), json!([]));
    sandbox.sh("echo a > a; git add a; git commit -qm a; git worktree add -q ../linked; mkdir ../other");
    sandbox.ok(&["snapshot", "--session", "old"]);
    sandbox.ok(&["snapshot", "--session", "live", "--pid", &std::process::id().to_string()]);
    sandbox.ok(&["snapshot", "--session", "live", "--end"]);
    sandbox.ok(&["-C", "../linked", "snapshot"]);
    sandbox.ok(&["-C", "../other", "snapshot"]);
    sandbox.sh("rm -r ../other");

    let stores = sandbox.json(&["stores"]);
    let [other, ours] = &stores.as_array().unwrap()[..] else { panic!("{stores:#}") };
    assert_eq!([&other["orphaned"], &other["roots"][0]["missing"], &other["in_use"]], [true, true, false]);
    assert_eq!([&ours["orphaned"], &ours["in_use"]], [false, true]);
    assert!(ours["size"].as_u64().unwrap() > 0);
    assert_eq!(ours["roots"][1]["path"], sandbox.root.to_str().unwrap());
    let sessions = ours["roots"][1]["sessions"].as_array().unwrap().iter();
    let sessions: Value = sessions.map(|it| json!([it["name"], it["checkpoints"], it["in_use"]])).collect();
    assert_eq!(sessions, json!([["live", 2, true], ["old", 1, false]]));
    assert_eq!(sandbox.json(&["stores", "--here"]), json!([ours]));
    assert!(sandbox.ok(&["stores"]).contains("other  missing"));
}

#[test]
fn forget_refuses_a_session_until_its_process_has_ended() {
    let sandbox = Sandbox::new();
    let kept = sandbox.snapshot();
    let mut agent = sandbox.command("sleep").arg("600").spawn().unwrap();
    let held = sandbox.json(&["snapshot", "--session", "agent", "--pid", &agent.id().to_string()]);
    let store = store_id(&sandbox);
    let held = held["id"].as_str().unwrap();
    for what in [["--session", "agent"], ["--store", &store], [&kept, held]] {
        sandbox.fails(&["forget", what[0], what[1]], 3, "in_use");
    }
    assert_eq!(ids(&sandbox), [held, &kept]);

    agent.kill().and_then(|()| agent.wait()).unwrap();
    assert_eq!(sandbox.json(&["forget", "--session", "agent"])["forgotten"], 1);
    assert_eq!(ids(&sandbox), [kept]);
    sandbox.fails(&["forget", "--session", "agent"], 1, "missing_session");
}

#[test]
fn forget_deletes_only_what_is_named_on_the_command_line() {
    let sandbox = Sandbox::new();
    let (id, store) = (sandbox.snapshot(), store_id(&sandbox));
    Ran::of(sandbox.turnback(&["--json", "forget"]).env("TURNBACK_SESSION", "default")).error(2, "usage");
    sandbox.fails(&["forget", "--store", &store, "--session", ""], 2, "usage");
    sandbox.fails(&["forget", "--store", ""], 1, "missing_store");
    sandbox.fails(&["forget", "--store", ".."], 1, "missing_store");
    sandbox.fails(&["forget", &id, "nonesuch"], 1, "missing_checkpoint");
    assert_eq!(ids(&sandbox), [id]);
}

#[test]
fn a_pin_stands_against_forget_unless_forced() {
    let sandbox = Sandbox::new();
    let (first, second) = (sandbox.snapshot(), sandbox.snapshot());
    for id in [&first, &second] {
        assert_eq!(sandbox.json(&["pin", &id[..8]])["pinned"], true);
    }
    sandbox.fails(&["forget", &first], 3, "pinned");
    sandbox.fails(&["forget", "--store", &store_id(&sandbox)], 3, "pinned");
    assert_eq!(sandbox.json(&["unpin", &first])["pinned"], false);
    sandbox.ok(&["forget", &first]);
    sandbox.ok(&["forget", "--force", &second]);
    assert_eq!(sandbox.json(&["log"]), json!([]));
}

#[test]
fn a_forgotten_store_is_gone_and_the_next_snapshot_starts_afresh() {
    let sandbox = Sandbox::new();
    sandbox.write("a", "one");
    sandbox.snapshot();
    assert_eq!(sandbox.json(&["forget", "--store", &store_id(&sandbox)[..6]])["forgotten"], 1);
    assert_eq!(sandbox.sh("find ../home/.local/share/turnback -mindepth 2"), "");
    let id = sandbox.snapshot();
    assert_eq!(sandbox.ok(&["cat", &id, "a"]), "one");
}

#[test]
fn a_moved_project_finds_its_history_even_from_a_subdirectory() {
    for sandbox in [Sandbox::new(), Sandbox::with_git()] {
        sandbox.write("src/a", "one");
        let id = sandbox.snapshot();
        let moved = sandbox.dir.join("moved");
        std::fs::rename(&sandbox.root, &moved).unwrap();
        let run = |args: &[&str]| Ran::of(sandbox.turnback(args).current_dir(moved.join("src")));
        assert_eq!(run(&["--json", "stores"]).json()[0]["orphaned"], true);
        assert_eq!(run(&["cat", &id, "a"]).ok(), "one");
        let stores = run(&["--json", "stores"]).json();
        assert_eq!(stores[0]["roots"][0]["path"], moved.to_str().unwrap());
        assert_eq!(stores[0]["orphaned"], false);
    }
}

#[test]
fn a_new_directory_at_a_moved_projects_path_keeps_the_history_once_it_has_used_it() {
    let sandbox = Sandbox::new();
    sandbox.snapshot();
    sandbox.sh("cd ..; mv project aside; mkdir project; echo precious > project/file");
    sandbox.ok(&["run", "--", "rm", "file"]);
    assert_eq!(sandbox.json(&["-C", "../aside", "log"]), json!([]));
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.read("file"), "precious\n");
}
