//! The store against a plain model, under collection.

mod model;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tempfile::TempDir;
use turnback_store::{Home, Result, SnapshotOptions, Watch, Workspace};

/// Each file's bytes, by its path below some directory.
type Files = BTreeMap<PathBuf, Vec<u8>>;

/// `TURNBACK_TEST_SCALE` multiplies it.
fn rounds(rounds: u64) -> u64 {
    rounds * std::env::var("TURNBACK_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

fn read_all(top: &Path) -> Files {
    let (mut files, mut dirs) = (Files::new(), vec![top.to_owned()]);
    while let Some(dir) = dirs.pop() {
        for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                dirs.push(path);
            } else {
                files.insert(path.strip_prefix(top).unwrap().into(), fs::read(&path).unwrap());
            }
        }
    }
    files
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// The same seed gives the same bytes, so that content comes back after it has become garbage.
fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

struct Project {
    workspace: Workspace,
    root: PathBuf,
    dir: TempDir,
}

impl Project {
    fn new() -> Self {
        // These tests sync many thousands of times, and none of them is about durability.
        let dir = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let root = dir.path().join("root");
        fs::create_dir(&root).unwrap();
        let mut workspace = Workspace::open(Home::at(&dir.path().join("home")).unwrap(), &root).unwrap();
        workspace.settings_mut().watch = Watch::Off;
        Self { workspace, root, dir }
    }

    fn snapshot(&self, options: &SnapshotOptions) -> String {
        self.workspace.snapshot(options).unwrap().checkpoint.id.to_string()
    }

    fn keeping_last(&self, count: u64) -> Workspace {
        let mut workspace = self.workspace.clone();
        (workspace.settings_mut().keep_last, workspace.settings_mut().keep_days) = (count, 0);
        workspace
    }

    fn export(&self, id: &str) -> Result<Files> {
        let target = tempfile::tempdir_in(self.dir.path()).unwrap();
        self.workspace.export(id, target.path()).map(|()| read_all(target.path()))
    }
}
