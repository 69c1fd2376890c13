//! Random edits and histories, checked against independent copies of the tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::edits::{Editor, for_each_seed};
use super::{begin, end, text};
use crate::support::{Copy, Item, Ran, Sandbox};

pub fn exported(sandbox: &Sandbox, id: &str) -> Copy {
    let dir = sandbox.dir.join("export");
    sandbox.ok(&["export", id, dir.to_str().unwrap()]);
    let copy = Copy::of(&dir);
    sandbox.sh("chmod -R u+w ../export; rm -r ../export");
    copy
}

#[test]
fn every_checkpoint_restores_exactly_after_random_edits() {
    for_each_seed(4, |seed| {
        let sandbox = if seed % 4 == 3 { Sandbox::with_git() } else { Sandbox::new() };
        let mut editor = Editor::new(&sandbox.root, seed);
        let mut taken: Vec<(Value, Copy)> = Vec::new();
        for _ in 0..25 {
            editor.edit(12);
            if let Some((checkpoint, copy)) = editor.rng.choice(&taken).filter(|_| editor.rng.bool()) {
                sandbox.ok(&["restore", &text(&checkpoint["id"])]);
                assert_eq!(sandbox.copy(), *copy);
                if editor.rng.bool() {
                    continue;
                }
            }
            let (checkpoint, copy) = (sandbox.json(&["snapshot"]), sandbox.copy());
            for (other, other_copy) in &taken {
                assert_eq!(other["tree"] == checkpoint["tree"], *other_copy == copy);
            }
            taken.push((checkpoint, copy));
        }
        let (checkpoint, copy) = editor.rng.choice(&taken).unwrap();
        assert_eq!(exported(&sandbox, &text(&checkpoint["id"])), *copy);
    });
}

/// A random history, and what the test knows of it.
struct History<'a> {
    sandbox: &'a Sandbox,
    editor: Editor<'a>,
    has_git: bool,
    /// Whether ignore rules and a size limit come and go, so that not everything is covered.
    has_gaps: bool,
    ids: Vec<String>,
    /// The files and symlinks at both ends of each turn that has an end.
    turns: HashMap<String, [Leaves; 2]>,
    /// Each safety checkpoint, with what was staged when it was taken.
    staged: Vec<(String, String)>,
}

type Leaves = BTreeMap<PathBuf, Item>;

fn leaves(copy: Copy) -> Leaves {
    copy.0.into_iter().filter(|(_, item)| !matches!(item, Item::Dir { .. })).collect()
}

const SESSIONS: [&str; 2] = ["A", "B"];

impl History<'_> {
    fn one_in(&mut self, count: usize) -> bool {
        self.editor.rng.usize(..count) == 0
    }

    fn edit(&mut self) {
        self.editor.edit(5);
        if self.has_gaps && self.one_in(3) {
            let choice = self.editor.rng.usize(..4);
            if self.one_in(3) {
                // A staged blob over the limit would not be kept.
                let limit = if self.has_git { "" } else { "max_file_size = '300B'" };
                self.settings(["", "", limit, "exclude = ['b']"][choice]);
            } else {
                // An earlier edit may have made it a directory.
                let _ = fs::write(
                    self.sandbox.root.join(".gitignore"),
                    ["", "*.log", "a/", "/b\n.gitignore"][choice],
                );
            }
        }
        if self.has_git && self.one_in(2) {
            let words = ["add -A", "add -N .", "add a", "rm -qrf --cached b", "read-tree --empty"];
            Ran::of(self.sandbox.command("git").args(words[self.editor.rng.usize(..5)].split(' ')));
        }
    }

    fn settings(&self, text: &str) {
        self.sandbox.write("../home/.config/turnback/config.toml", text);
    }

    fn index(&self) -> String {
        if self.has_git { self.sandbox.git(&["ls-files", "--stage"]) } else { String::new() }
    }

    fn turn(&mut self) {
        let session = SESSIONS[self.editor.rng.usize(..2)];
        let (id, before) = (begin(self.sandbox, session, ""), self.sandbox.copy());
        self.edit();
        if !self.one_in(5) {
            self.ids.push(end(self.sandbox, session));
            self.turns.insert(id.clone(), [before, self.sandbox.copy()].map(leaves));
        }
        self.ids.push(id);
    }

    /// Returns whether the command went through.
    fn go_back(&mut self) -> bool {
        let id = self.editor.rng.choice(&self.ids).unwrap().clone();
        let mut args = match self.editor.rng.usize(..10) {
            0..3 => vec!["undo"],
            3 => vec!["undo", "--session", "A"],
            4 => vec!["undo", &id],
            5 => vec!["undo", "--to", &id],
            6..8 => vec!["redo"],
            _ => vec!["restore", &id],
        };
        args.extend((args[0] != "restore" && self.one_in(3)).then_some("--overwrite"));
        let mut command = self.sandbox.turnback(&["--json"]);
        command.args(&args);
        let is_partial = self.one_in(6);
        if is_partial {
            command.arg("--").arg(self.editor.path());
        }
        println!("{:?}", Vec::from_iter(command.get_args()));

        let (before, index) = (self.sandbox.copy(), self.index());
        let ran = Ran::of(&mut command);
        let (done, after) = (serde_json::from_str::<Value>(&ran.stdout).unwrap(), self.sandbox.copy());
        if ran.code != Some(0) {
            let kind = text(&done["error"]["kind"]);
            assert!(
                ["nothing_to_undo", "missing_path", "conflict", "overlap", "in_the_way"].contains(&&*kind),
                "{ran:?}"
            );
            assert!(!ran.stdout.contains("while turnback was working"), "{ran:?}");
            assert_eq!((after, self.index()), (before, index));
            return false;
        }
        assert_eq!(ran.stderr, "");
        let safety = text(&done["safety"]);
        let [before, after, saved] = [before, after, exported(self.sandbox, &safety)].map(leaves);
        for (path, item) in &before {
            assert!(after.get(path) == Some(item) || saved.get(path) == Some(item), "{path:?} is lost");
        }
        if args[0] == "undo" && !is_partial && !args.contains(&"--overwrite") {
            self.check_undo(&done, &before, &after);
        }
        self.staged.push((safety.clone(), index));
        self.ids.extend([safety, text(&done["restored"])]);
        true
    }

    /// What the turn did not change stays, and what nobody has changed since goes back.
    fn check_undo(&self, done: &Value, before: &Leaves, after: &Leaves) {
        let [subject] = &done["subjects"].as_array().unwrap()[..] else { return };
        let Some([start, end]) = self.turns.get(&text(&subject["id"])) else { return };
        for path in BTreeSet::from_iter([before, after, start].into_iter().flat_map(BTreeMap::keys)) {
            if start.get(path) == end.get(path) {
                assert_eq!(after.get(path), before.get(path), "{path:?} was not the turn's");
            } else if before.get(path) == end.get(path) && !self.has_gaps {
                assert_eq!(after.get(path), start.get(path), "{path:?} was not taken back");
            }
        }
    }

    /// Git has let go of most that was staged, so this works only if the store kept it.
    fn check_staged(&mut self) {
        for (safety, index) in self.editor.rng.choose_multiple(&self.staged, 4) {
            self.sandbox.sh("git read-tree --empty; git prune; rm -rf ./* .gitignore");
            self.sandbox.ok(&["restore", safety]);
            assert_eq!(self.index(), *index);
            self.sandbox.git(&["write-tree"]);
        }
    }
}

#[test]
fn no_command_in_a_random_history_loses_anything() {
    for_each_seed(6, |seed| {
        let (has_git, has_gaps) = (seed % 3 == 2, seed % 2 == 1);
        let sandbox = &if has_git { Sandbox::with_git() } else { Sandbox::new() };
        let (editor, (ids, turns, staged)) = (Editor::new(&sandbox.root, seed), Default::default());
        let mut history = History { sandbox, editor, has_git, has_gaps, ids, turns, staged };
        history.editor.edit(40);
        history.turn();
        let mut successes = 0;
        while successes < 12 {
            match history.editor.rng.usize(..10) {
                0..3 => history.turn(),
                3..5 => history.edit(),
                _ => successes += usize::from(history.go_back()),
            }
        }
        if has_git {
            history.check_staged();
        }
    });
}
