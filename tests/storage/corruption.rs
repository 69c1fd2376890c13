//! Random damage to a store's files, which must never come out as a wrong byte or as a crash.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;
use fastrand::Rng;
use serde_json::Value;

use super::{noise, store_dir};
use crate::scan::tunable;
use crate::support::{Copy, Item, Ran, Sandbox};

const PAGE: usize = 4096;

struct Subject {
    sandbox: Sandbox,
    checkpoints: Vec<(String, Copy)>,
    store: PathBuf,
    sound: Copy,
}

/// How many of the rounds came to each end.
#[derive(Debug, Default)]
struct Tally {
    refused_reads: u64,
    harmless: u64,
    mended: u64,
    incomplete: u64,
    new_store: u64,
}

fn files(copy: &Copy) -> impl Iterator<Item = (&PathBuf, &[u8])> {
    copy.0.iter().filter_map(|(path, item)| match item {
        Item::File { bytes, .. } => Some((path, &bytes[..])),
        _ => None,
    })
}

impl Subject {
    /// A store with a segment, blocks in its main database, and tables of several pages.
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let snapshot = |turn: u64| {
            for file in (0..6).filter(|file| turn == 0 || file % 3 == turn % 3) {
                sandbox
                    .write(format!("d{}/f{file}", file % 2), format!("{file} in turn {turn}\n").repeat(40));
            }
            sandbox.write("large", noise(turn / 3, 70_000));
            let taken = sandbox.json(&["snapshot", "-m", &format!("turn {turn} ").repeat(300)]);
            (taken["id"].as_str().unwrap().to_owned(), sandbox.copy())
        };
        let first = snapshot(0).0;
        let mut checkpoints = vec![snapshot(1)];
        sandbox.ok(&["forget", &first]);
        sandbox.ok(&["gc"]);
        checkpoints.extend((2..4).map(snapshot));
        let store = store_dir(&sandbox);
        let sound = Copy::of(&store);
        assert!(sound.0.keys().any(|name| name.to_str().unwrap().starts_with("segment")));
        Self { sandbox, checkpoints, store, sound }
    }

    /// Puts back the store and the worktree, and then damages one file.
    fn damage(&self, rng: &mut Rng) -> String {
        fs::remove_dir_all(self.store.parent().unwrap()).unwrap();
        files(&self.checkpoints[2].1).for_each(|(path, bytes)| self.sandbox.write(path, bytes));
        files(&self.sound).for_each(|(name, bytes)| self.sandbox.write(self.store.join(name), bytes));
        let databases =
            files(&self.sound).filter(|(name, _)| name.extension().is_some_and(|it| it == "redb"));
        let (name, bytes) = rng.choice(Vec::from_iter(databases)).unwrap();
        let mut bytes = bytes.to_vec();
        // Much of a file is unused, and what gives it its structure is at the starts of its pages.
        let used: Vec<_> =
            (0..bytes.len()).step_by(PAGE).filter(|at| bytes[*at..][..16] != [0; 16]).collect();
        let page = used[rng.usize(..used.len())];
        let at = page + if rng.bool() { rng.usize(..128) } else { rng.usize(..PAGE) };
        let kind = rng.choice(["flip", "flip", "flips", "zeroed", "truncation"]).unwrap();
        match kind {
            "flip" => bytes[at] ^= 1 << rng.u8(..8),
            "flips" => {
                (0..20).for_each(|_| bytes[used[rng.usize(..used.len())] + rng.usize(..256)] ^= rng.u8(1..))
            }
            "zeroed" => bytes[page..].iter_mut().take(PAGE * rng.usize(1..4)).for_each(|byte| *byte = 0),
            _ => bytes.truncate(if rng.bool() { page } else { at }),
        }
        self.sandbox.write(self.store.join(name), &bytes);
        format!("{kind} at {at} in {}", name.display())
    }

    /// `None` if it says that the store is damaged, or has lost the checkpoint.
    #[track_caller]
    fn attempt(&self, args: &[&str]) -> Option<Value> {
        let ran = Ran::of(self.sandbox.turnback(&["--json"]).args(args));
        let said: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
        let is_refusal = matches!(said["error"]["kind"].as_str(), Some("damaged" | "missing_checkpoint"));
        assert_eq!(ran.code, Some(is_refusal.into()), "{ran:#?}");
        (!is_refusal).then_some(said)
    }

    fn export(&self, id: &str) -> Option<Copy> {
        let target = tempfile::tempdir_in(&self.sandbox.dir).unwrap();
        self.attempt(&["export", id, target.path().to_str().unwrap()]).map(|_| Copy::of(target.path()))
    }

    /// Returns the checkpoints that cannot be read. The others must be exact.
    fn unreadable(&self) -> Vec<&str> {
        let fails = |(id, copy): &&(String, Copy)| {
            self.export(id).inspect(|found| assert!(found == copy, "{id} differs")).is_none()
        };
        self.checkpoints.iter().filter(fails).map(|(id, _)| &**id).collect()
    }

    fn restore(&self) {
        let restored = self.attempt(&["restore", &self.checkpoints[0].0]);
        assert!(self.sandbox.copy() == self.checkpoints[if restored.is_some() { 0 } else { 2 }].1);
    }

    fn repair(&self, was_unreadable: bool, tally: &mut Tally) {
        let repaired = self.sandbox.json(&["verify", "--repair"]);
        let unreadable = self.unreadable();
        for id in &unreadable {
            let is_named = repaired["incomplete"].as_array().unwrap().iter().any(|it| it["id"] == *id);
            assert!(is_named || !super::ids(&self.sandbox).iter().any(|it| it == id), "{id} is not named");
        }
        *match () {
            () if repaired["new_store"] == true => &mut tally.new_store,
            () if !unreadable.is_empty() => &mut tally.incomplete,
            () if was_unreadable || repaired["repaired"][0].is_string() => &mut tally.mended,
            () => &mut tally.harmless,
        } += 1;
        let id = self.sandbox.snapshot();
        self.sandbox.ok(&["gc"]);
        assert!(self.export(&id) == Some(self.sandbox.copy()));
        self.sandbox.ok(&["verify"]);
    }
}

#[test]
fn random_corruptions_restore_no_wrong_byte() {
    let (subject, mut tally) = (Subject::new(), Tally::default());
    let (first, rounds) = (tunable("TURNBACK_TEST_SEED", 0), tunable("TURNBACK_TEST_CORRUPTIONS", 160));
    for seed in first..first + rounds {
        println!("seed {seed}: {}", subject.damage(&mut Rng::with_seed(seed)));
        let was_unreadable = !subject.unreadable().is_empty();
        tally.refused_reads += u64::from(was_unreadable);
        // A restore also writes to the damaged store, so half of the repairs come without one.
        if seed % 8 != 0 {
            subject.restore();
        }
        if seed % 4 == 0 {
            subject.repair(was_unreadable, &mut tally);
        }
    }
    println!("{tally:?}");
    assert!(tally.refused_reads > rounds / 4 && tally.mended > 0 && tally.incomplete > 0, "{tally:?}");
}

#[test]
fn a_panic_that_cannot_unwind_is_reported_as_damage() {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.turnback(&["--json", "snapshot"]).env("TURNBACK_FAULT", "panics:5")).error(1, "damaged");
    sandbox.snapshot();
}

#[test]
fn a_repair_writes_nothing_to_a_damaged_main_database() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["snapshot", "-m", "needle"]);
    let (main, witness) = (store_dir(&sandbox).join("main.redb"), sandbox.dir.join("witness"));
    let damaged = fs::read(&main).unwrap().replace("needle", "noodle");
    fs::write(&main, &damaged).unwrap();
    fs::hard_link(&main, &witness).unwrap();
    assert!(sandbox.json(&["verify", "--repair"])["repaired"][0].is_string());
    assert!(fs::read(witness).unwrap() == damaged);
}
