//! A store on a small file system of its own, which takes a user namespace to mount.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::json;

use super::{KEEP_ONE, ids, noise};
use crate::support::Sandbox;

const MIB: usize = 1 << 20;

/// The mount lasts as long as its process, and is reached through that process's root.
struct Disk {
    keeper: Child,
    path: PathBuf,
}

impl Disk {
    fn under(sandbox: &Sandbox, size: &str) -> Self {
        let point = sandbox.dir.join("disk");
        fs::create_dir(&point).unwrap();
        let script = r#"mount -t tmpfs -o "size=$1" tmpfs "$0" && echo mounted && exec cat"#;
        let mut unshare = sandbox.command("unshare");
        unshare.args(["-rm", "sh", "-c", script]).arg(&point).arg(size);
        let mut keeper = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(keeper.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "this test needs `unshare -rm` to work");
        let path = PathBuf::from(format!("/proc/{}/root{}", keeper.id(), point.display()));
        std::os::unix::fs::symlink(&path, sandbox.home.join(".local")).unwrap();
        Self { keeper, path }
    }

    fn free(&self) -> usize {
        let stat = rustix::fs::statvfs(&self.path).unwrap();
        (stat.f_bavail * stat.f_frsize) as usize
    }

    fn fill_but_for(&self, free: usize) {
        let mut file = File::options().create(true).append(true).open(self.path.join("filler")).unwrap();
        file.write_all(&vec![0; self.free() - free]).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        drop(self.keeper.stdin.take());
        self.keeper.wait().unwrap();
    }
}

#[test]
fn gc_frees_a_nearly_full_disk_without_a_second_copy() {
    // Garbage in segments, and in the main database.
    for (turns, len) in [(3, 3 * MIB), (9, MIB)] {
        let sandbox = Sandbox::new();
        let disk = Disk::under(&sandbox, "24m");
        sandbox.write("kept", noise(100, 6 * MIB));
        sandbox.snapshot();
        for seed in 0..turns {
            sandbox.write("changes", noise(seed, len));
            sandbox.write(format!("small{seed}"), noise(200 + seed, 10_000));
            sandbox.snapshot();
        }
        disk.fill_but_for(256 << 10);
        sandbox.ok(&KEEP_ONE);
        assert!(disk.free() > 8 * MIB - len, "{} free", disk.free());
        sandbox.ok(&["verify"]);
        sandbox.ok(&["export", &ids(&sandbox)[0], "../export"]);
        sandbox.sh("diff -r . ../export");
    }
}

#[test]
fn a_snapshot_too_large_for_the_disk_is_refused_and_says_what_to_exclude() {
    let sandbox = Sandbox::new();
    let disk = Disk::under(&sandbox, "20m");
    sandbox.write("a", "text");
    let (id, free) = (sandbox.snapshot(), disk.free());
    sandbox.write("work/[raw] \"data\"/one", noise(1, 12 * MIB));
    sandbox.write("work/[raw] \"data\"/two", noise(2, 12 * MIB));
    sandbox.write("work/notes", "text");

    let error = sandbox.fails(&["snapshot"], 3, "disk_full");
    assert_eq!(error["paths"], json!(["work/[raw] \"data\""]));
    assert_eq!(ids(&sandbox), [id]);
    // This waits for the collection that the refusal started.
    sandbox.ok(&["gc"]);
    assert!(disk.free() > free - MIB);

    let advice = error["message"].as_str().unwrap().rsplit(".turnback.toml: ").next().unwrap();
    sandbox.write(".turnback.toml", advice);
    assert_eq!(sandbox.ok(&["ls", &sandbox.snapshot()]), ".turnback.toml\na\nwork/notes\n");
}

#[test]
fn the_margin_does_not_block_an_undo() {
    let sandbox = Sandbox::new();
    let disk = Disk::under(&sandbox, "80m");
    sandbox.write("a", "mine");
    sandbox.snapshot();
    sandbox.write("a", noise(0, 2 * MIB + 1000));
    disk.fill_but_for(3 * MIB + MIB / 2);
    sandbox.fails(&["snapshot"], 3, "disk_full");
    sandbox.ok(&["log"]);
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.read("a"), "mine");
}

#[test]
fn an_undo_whose_safety_checkpoint_has_no_room_names_the_cause() {
    let sandbox = Sandbox::new();
    let _disk = Disk::under(&sandbox, "8m");
    sandbox.write("a", "mine");
    sandbox.ok(&["run", "--", "rm", "a"]);
    sandbox.write("large", noise(0, 12 * MIB));
    assert_eq!(sandbox.fails(&["undo"], 3, "disk_full")["paths"], json!(["large"]));
    sandbox.write(".turnback.toml", "exclude = ['/large']");
    sandbox.ok(&["undo"]);
    assert_eq!(sandbox.read("a"), "mine");
}
