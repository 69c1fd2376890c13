//! How a watcher starts, what it holds, and when it ends.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use super::{Paused, Watched, pid, wait_for_exit, wait_until};
use crate::support::{Ran, Sandbox, TURNBACK};

fn socket(project: &Watched) -> PathBuf {
    project.sh("ls ~/.local/share/turnback/run/*.sock").trim().into()
}

#[test]
fn it_starts_by_itself_only_for_a_large_tree() {
    let project = Watched(Sandbox::new());
    project.take();
    assert_eq!(project.take()["sweep_reason"], "no watcher is running");
    (0..10_000).for_each(|number| drop(fs::File::create(project.root.join(number.to_string())).unwrap()));
    project.snapshot();
    assert_eq!(project.take()["sweep_reason"], "no watcher is running", "none starts while watching is off");
    project.rely();
}

#[test]
fn it_holds_nothing_of_its_parent() {
    let project = Watched(Sandbox::new());
    // This would never return if the watcher kept either pipe.
    project.sh(&format!("TURNBACK_WATCH=on '{TURNBACK}' snapshot 7>&1 8<. | cat"));
    project.rely();
    let held = project.sh(&format!("cd /proc/{}; readlink cwd fd/* || true", project.pid()));
    assert!(held.starts_with("/\n") && !held.contains("pipe:") && !held.contains("project"), "{held}");
    assert_eq!(rustix::process::getsid(Some(project.pid())), Ok(project.pid()));
}

#[test]
fn there_is_one_however_many_start_at_once() {
    let project = Watched(Sandbox::new());
    project.take();
    let pids: Vec<_> = std::thread::scope(|threads| {
        let starts: Vec<_> = (0..8).map(|_| threads.spawn(|| project.start())).collect();
        starts.into_iter().map(|start| start.join().unwrap()).collect()
    });
    assert_eq!(pids, [project.pid(); 8]);
    let is_ours = |process: &fs::DirEntry| {
        let command = fs::read_to_string(process.path().join("cmdline")).unwrap_or_default();
        command.contains(project.root.to_str().unwrap()) && command.contains("background\0watch")
    };
    wait_until("the others exit", || fs::read_dir("/proc").unwrap().flatten().filter(is_ours).count() == 1);

    assert_eq!(Ran::of(&mut project.run(&["watch", "stop"])).json()["running"], false);
    wait_for_exit(pids[0]);
    assert_eq!(pid(&project.status()), None);
}

#[test]
fn it_can_be_stopped_while_it_does_not_answer() {
    let project = Watched::after("");
    let paused = Paused::new(project.pid());
    Ran::of(&mut project.run(&["watch", "stop"])).ok();
    wait_for_exit(paused.0);
    std::mem::forget(paused);
}

#[test]
fn its_socket_is_private_and_may_have_a_long_path() {
    let project = Watched::after("");
    let mode = |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let socket = socket(&project);
    assert_eq!((mode(&socket), mode(socket.parent().unwrap())), (0o600, 0o700));

    let home = project.dir.join("long".repeat(50));
    let run = |action| Ran::of(project.run(&["watch", action]).env("TURNBACK_HOME", &home)).json();
    assert_eq!([run("start")["running"].take(), run("stop")["running"].take()], [true, false]);
}

#[test]
fn it_does_not_watch_what_is_ignored_or_in_a_nested_repository() {
    let project = Watched::after(
        "git init -q; mkdir -p src/a out/a/b nested/a/b; echo out > .gitignore; git init -q nested",
    );
    let watches = || project.sh(&format!("cat /proc/{}/fdinfo/* 2>&1 | grep -c ^inotify", project.pid()));
    assert_eq!(watches(), "4\n", "the root, src, src/a, and the top of nested");
    project.sh("mv src out");
    project.rely();
    assert_eq!(watches(), "2\n");
}

#[test]
fn it_sleeps_while_nothing_happens() {
    let project = Watched::after("mkdir out; echo out > .gitignore");
    let script = format!(
        "cat /proc/{0}/task/*/status | grep ctxt_switches; cut -d' ' -f14,15 /proc/{0}/stat",
        project.pid()
    );
    wait_until("it has not run for two seconds", || {
        let before = project.sh(&script);
        project.write("out/ignored", "");
        std::thread::sleep(Duration::from_secs(2));
        project.sh(&script) == before
    });
}

#[test]
fn it_exits_when_its_root_or_its_store_is_gone() {
    for script in [
        "rm -r project",
        "mv project moved",
        "rm -r project; mkdir project",
        "rm -r home/.local; touch project/f",
    ] {
        let project = Watched::after("mkdir a; touch a/f");
        let pid = project.pid();
        project.sh(&format!("cd ..; {script}"));
        wait_for_exit(pid);
    }
}

#[test]
fn it_makes_way_for_another_version() {
    let project = Watched::after("");
    let (pid, socket) = (project.pid(), socket(&project));
    drop(UnixStream::connect(&socket).unwrap());
    assert_eq!(project.pid(), pid, "a client that goes away is no reason to exit");
    let paused = Paused::new(pid);
    UnixStream::connect(&socket).unwrap().write_all(b"turnback watch 0 0.0.0\n").unwrap();
    drop(paused);
    wait_for_exit(pid);
    assert_ne!(project.start(), pid);
}
