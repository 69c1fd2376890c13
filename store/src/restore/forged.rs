//! A store that was made by hand cannot write outside the root, or into `.git`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::journal::{Journal, Phase, RepoJournal};
use crate::db::{Access, Db, RootId};
use crate::git::{IndexEntry, Staged, StagedPath};
use crate::history::{self, Action, Checkpoint, Draft, Role};
use crate::object::{Content, Entry, Id, Kind, Node, Page, Reason, codec};
use crate::state::State;
use crate::{Home, RelPath, RestoreOptions, SnapshotOptions, Workspace, content};

struct Forger {
    dir: tempfile::TempDir,
    workspace: Workspace,
    honest: Checkpoint,
}

impl Forger {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let script = "git init -q root; git init -q other; git init -q root/nested; ln -s ../other root/link";
        sh(dir.path().into(), script);
        let home = Home::at(&dir.path().join("store")).unwrap();
        let workspace = Workspace::open(home, &dir.path().join("root")).unwrap();
        let honest = workspace.snapshot(&SnapshotOptions::default()).unwrap().checkpoint;
        Self { dir, workspace, honest }
    }

    fn with_db<T>(&self, work: impl FnOnce(&Db, RootId) -> T) -> T {
        let (home, root) = (self.workspace.home(), self.workspace.root());
        let registration = home.registration(root).unwrap().unwrap();
        work(&Db::open(&home.store(registration.store), Access::Write).unwrap(), registration.id)
    }

    /// Records the honest state as `change` leaves it.
    fn forge(&self, change: impl FnOnce(&Db, &mut State)) -> String {
        self.with_db(|db, root| {
            let (mut state, role) = (self.honest.state.clone(), Role::End { begin: None });
            change(db, &mut state);
            let draft = Draft { session: "forger", message: "", state, role, holder: None };
            db.commit(|writer| history::append(writer, root, draft)).unwrap().id.to_string()
        })
    }

    /// Leaves the journal of a restore that was killed, as `change` leaves it.
    fn forge_journal(&self, change: impl FnOnce(&Db, &mut Journal)) {
        let mut journal = Journal {
            action: Action::Restore,
            safety: self.honest.id,
            before: Id::EMPTY,
            after: Id::EMPTY,
            linked: Default::default(),
            root_mode: 0o755,
            repos: Vec::new(),
            takes_back: None,
            is_committed: false,
        };
        self.with_db(|db, root| {
            change(db, &mut journal);
            db.commit(|writer| writer.put(root, b"", &journal)).unwrap();
            journal.enter(db, Some(Phase::Swapping)).unwrap();
        });
    }

    /// All that must not change. Restaging may touch the root's own index and objects.
    fn guarded(&self) -> String {
        let allowed =
            r"-path ./store -o -path ./root/.git/objects -o -path ./root/.git/index -o -name export";
        let script =
            format!(r"find . \( {allowed} \) -prune -o -type d -print -o -printf '%p %s %C@\n' | sort");
        sh(self.dir.path().into(), &script)
    }

    /// The kind of the error, unless the restore went through.
    #[track_caller]
    fn restore_harmlessly(&self, id: &str) -> Option<&'static str> {
        let (before, export) = (self.guarded(), self.dir.path().join("export"));
        let result = self.workspace.restore(id, &RestoreOptions::default());
        drop(self.workspace.export(id, &export));
        assert!(!export.join(".git").exists());
        drop(fs::remove_dir_all(export));
        assert_eq!(self.guarded(), before);
        result.err().map(|error| error.kind())
    }
}

fn sh(dir: PathBuf, script: &str) -> String {
    let mut command = Command::new("sh");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &dir);
    let output = command.args(["-ec", script]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn file(db: &Db) -> Node {
    Node::File { mode: 0o755, content: content::write_bytes(db, b"forged").unwrap() }
}

fn tree(db: &Db, entries: Vec<(&str, Node)>) -> Id {
    let entries = entries.into_iter().map(|(name, node)| Entry { name: name.into(), node }).collect();
    db.put(Kind::Page, &codec::encode(&Page::Leaf(entries))).unwrap()
}

fn dir_with_file(db: &Db) -> Node {
    Node::Dir { mode: 0o755, tree: tree(db, vec![("forged", file(db))]) }
}

fn staged(db: &Db, path: &str, intent_to_add: bool) -> Option<Content> {
    let oid = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391".into();
    let content = content::write_bytes(db, b"").ok();
    let in_index = vec![IndexEntry { stage: 0, mode: 0o100644, oid, intent_to_add, content }];
    let mut staged = Staged::default();
    staged.set(&RelPath::new(path), StagedPath { in_head: Vec::new(), in_index });
    staged.store(db).unwrap()
}

#[test]
fn by_a_name_in_a_tree() {
    let forger = Forger::new();
    let absolute = format!("{}/other/new", forger.dir.path().display());
    for name in ["..", ".", "", "../other/new", "link/new", &absolute, ".git", ".GiT", ".g\u{200c}it", "a\0b"]
    {
        let id = forger.forge(|db, state| state.trees.files = tree(db, vec![(name, dir_with_file(db))]));
        assert_eq!(forger.restore_harmlessly(&id), Some("damaged"), "{name:?}");
    }
}

#[test]
fn by_a_symlink_and_a_directory_of_one_name() {
    let forger = Forger::new();
    let id = forger.forge(|db, state| {
        let link = Node::Symlink { target: "../other".into() };
        state.trees.files = tree(db, vec![("twice", link), ("twice", dir_with_file(db))]);
    });
    assert_eq!(forger.restore_harmlessly(&id), Some("damaged"));
}

#[test]
fn by_a_tree_that_reaches_into_a_repository() {
    let forger = Forger::new();
    let id = forger.forge(|db, state| state.trees.files = tree(db, vec![("nested", dir_with_file(db))]));
    assert_eq!(forger.restore_harmlessly(&id), Some("in_the_way"));
    let id = forger
        .forge(|db, state| state.trees.files = tree(db, vec![(".git", Node::LeftOut(Reason::Ignored))]));
    assert!(forger.restore_harmlessly(&id).is_some());
}

#[test]
fn by_a_commit_id_that_git_would_take_for_an_option() {
    let forger = Forger::new();
    let id = forger.forge(|_, state| state.repos[0].head.commit = Some("--output=../other/new".into()));
    assert_eq!(forger.restore_harmlessly(&id), Some("damaged"));
}

#[test]
fn by_a_staged_path() {
    let forger = Forger::new();
    let absolute = format!("{}/other/new", forger.dir.path().display());
    for path in ["../../../../other/new", "../other/new", &absolute, ".git/hooks/new"] {
        for intent_to_add in [false, true] {
            forger.restore_harmlessly(
                &forger.forge(|db, state| state.repos[0].staged = staged(db, path, intent_to_add)),
            );
            assert_eq!(sh(forger.workspace.root().into(), "git ls-files"), "");
        }
    }
}

#[test]
fn by_a_journal_that_names_another_repository() {
    for dir in ["../other", "link"] {
        let forger = Forger::new();
        forger.forge_journal(|db, journal| {
            let (head, staged_before) = (forger.honest.head().unwrap().clone(), staged(db, "new", false));
            journal.repos.push(RepoJournal {
                dir: RelPath::new(dir),
                head,
                staged_before,
                staged_after: None,
            });
        });
        assert_eq!(forger.restore_harmlessly(&forger.honest.id.to_string()), None);
    }
}

#[test]
fn by_a_journal_whose_tree_is_unsound_which_is_given_up() {
    let forger = Forger::new();
    forger.forge_journal(|db, journal| journal.before = tree(db, vec![("..", dir_with_file(db))]));
    assert_eq!(forger.restore_harmlessly(&forger.honest.id.to_string()), None);
    assert!(forger.workspace.monitor().take_notices()[0].contains("cannot be rolled back"));
}
