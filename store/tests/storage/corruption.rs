//! Random damage to a store's files, which must never come out as a wrong byte.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use turnback_store::{Pinned, RestoreOptions, Result, SnapshotOptions};

use crate::{Files, Project, noise, read_all, rounds, write};

const PAGE: usize = 4096;

struct Subject {
    project: Project,
    checkpoints: Vec<(String, Files)>,
    store: PathBuf,
    sound: Files,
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

impl Subject {
    /// A store with a segment, blocks in its main database, and tables of several pages.
    fn new() -> Self {
        let project = Project::new();
        let snapshot = |turn: u64| {
            for file in (0..6).filter(|file| turn == 0 || file % 3 == turn % 3) {
                let text = format!("file {file} in turn {turn}\n").repeat(40);
                write(&project.root.join(format!("d{}/f{file}", file % 2)), text.as_bytes());
            }
            write(&project.root.join("large"), &noise(turn / 3, 70_000));
            let message = format!("turn {turn} ").repeat(300);
            (project.snapshot(&SnapshotOptions { message, ..Default::default() }), read_all(&project.root))
        };
        let first = snapshot(0).0;
        let mut checkpoints = vec![snapshot(1)];
        project.workspace.forget(&[first], Pinned::Refuse).and_then(|_| project.workspace.gc()).unwrap();
        checkpoints.extend((2..4).map(snapshot));
        let store = project.workspace.store().unwrap().unwrap().dir;
        let sound = read_all(&store);
        assert!(sound.keys().any(|name| name.to_str().unwrap().starts_with("segment")));
        Self { project, checkpoints, store, sound }
    }

    /// Puts back the store and the worktree, and then damages one file.
    fn damage(&self, rng: &mut Rng) -> String {
        fs::remove_dir_all(self.store.parent().unwrap()).unwrap();
        self.checkpoints[2].1.iter().for_each(|(path, bytes)| write(&self.project.root.join(path), bytes));
        self.sound.iter().for_each(|(name, bytes)| write(&self.store.join(name), bytes));
        let databases = self.sound.keys().filter(|name| name.extension().is_some_and(|it| it == "redb"));
        let name = rng
            .choice(databases.map(PathBuf::as_path).chain([Path::new("main.redb")]).collect::<Vec<_>>())
            .unwrap();
        let mut bytes = self.sound[name].clone();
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
        write(&self.store.join(name), &bytes);
        format!("{kind} at {at} in {}", name.display())
    }

    /// Returns the checkpoints that cannot be read. The others must be exact.
    fn unreadable(&self) -> Vec<&str> {
        let fails = |(id, files): &&(String, Files)| {
            refusal(self.project.export(id))
                .inspect(|found| assert!(found == files, "{id} differs"))
                .is_none()
        };
        self.checkpoints.iter().filter(fails).map(|(id, _)| &**id).collect()
    }

    fn restore(&self) {
        let restored =
            refusal(self.project.workspace.restore(&self.checkpoints[0].0, &RestoreOptions::default()));
        assert!(read_all(&self.project.root) == self.checkpoints[if restored.is_some() { 0 } else { 2 }].1);
    }

    fn repair(&self, was_unreadable: bool, tally: &mut Tally) {
        let workspace = &self.project.workspace;
        let repaired = workspace.repair().unwrap();
        let incomplete: Vec<_> = repaired.verified.incomplete.iter().map(|it| it.id.to_string()).collect();
        let unreadable = self.unreadable();
        for id in &unreadable {
            assert!(
                incomplete.iter().any(|it| it == id) || workspace.checkpoint(id).is_err(),
                "{id} is not named"
            );
        }
        *match () {
            () if repaired.is_new_store => &mut tally.new_store,
            () if !unreadable.is_empty() => &mut tally.incomplete,
            () if was_unreadable || !repaired.faults.is_empty() => &mut tally.mended,
            () => &mut tally.harmless,
        } += 1;
        let id = self.project.snapshot(&SnapshotOptions::default());
        workspace.gc().unwrap();
        assert!(self.project.export(&id).unwrap() == read_all(&self.project.root));
        assert_eq!(workspace.verify().unwrap().faults, [""; 0]);
    }
}

/// `None` if the store said that it is damaged, or has lost the checkpoint.
#[track_caller]
fn refusal<T>(result: Result<T>) -> Option<T> {
    result
        .inspect_err(|error| assert!(matches!(error.kind(), "damaged" | "missing_checkpoint"), "{error}"))
        .ok()
}

#[test]
fn a_thousand_corruptions_restore_no_wrong_byte() {
    let (subject, mut tally) = (Subject::new(), Tally::default());
    for seed in 0..rounds(1000) {
        println!("seed {seed}: {}", subject.damage(&mut Rng::with_seed(seed)));
        let was_unreadable = !subject.unreadable().is_empty();
        tally.refused_reads += u64::from(was_unreadable);
        // A restore also writes to the damaged store, so half of the repairs come without one.
        if seed % 16 != 0 {
            subject.restore();
        }
        if seed % 8 == 0 {
            subject.repair(was_unreadable, &mut tally);
        }
    }
    println!("{tally:?}");
    assert!(tally.refused_reads > rounds(300) && tally.mended > 0 && tally.incomplete > 0, "{tally:?}");
}
