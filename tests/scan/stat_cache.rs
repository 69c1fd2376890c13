//! No edit hides behind metadata that looks the same.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::skipped;
use crate::support::{Ran, Sandbox};

/// A snapshot on a file system that counts time in whole seconds.
fn coarse_snapshot(sandbox: &Sandbox) -> Value {
    Ran::of(sandbox.turnback(&["--json", "snapshot"]).env("TURNBACK_FAULT_COARSE", "1")).json()
}

fn cat(sandbox: &Sandbox, snapshot: &Value, path: &str) -> String {
    sandbox.ok(&["cat", snapshot["id"].as_str().unwrap(), path])
}

/// Edits and checks, until an edit has fallen in the same second as the one before it three times.
fn within_a_second(sandbox: &Sandbox, witness: &str, edit: impl Fn(u32), check: impl Fn(u32, &Value)) {
    let (start, mut last, mut ties) = (Instant::now(), 0, 0);
    for round in 1000.. {
        edit(round);
        let second = fs::metadata(sandbox.root.join(witness)).unwrap().ctime();
        ties += u32::from(std::mem::replace(&mut last, second) == second);
        check(round, &coarse_snapshot(sandbox));
        if ties == 3 {
            return;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "no two edits fell in one second");
    }
}

#[test]
fn an_edit_with_the_same_size_and_times_is_seen() {
    let sandbox = Sandbox::new();
    within_a_second(
        &sandbox,
        "file",
        |round| sandbox.write("file", round.to_string()),
        |round, snapshot| assert_eq!(cat(&sandbox, snapshot, "file"), round.to_string()),
    );
}

#[test]
fn a_name_added_to_a_directory_with_the_same_times_is_seen() {
    let sandbox = Sandbox::new();
    within_a_second(
        &sandbox,
        "dir",
        |round| sandbox.write(format!("dir/{round}"), "new"),
        |round, snapshot| assert_eq!(cat(&sandbox, snapshot, &format!("dir/{round}")), "new"),
    );
}

#[test]
fn a_change_of_git_settings_with_the_same_size_and_times_is_seen() {
    let sandbox = Sandbox::new();
    sandbox.sh("touch 0 1; echo 0 > ../0; echo 1 > ../1");
    let config = "../home/.gitconfig";
    within_a_second(
        &sandbox,
        config,
        |round| sandbox.write(config, format!("[core]\nexcludesFile = ~/../{}", round % 2)),
        |round, snapshot| {
            assert_eq!(sandbox.ok(&["ls", snapshot["id"].as_str().unwrap()]), format!("{}\n", 1 - round % 2))
        },
    );
}

#[test]
fn an_edit_that_puts_an_old_modification_time_back_is_seen() {
    let sandbox = Sandbox::new();
    sandbox.sh("echo one > file; echo two > other; touch -t 200101010000 file other");
    // Long enough for the times to be trusted.
    std::thread::sleep(Duration::from_millis(50));
    sandbox.snapshot();
    sandbox.sh("echo new > file; touch -r other file");
    assert_eq!(cat(&sandbox, &sandbox.json(&["snapshot"]), "file"), "new\n");
    sandbox.sh("mv other file");
    assert_eq!(cat(&sandbox, &sandbox.json(&["snapshot"]), "file"), "two\n");
}

#[test]
fn a_file_that_changes_while_it_is_read_is_whole_or_reported() {
    const SIZE: usize = 4 << 20;
    let sandbox = Sandbox::new();
    sandbox.write("busy", vec![b'a'; SIZE]);
    let file = File::options().write(true).open(sandbox.root.join("busy")).unwrap();
    let is_done = AtomicBool::new(false);
    let snapshots: Vec<Ran> = std::thread::scope(|threads| {
        threads.spawn(|| {
            for letter in (b'a'..=b'z').cycle().take_while(|_| !is_done.load(Relaxed)) {
                file.write_all_at(&vec![letter; SIZE], 0).unwrap();
                std::thread::sleep(Duration::from_millis(u64::from(letter - b'a')));
            }
        });
        let snapshots = (0..8).map(|_| Ran::of(&mut sandbox.turnback(&["--json", "snapshot"]))).collect();
        is_done.store(true, Relaxed);
        snapshots
    });
    for snapshot in snapshots.into_iter().map(Ran::json).filter(|each| skipped(each) != "busy:unstable") {
        let text = cat(&sandbox, &snapshot, "busy");
        assert!(text == text[..1].repeat(SIZE), "a checkpoint holds parts of two writes");
    }
    assert!(cat(&sandbox, &sandbox.json(&["snapshot"]), "busy") == sandbox.read("busy"));
}

/// As on many FUSE mounts, a directory in `/proc` gains names while its times stand still.
#[cfg(target_os = "linux")]
#[test]
fn a_directory_is_listed_each_time_where_its_times_cannot_be_believed() {
    use std::io::{Read, Write};
    use std::process::Stdio;

    let sandbox = Sandbox::new();
    let mut shell = sandbox.command("sh");
    let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let root = format!("/proc/{}/fdinfo", shell.id());
    let mut list_after = |script: &str| {
        writeln!(shell.stdin.as_ref().unwrap(), "{script}; echo").unwrap();
        shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let id = sandbox.json(&["--root", &root, "snapshot"])["id"].take();
        sandbox.ok(&["--root", &root, "ls", id.as_str().unwrap()])
    };
    assert_eq!(list_after("true"), list_after("true"));
    assert!(list_after("exec 7</dev/null").lines().any(|name| name == "7"));
    drop(shell.stdin.take());
    shell.wait().unwrap();
}
