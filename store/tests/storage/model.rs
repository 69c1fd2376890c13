//! Random snapshots, restores, pins, forgets and collections, against a list of copies.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use fastrand::Rng;
use turnback_store::{Pinned, RestoreOptions, SnapshotOptions};

use crate::{Files, Project, noise, read_all, rounds, write};

struct Kept {
    id: String,
    files: Files,
    session: &'static str,
    is_open_turn: bool,
    is_safety: bool,
    is_pinned: bool,
    /// The other end of its turn or restore.
    partner: Option<String>,
}

struct Model {
    project: Project,
    rng: Rng,
    kept: Vec<Kept>,
}

impl Model {
    fn edit(&mut self) {
        let Self { project, rng, .. } = self;
        for _ in 0..rng.usize(..4) {
            let path = project.root.join(format!("d{}/f{}", rng.u8(..3), rng.u8(..4)));
            match rng.u8(..40) {
                // Enough for a segment, and enough for a list of chunks.
                0 => write(&path, &noise(rng.u64(..2), 2_200_000)),
                1..5 => write(&path, &noise(rng.u64(..3), rng.usize(3..6) * 100_000)),
                5..14 => drop(fs::remove_file(path)),
                _ => write(&path, &noise(rng.u64(..12), 300)),
            }
        }
    }

    /// Adds a checkpoint, which ends its session's open turn. Returns the beginning of that.
    fn push(&mut self, id: String, session: &'static str, files: Files) -> Option<String> {
        let open = self.kept.iter_mut().find(|kept| kept.session == session && kept.is_open_turn);
        let closed = open.map(|begin| {
            (begin.is_open_turn, begin.partner) = (false, Some(id.clone()));
            begin.id.clone()
        });
        let (is_open_turn, is_safety, is_pinned, partner) = Default::default();
        self.kept.push(Kept { id, files, session, is_open_turn, is_safety, is_pinned, partner });
        closed
    }

    fn newest(&mut self) -> &mut Kept {
        self.kept.last_mut().unwrap()
    }

    fn snapshot(&mut self) {
        self.edit();
        let (session, ends_turn) = (self.rng.choice(["a", "b"]).unwrap(), self.rng.bool());
        let id = self.project.snapshot(&SnapshotOptions {
            session: Some(session.into()),
            ends_turn,
            ..Default::default()
        });
        let closed = self.push(id, session, read_all(&self.project.root));
        self.newest().is_open_turn = !ends_turn;
        self.newest().partner = closed.filter(|_| ends_turn);
    }

    fn restore(&mut self, index: usize) {
        self.edit();
        let (before, Kept { id, session, files, .. }) = (read_all(&self.project.root), &self.kept[index]);
        let done = self.project.workspace.restore(id, &RestoreOptions::default()).unwrap();
        let (session, after) = (*session, files.clone());
        assert!(read_all(&self.project.root) == after);
        let (Some(safety), Some(restored)) = (done.safety, done.restored) else { return };
        self.push(safety.to_string(), session, before);
        (self.newest().is_safety, self.newest().partner) = (true, Some(restored.to_string()));
        self.push(restored.to_string(), session, after);
        self.newest().partner = Some(safety.to_string());
    }

    fn forget(&mut self, is_chosen: impl Fn(&Kept) -> bool, result: turnback_store::Result<u64>) {
        if self.kept.iter().any(|kept| is_chosen(kept) && kept.is_pinned) {
            assert_eq!(result.unwrap_err().kind(), "pinned");
        } else {
            assert_eq!(result.unwrap(), self.kept.extract_if(.., |kept| is_chosen(kept)).count() as u64);
        }
    }

    fn gc(&mut self) {
        let keep_last = self.rng.usize(..8);
        let chosen = self
            .kept
            .iter()
            .rev()
            .enumerate()
            .filter(|(age, it)| *age < keep_last || it.is_pinned || it.is_safety);
        let stay: BTreeSet<_> =
            chosen.flat_map(|(_, it)| it.partner.clone().into_iter().chain([it.id.clone()])).collect();
        let removed = self.kept.extract_if(.., |kept| !stay.contains(&kept.id)).count() as u64;
        let workspace = self.project.keeping_last(keep_last as u64);
        for collected in [workspace.gc_dry_run().unwrap(), workspace.gc().unwrap()] {
            assert_eq!((collected.removed, collected.kept), (removed, self.kept.len() as u64));
        }
        let listed = workspace.checkpoints(None, usize::MAX).unwrap();
        assert!(
            listed
                .iter()
                .rev()
                .map(|it| it.checkpoint.id.to_string())
                .eq(self.kept.iter().map(|it| it.id.clone()))
        );
        for Kept { id, files, .. } in &self.kept {
            assert!(self.project.export(id).unwrap() == *files, "{id} differs");
        }
        assert_eq!(workspace.verify().unwrap().faults, [""; 0]);
    }

    fn act(&mut self) {
        if self.kept.is_empty() {
            return self.snapshot();
        }
        let index = self.rng.usize(..self.kept.len());
        let (id, session, workspace) =
            (self.kept[index].id.clone(), self.kept[index].session, self.project.workspace.clone());
        match self.rng.u8(..30) {
            0..4 => self.gc(),
            4..6 => self.kept[index].is_pinned = workspace.pin(&id).unwrap().is_pinned,
            6..9 => self.kept[index].is_pinned = workspace.unpin(&id).unwrap().is_pinned,
            9..12 => {
                self.forget(|kept| kept.id == id, workspace.forget(std::slice::from_ref(&id), Pinned::Refuse))
            }
            12 => {
                self.forget(|kept| kept.session == session, workspace.forget_session(session, Pinned::Refuse))
            }
            13 => self.restore(index),
            _ => self.snapshot(),
        }
    }
}

#[test]
fn every_kept_checkpoint_exports_exactly_and_all_else_is_freed() {
    for seed in 0..rounds(5) {
        println!("seed {seed}");
        let mut model = Model { project: Project::new(), rng: Rng::with_seed(seed), kept: Vec::new() };
        (0..100).for_each(|_| model.act());
        model.gc();

        let (project, fresh) = (&model.project, Project::new());
        let ids: Vec<_> = model.kept.iter().map(|kept| kept.id.clone()).collect();
        project.workspace.forget(&ids, Pinned::Delete).unwrap();
        for project in [project, &fresh] {
            fs::remove_dir_all(&project.root).unwrap();
            write(&project.root.join("only"), b"this");
            project.snapshot(&SnapshotOptions::default());
        }
        assert!(project.workspace.gc().unwrap().size_after < 200_000);
        assert_eq!(project.workspace.verify().unwrap().objects, fresh.workspace.verify().unwrap().objects);
    }
}

#[test]
fn snapshots_and_restores_lose_nothing_to_a_collection_beside_them() {
    let mut model = Model { project: Project::new(), rng: Rng::with_seed(7), kept: Vec::new() };
    model.snapshot();
    let (collector, is_done) = (model.project.keeping_last(4), AtomicBool::new(false));
    std::thread::scope(|threads| {
        let collecting = threads.spawn(|| {
            let runs = std::iter::repeat_with(|| collector.gc().unwrap().removed);
            runs.take_while(|_| !is_done.load(SeqCst)).sum::<u64>()
        });
        let working = threads.spawn(|| {
            for round in 0..rounds(150) {
                if round % 25 == 24 {
                    model.restore(model.kept.len() - 2)
                } else {
                    model.snapshot()
                }
                for Kept { id, files, .. } in model.kept.iter().rev().take(2) {
                    assert!(model.project.export(id).unwrap() == *files, "{id} differs");
                }
            }
        });
        let worked = working.join();
        is_done.store(true, SeqCst);
        worked.unwrap();
        assert!(collecting.join().unwrap() > 0);
    });
    assert_eq!(model.project.workspace.verify().unwrap().faults, [""; 0]);
}
