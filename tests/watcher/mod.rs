//! The watcher only makes snapshots faster: what it sees, and how it lives and ends.

#![cfg(target_os = "linux")]

mod changes;
mod churn;
mod doubts;
mod life;
mod model;

use std::fs::{self, File};
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use memmap2::MmapMut;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::scan::unprivileged;
use crate::support::{Ran, Sandbox};

/// A project whose watcher ends with the test.
struct Watched(Sandbox);

impl Watched {
    /// Runs `script` in the project, and returns once snapshots rely on a watcher.
    fn after(script: &str) -> Self {
        let watched = Self(Sandbox::new());
        watched.sh(script);
        watched.start();
        watched.rely();
        watched
    }

    fn run(&self, args: &[&str]) -> Command {
        let mut command = unprivileged(self, &["--json"]);
        command.args(args).env("TURNBACK_WATCH", "auto");
        command
    }

    fn start(&self) -> Pid {
        pid(&Ran::of(&mut self.run(&["watch", "start"])).json()).unwrap()
    }

    fn take(&self) -> Value {
        Ran::of(&mut self.run(&["snapshot"])).json()
    }

    fn status(&self) -> Value {
        Ran::of(&mut self.run(&["watch", "status"])).json()
    }

    fn pid(&self) -> Pid {
        pid(&self.status()).unwrap()
    }

    /// Takes snapshots until one has needed no sweep.
    #[track_caller]
    fn rely(&self) {
        wait_until("a snapshot relies on the watcher", || self.take()["scan"] == "watcher");
    }

    /// A snapshot that has no reason to sweep, unless the machine is very busy.
    #[track_caller]
    fn take_from_watcher(&self) -> Value {
        let snapshot = self.take();
        assert!(snapshot["sweep_reason"].as_str().is_none_or(|why| why.contains("in time")), "{snapshot:#}");
        snapshot
    }

    /// Fails unless a sweep into an empty store finds just what `snapshot` did.
    #[track_caller]
    fn assert_exact(&self, snapshot: &Value, context: &str) {
        let home = tempfile::tempdir_in(&self.dir).unwrap();
        let in_empty_store = |args: &[&str]| Ran::of(self.run(args).env("TURNBACK_HOME", home.path())).json();
        let fresh = in_empty_store(&["snapshot"]);
        assert_eq!(fresh["scan"], "sweep");
        assert_eq!(snapshot["skipped"], fresh["skipped"], "{context}");
        if snapshot["tree"] != fresh["tree"] {
            let [ours, theirs] = [snapshot, &fresh].map(|each| each["id"].as_str().unwrap());
            self.json(&["export", ours, "../watched"]);
            in_empty_store(&["export", theirs, "../swept"]);
            let difference = self.sh("cd ..; diff -r --no-dereference watched swept || true");
            panic!("{context}: the trees differ after a scan by {}:\n{difference}", snapshot["scan"]);
        }
    }
}

impl Deref for Watched {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = self.command("chmod").args(["-R", "u+rwX", ".."]).output();
        let _ = self.run(&["watch", "stop"]).output();
    }
}

fn pid(status: &Value) -> Option<Pid> {
    Pid::from_raw(status["pid"].as_i64()? as i32)
}

#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Whether every thread of a process is in one of these states. One that is gone has none.
fn is_in_state(pid: Pid, states: &str) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    stats.all(|stat| states.contains(&stat.rsplit_once(") ").unwrap().1[..1]))
}

fn wait_for_exit(pid: Pid) {
    wait_until("the watcher exits", || is_in_state(pid, "ZX"));
}

/// Holds a watcher still, so that events pile up.
struct Paused(Pid);

impl Paused {
    fn new(pid: Pid) -> Self {
        kill_process(pid, Signal::STOP).unwrap();
        wait_until("the watcher stands still", || is_in_state(pid, "T"));
        Self(pid)
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}

/// Raises more events in `dir` than the kernel queues.
fn flood(dir: &Path) {
    let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
    // The kernel merges an event with an equal one just before it.
    let paths = ["flood-1", "flood-2"].map(|name| dir.join(name));
    let files = paths.each_ref().map(|path| File::create(path).unwrap());
    (0..=limit.trim().parse().unwrap()).for_each(|count: usize| files[count % 2].set_len(0).unwrap());
    paths.iter().for_each(|path| fs::remove_file(path).unwrap());
}

/// `None` for a file that is empty or closed to us.
#[allow(unsafe_code)]
fn map(path: &Path) -> Option<MmapMut> {
    let file = File::options().read(true).write(true).open(path).ok()?;
    // SAFETY: nothing else writes to a test's file while the test maps it.
    unsafe { MmapMut::map_mut(&file) }.ok().filter(|bytes| !bytes.is_empty())
}
