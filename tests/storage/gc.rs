//! Collection frees all garbage and nothing else, however it is interrupted.

use std::fs;

use super::{KEEP_ONE, disk_usage, ids, noise, store_dir};
use crate::support::{Copy, Ran, Sandbox};

fn with_fault(sandbox: &Sandbox, args: &[&str], fault: &str, step: u64) -> Ran {
    Ran::of(sandbox.turnback(args).env("TURNBACK_FAULT", format!("{fault}:{step}")))
}

fn assert_exports(sandbox: &Sandbox, id: &str, expected: &Copy) {
    let target = tempfile::tempdir_in(&sandbox.dir).unwrap();
    sandbox.ok(&["export", id, target.path().to_str().unwrap()]);
    assert!(Copy::of(target.path()) == *expected);
}

#[test]
fn a_kill_or_a_power_cut_anywhere_in_gc_loses_nothing_and_leaks_nothing() {
    let sandbox = Sandbox::new();
    // A segment and the main database, each partly garbage.
    sandbox.write("stays", noise(0, 100_000));
    for (seed, len) in [(1, 2_200_000), (2, 600_000), (3, 100_000)] {
        sandbox.write("changes", noise(seed, len));
        sandbox.snapshot();
    }
    let (id, files) = (ids(&sandbox).remove(0), sandbox.copy());
    sandbox.sh("cp -a ../home ../saved");
    sandbox.ok(&KEEP_ONE);
    let (size, objects) = (disk_usage(&sandbox), sandbox.json(&["verify"])["objects"].clone());
    assert!(size < 450_000, "{size}");

    let mut rng = fastrand::Rng::with_seed(0);
    let (mut step, mut kills) = (0, 0);
    loop {
        sandbox.sh("rm -r ../home; cp -a ../saved ../home");
        let fault = ["kill", "power", "error"][kills % 3];
        let ran = with_fault(&sandbox, &KEEP_ONE, fault, step);
        if !ran.stderr.contains("injected fault") {
            break;
        }
        assert_exports(&sandbox, &id, &files);
        sandbox.ok(&KEEP_ONE);
        assert_eq!(sandbox.json(&["verify"])["objects"], objects, "{fault}:{step}");
        assert!(disk_usage(&sandbox) <= size + 50_000, "{fault}:{step} leaks");
        (step, kills) = (step + rng.u64(1..8), kills + 1);
    }
    assert!(kills > 20, "{kills}");
}

#[test]
fn killed_snapshots_leak_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("stays", "text");
    sandbox.snapshot();
    for step in 0..16 {
        sandbox.write("large", noise(step, 2_200_000));
        let mut snapshot = sandbox.turnback(&["snapshot"]);
        snapshot.env("TURNBACK_FAULT", format!("kill:{}", step * 14)).env("TURNBACK_FAULT_HURRY", "1");
        Ran::of(&mut snapshot);
    }
    sandbox.sh("rm large");
    sandbox.snapshot();
    assert!(disk_usage(&sandbox) > 2_000_000);
    sandbox.ok(&KEEP_ONE);
    assert!(disk_usage(&sandbox) < 200_000);
    sandbox.ok(&["verify"]);
}

#[test]
fn the_stat_cache_and_staged_content_keep_their_objects() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("echo base > a; echo '*.log' > .gitignore; git add .; git commit -qm base");
    sandbox.sh("echo staged > a; git add a; echo edited > a; echo x > x.log");
    sandbox.snapshot();
    sandbox.ok(&["gc", "--keep-last", "0", "--keep-days", "0"]);
    assert_eq!(ids(&sandbox).len(), 0);
    sandbox.ok(&["verify"]);

    let id = sandbox.snapshot();
    sandbox.sh("git reset -q --hard; git prune --expire=now");
    sandbox.ok(&["status"]);
    let mut gc = sandbox.turnback(&KEEP_ONE);
    Ran::of(gc.env("TURNBACK_FAULT_HURRY", "1")).ok();
    sandbox.ok(&["restore", &id]);
    assert_eq!([sandbox.read("a"), sandbox.git(&["show", ":a"])], ["edited\n", "staged\n"]);
}

#[test]
fn an_unfinished_first_snapshot_keeps_its_progress() {
    let sandbox = Sandbox::new();
    (0..8).for_each(|seed| sandbox.write(format!("d{seed}/f"), noise(seed, 50_000)));
    for step in (20..).step_by(10) {
        let mut snapshot = sandbox.turnback(&["snapshot"]);
        snapshot.env("TURNBACK_FAULT", format!("kill:{step}")).env("TURNBACK_FAULT_HURRY", "1");
        assert_eq!(Ran::of(&mut snapshot).code, None);
        sandbox.ok(&KEEP_ONE);
        if sandbox.json(&["verify"])["objects"].as_u64().unwrap() > 1 {
            break;
        }
    }
    assert_eq!(ids(&sandbox).len(), 0);
    assert_exports(&sandbox, &sandbox.snapshot(), &sandbox.copy());
}

#[test]
fn a_killed_restore_can_be_rolled_back_after_its_store_was_collected() {
    let sandbox = Sandbox::with_git();
    sandbox.sh("echo old > a; echo old > b; git add .; git commit -qm a; git worktree add -q ../linked");
    let old = sandbox.snapshot();
    sandbox.ok(&["-C", "../linked", "snapshot"]);
    sandbox.sh("echo new > a; echo new > b; echo new > c");
    let before = sandbox.copy();
    for step in 0.. {
        assert_eq!(with_fault(&sandbox, &["restore", &old], "kill", step).code, None);
        if sandbox.copy() != before {
            break;
        }
    }
    // From the other worktree, so that nothing rolls it back first, and after its safety's 14 days.
    sandbox.write("../home/.config/turnback/config.toml", "keep_last = 0\nkeep_days = 0");
    Ran::of(sandbox.turnback(&["-C", "../linked", "gc"]).env("TURNBACK_FAULT_CLOCK", "2000000")).ok();
    sandbox.fails(&["ls", &old], 1, "missing_checkpoint");
    assert_eq!(sandbox.copy(), before);
}

#[test]
fn nothing_is_left_of_a_forgotten_secret() {
    let sandbox = Sandbox::new();
    let (secret, prompt) = (noise(1, 64), "the password is swordfish");
    sandbox.write("stays", noise(2, 5000));
    sandbox.write("key", [noise(3, 2000), secret.clone(), noise(4, 2000)].concat());
    sandbox.ok(&["snapshot", "-m", prompt, "--session", "careless"]);
    sandbox.sh("rm key");
    sandbox.snapshot();
    let is_stored = |bytes: &[u8]| {
        let files =
            fs::read_dir(store_dir(&sandbox)).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
        files.into_iter().any(|file| bstr::ByteSlice::contains_str(&file[..], bytes))
    };
    assert!(is_stored(&secret) && is_stored(prompt.as_bytes()));
    sandbox.ok(&["forget", "--session", "careless"]);
    sandbox.ok(&["gc"]);
    assert!(!is_stored(&secret) && !is_stored(prompt.as_bytes()));
}

#[test]
fn a_large_database_that_changes_a_little_costs_only_its_changed_chunks() {
    let (sandbox, mut database) = (Sandbox::new(), noise(0, 8 << 20));
    sandbox.write("app.db", &database);
    sandbox.snapshot();
    let before = disk_usage(&sandbox);
    for turn in 1..=4 {
        database[turn * 1_500_000..][..4096].fill(turn as u8);
        sandbox.write("app.db", &database);
        sandbox.snapshot();
    }
    assert!(disk_usage(&sandbox) - before < 4 * 400_000);
    sandbox.ok(&KEEP_ONE);
    assert!(disk_usage(&sandbox) < before + 100_000);
    assert_exports(&sandbox, &ids(&sandbox)[0], &sandbox.copy());
}
