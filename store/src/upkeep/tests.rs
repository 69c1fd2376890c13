//! What can happen between two steps of a collection, which no caller can bring about on purpose.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::mark::Marks;
use super::reclaim::sweep;
use crate::db::{Census, Custody, RootId};
use crate::history;
use crate::{Home, Pinned, SnapshotOptions, Workspace};

struct Project {
    workspace: Workspace,
    file: PathBuf,
    _dir: TempDir,
}

impl Project {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("root/sub")).unwrap();
        let workspace =
            Workspace::open(Home::at(&dir.path().join("home")).unwrap(), &dir.path().join("root"));
        Self { workspace: workspace.unwrap(), file: dir.path().join("root/sub/a"), _dir: dir }
    }

    fn snapshot(&self, text: &str) -> String {
        fs::write(&self.file, text).unwrap();
        self.workspace.snapshot(&SnapshotOptions::default()).unwrap().checkpoint.id.to_string()
    }

    fn custody(&self) -> (Custody, RootId) {
        let root = self.workspace.home().registration(self.workspace.root()).unwrap().unwrap();
        (self.workspace.home().store(root.store).custody().unwrap(), root.id)
    }
}

#[test]
fn garbage_that_a_snapshot_comes_to_rely_on_after_marking_stays() {
    let project = Project::new();
    let old = ["comes back", "stays dead"].map(|text| project.snapshot(text));
    project.snapshot("current");
    project.workspace.forget(&old, Pinned::Refuse).unwrap();

    let ((custody, _), mut marks) = (project.custody(), Marks::default());
    let census = Census::take(&custody).unwrap();
    marks.mark_all(&custody.layout).unwrap();
    project.snapshot("comes back");
    project.snapshot("current");
    // One file's chunk, and the two pages above it.
    assert_eq!(sweep(&custody, &census, marks).unwrap().len(), 3);
    drop(custody);

    assert_eq!(project.workspace.verify().unwrap().faults, [""; 0]);
}

#[test]
fn a_turn_that_is_pinned_after_retention_has_chosen_it_stays() {
    let project = Project::new();
    let ids = ["a", "b", "c", "d"].map(|text| project.snapshot(text));
    let (custody, root) = project.custody();
    let outline = history::outline(&custody.layout, root).unwrap();
    project.workspace.pin(&ids[1]).unwrap();
    let gone = history::discard(&custody.layout, root, &outline, vec![1, 2, 3, 4]).unwrap();
    assert_eq!(Vec::from_iter(gone), [1, 4]);
}
