//! In any doubt a snapshot sweeps, and says why.

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use super::{Paused, Watched, flood, wait_for_exit};
use crate::support::{Ran, Sandbox, TURNBACK};

#[track_caller]
fn assert_swept(snapshot: &Value, why: &str) {
    assert!(snapshot["sweep_reason"].as_str().is_some_and(|reason| reason.contains(why)), "{snapshot:#}");
}

/// Runs a script in user, mount and IPC namespaces of its own, and returns the JSON that it prints.
fn isolated(sandbox: &Sandbox, script: &str) -> Vec<Value> {
    let mut command = sandbox.command("unshare");
    command.args(["-Urmi", "sh", "-ec", script]).env("T", TURNBACK).env("TURNBACK_WATCH", "auto");
    Ran::of(&mut command).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_event_queue_overflows() {
    let project = Watched::after("mkdir a");
    let paused = Paused::new(project.pid());
    flood(&project.root);
    project.sh("mkdir -p a/unseen; echo 1 > a/unseen/f");
    drop(paused);
    project.status();
    let snapshot = project.take();
    assert_swept(&snapshot, "overflowed");
    assert_swept(&project.status(), "overflowed");
    project.assert_exact(&snapshot, "the overflow");
    project.write("a/unseen/f", "2");
    project.assert_exact(&project.take_from_watcher(), "a write after it");
}

#[test]
fn the_watcher_is_paused_killed_and_restarted() {
    let project = Watched::after("touch f");
    let (pid, write) = (project.pid(), |text: &str| project.write("f", text));
    let paused = Paused::new(pid);
    write("paused");
    assert_swept(&project.take(), "did not answer");
    write("still paused");
    drop(paused);
    project.assert_exact(&project.take_from_watcher(), "the pause");

    kill_process(pid, Signal::KILL).unwrap();
    wait_for_exit(pid);
    write("killed");
    assert_swept(&project.take(), "no watcher");
    write("before the restart");
    assert_ne!(project.start(), pid);
    project.assert_exact(&project.take_from_watcher(), "the restart");
}

#[test]
fn a_snapshot_is_killed_at_each_step() {
    let project = Watched::after("mkdir a; touch a/f");
    for step in 0.. {
        project.write("a/f", step.to_string());
        let ran = Ran::of(project.run(&["snapshot"]).env("TURNBACK_FAULT", format!("kill:{step}")));
        let id = project.take()["id"].take();
        assert_eq!(project.ok(&["cat", id.as_str().unwrap(), "a/f"]), step.to_string());
        if ran.code.is_some() {
            return assert!(step > 2, "{ran:?}");
        }
    }
}

#[test]
fn the_store_is_put_back_to_an_earlier_copy() {
    let project = Watched::after("touch f");
    project.sh("cp -a ~/.local/share/turnback/stores ../copy; echo new > f");
    (0..2).for_each(|_| project.rely());
    project.sh("rm -r ~/.local/share/turnback/stores; mv ../copy ~/.local/share/turnback/stores");
    let snapshot = project.take();
    assert_eq!(snapshot["scan"], "sweep");
    project.assert_exact(&snapshot, "the earlier store");
}

#[test]
fn the_watch_limit_is_reached_and_raised() {
    let project = Watched(Sandbox::new());
    let script = "limit=/proc/sys/user/max_inotify_watches; echo 4 > $limit
        $T snapshot > /dev/null; $T watch start > /dev/null
        mkdir -p a/b/c/d/e; echo 1 > a/b/c/d/e/f; $T watch status > /dev/null; $T --json snapshot; $T --json watch status
        echo 100 > $limit; $T --json watch start";
    let said = isolated(&project, script);
    assert_swept(&said[0], "max_user_watches");
    project.assert_exact(&said[0], "the limit");
    assert!(said[1]["problem"].as_str().unwrap().contains("max_user_watches"));
    assert_eq!((&said[2]["problem"], &said[2]["directories"]), (&Value::Null, &6.into()));
}

#[test]
fn the_file_system_is_not_known_to_raise_every_event() {
    let project = Watched(Sandbox::new());
    let script = "mount -t mqueue none .; cd \"$PWD\"; $T snapshot > /dev/null; $T watch start > /dev/null
        touch new; $T --json snapshot";
    let said = isolated(&project, script);
    assert_swept(&said[0], "\"mqueue\" can change unseen");
}

#[test]
fn a_file_system_is_mounted_inside_the_root() {
    let project = Watched(Sandbox::new());
    let script = "list() { $T snapshot > /dev/null; $T --json ls $($T snapshot | cut -d' ' -f2); }
        mkdir m; touch m/under; $T snapshot > /dev/null; $T watch start > /dev/null
        mount -t tmpfs none m; touch m/1; list; list; mv m/1 m/2; list; umount m; list; mv m/under m/3; list";
    let said = isolated(&project, script);
    let paths = said.iter().map(|files| files[0]["path"].as_str().unwrap());
    assert_eq!(Vec::from_iter(paths), ["m/1", "m/1", "m/2", "m/under", "m/3"]);
}

#[test]
fn a_container_has_another_directory_at_the_roots_path() {
    let project = Watched::after("touch outside");
    let script = "mount -t tmpfs none .; cd \"$PWD\"; touch inside; $T --json snapshot";
    let said = isolated(&project, script);
    assert_eq!(project.ok(&["ls", said[0]["id"].as_str().unwrap()]), "inside\n");
    project.assert_exact(&project.take(), "back outside");
}
