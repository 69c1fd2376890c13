//! A snapshot holds exactly the files that real git tracks or would offer to add.
//!
//! `TURNBACK_TEST_SEED` and `TURNBACK_TEST_ROUNDS` choose another or a longer run.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::BString;
use fastrand::Rng;

use super::patterns::{ignore_file, name, path, pick};
use super::{names, path_of, tunable};
use crate::support::{Copy, Item, Sandbox};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Repository,
    /// Git's directory lies elsewhere, where turnback does not see it.
    Plain,
    /// The repository lies in the root, under `nested_repos = "include"`.
    Nested,
    /// The root is a directory in the repository.
    Subdirectory,
}

struct Trial {
    sandbox: Sandbox,
    layout: Layout,
    rng: Rng,
    /// Where the random files go.
    files: PathBuf,
    work_tree: PathBuf,
    git_dir: PathBuf,
    folds_case: bool,
}

impl Trial {
    fn new(layout: Layout, seed: u64) -> Self {
        let sandbox = Sandbox::new();
        let is_inside = matches!(layout, Layout::Nested | Layout::Subdirectory);
        let files = if is_inside { sandbox.root.join("inner") } else { sandbox.root.clone() };
        let work_tree = if layout == Layout::Nested { files.clone() } else { sandbox.root.clone() };
        let git_dir =
            if layout == Layout::Plain { sandbox.dir.join("unseen") } else { work_tree.join(".git") };
        fs::create_dir_all(&files).unwrap();
        if layout == Layout::Nested {
            sandbox.write(".turnback.toml", "nested_repos = 'include'");
            sandbox.write(".gitignore", "a\n.*\n!/inner");
        } else if layout == Layout::Subdirectory {
            // A repository has no say over a root that it ignores as a whole.
            sandbox.write(".gitignore", "!/inner");
        }
        let trial =
            Self { sandbox, layout, rng: Rng::with_seed(seed), files, work_tree, git_dir, folds_case: false };
        names(&mut trial.git("init -q"));
        trial
    }

    fn git(&self, words: &str) -> Command {
        let mut git = self.sandbox.command("git");
        git.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.work_tree).current_dir(&self.files);
        git.arg("--literal-pathspecs").args(words.split(' '));
        git
    }

    fn configure(&mut self, setting: &str) {
        let place = if self.layout == Layout::Plain { "global" } else { "local" };
        names(&mut self.git(&format!("config --{place} {setting}")));
    }

    /// Makes way for a file, whatever is there.
    fn write(&self, path: &Path, content: &[u8]) {
        let path = self.files.join(path);
        path.ancestors().filter(|above| above.is_file()).for_each(|file| fs::remove_file(file).unwrap());
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn existing(&mut self, is_dir: bool) -> PathBuf {
        let items = Copy::of(&self.files).0.into_iter();
        let paths =
            items.filter(|(_, item)| matches!(item, Item::Dir { .. }) == is_dir).map(|(path, _)| path);
        self.rng.choice(paths.collect::<Vec<_>>()).unwrap_or_else(|| "a".into())
    }

    fn change(&mut self) {
        let (rules, new) = (ignore_file(&mut self.rng), path(&mut self.rng));
        let (file, dir) = (self.existing(false), self.existing(true));
        // Git refuses some of these, which leaves a state as good as any.
        let attempt = |git: &mut Command| drop(git.output().unwrap());
        match self.rng.u8(..if self.layout == Layout::Plain { 12 } else { 22 }) {
            0..=2 => self.write(path_of(&new), b"new"),
            3 => self.write(".gitignore".as_ref(), &rules),
            4..=5 => self.write(&dir.join(".gitignore"), &rules),
            6 => drop(fs::remove_file(self.files.join(file))),
            7 => drop(fs::rename(self.files.join(dir), self.files.join(path_of(&new)))),
            8 => {
                let flipped = file.file_name().unwrap().to_ascii_uppercase();
                drop(fs::rename(self.files.join(&file), self.files.join(file.with_file_name(flipped))));
            }
            9 => {
                let global = pick(&mut self.rng, &["x", ".config/git/ignore"]);
                self.write(&self.sandbox.home.join(global), &rules);
            }
            10 => {
                let value = pick(&mut self.rng, &["~/x", "~/missing", "~/.config/git/ignore"]);
                self.configure(&format!("core.excludesFile {value}"));
            }
            11 => {
                self.folds_case ^= true;
                self.configure(&format!("core.ignoreCase {}", self.folds_case));
            }
            12 => self.write(&self.git_dir.join("info/exclude"), &rules),
            13..=15 => attempt(self.git("add -f --").arg(file)),
            16 => attempt(self.git("add -f -N --").arg(dir)),
            17 => {
                let path = pick(&mut self.rng, &[&file, &dir]);
                attempt(self.git("rm -rf --cached --").arg(path));
            }
            18..=19 => attempt(&mut self.git("commit -m next")),
            20 => {
                let words = pick(&mut self.rng, &["reset", "reset HEAD~", "reset --soft HEAD~"]);
                attempt(&mut self.git(words));
            }
            _ if self.layout == Layout::Subdirectory => {
                self.sandbox.write(".gitignore", [b"inner/", &rules[..], b"\n!/inner"].concat())
            }
            _ => attempt(&mut self.git("add -A")),
        }
    }

    /// Returns how many files were captured, and how many were not.
    fn check(&self, context: &str) -> [usize; 2] {
        let fold = |name: &BString| if self.folds_case { name.to_ascii_lowercase() } else { name.to_vec() };
        let tracked: Vec<_> = names(&mut self.git("ls-files -z")).iter().map(fold).collect();
        let others = names(&mut self.git("ls-files -z --others --exclude-standard"));
        let on_disk =
            Copy::of(&self.files).0.into_iter().filter(|(_, item)| !matches!(item, Item::Dir { .. }));
        let (expected, ignored): (Vec<BString>, Vec<_>) = on_disk
            .map(|(path, _)| path.as_os_str().as_bytes().into())
            .partition(|file| others.binary_search(file).is_ok() || tracked.contains(&fold(file)));

        let root = if self.layout == Layout::Subdirectory { "inner" } else { "." };
        let snapshot = self.sandbox.json(&["--root", root, "snapshot"]);
        let id = snapshot["id"].as_str().unwrap();
        let mut captured = names(&mut self.sandbox.turnback(&["--root", root, "ls", "-z", id]));
        if self.layout == Layout::Nested {
            captured.iter_mut().for_each(|name| *name = name.strip_prefix(b"inner/").unwrap().into());
        }
        let missing = expected.iter().filter(|file| captured.binary_search(file).is_err());
        let extra = captured.iter().filter(|file| !expected.contains(file));
        if let Some(file) = missing.chain(extra).next() {
            let dirs = path_of(file).ancestors().map(|dir| self.files.join(dir).join(".gitignore"));
            let rules: Vec<_> = dirs.filter_map(|file| fs::read(file).ok().map(BString::from)).collect();
            let (git, folds) = (expected.contains(file), self.folds_case);
            panic!(
                "{context}: git covers {file:?}: {git}, but not so turnback; folds: {folds}; rules: {rules:?}"
            );
        }
        [expected.len(), ignored.len()]
    }
}

/// Each snapshot builds on the last, so this tests what is remembered as well as what is judged.
fn follows_git(layout: Layout) {
    let (first, rounds) = (tunable("TURNBACK_TEST_SEED", 1), tunable("TURNBACK_TEST_ROUNDS", 20));
    let mut totals = [0, 0];
    for seed in (first..).take(rounds.div_ceil(20) as usize) {
        let mut trial = Trial::new(layout, seed * 4 + layout as u64);
        for _ in 0..60 {
            let new = path(&mut trial.rng);
            trial.write(path_of(&new), b"first");
        }
        let rules = [b"b\n", &ignore_file(&mut trial.rng)[..]].concat();
        trial.write(".gitignore".as_ref(), &rules);
        for round in 0..20 {
            (0..trial.rng.u8(1..6)).for_each(|_| trial.change());
            let counts = trial.check(&format!("{layout:?}, seed {seed}, round {round}"));
            totals = [totals[0] + counts[0], totals[1] + counts[1]];
        }
    }
    assert!(totals[0] > 20 && totals[1] > 20, "too little was tested: {totals:?}");
}

#[test]
fn in_a_repository() {
    follows_git(Layout::Repository);
}

#[test]
fn in_a_plain_directory() {
    follows_git(Layout::Plain);
}

#[test]
fn in_an_included_nested_repository() {
    follows_git(Layout::Nested);
}

#[test]
fn in_a_subdirectory_of_a_repository() {
    follows_git(Layout::Subdirectory);
}

#[test]
fn on_hundreds_of_patterns() {
    let (first, rounds) = (tunable("TURNBACK_TEST_SEED", 1), tunable("TURNBACK_TEST_ROUNDS", 20));
    for seed in (first..).take(rounds.div_ceil(20) as usize) {
        let (mut trial, mut rng) = (Trial::new(Layout::Repository, seed), Rng::with_seed(seed));
        for dir in (0..100).map(|number| PathBuf::from(number.to_string())) {
            trial.write(&dir.join(".gitignore"), &ignore_file(&mut rng));
            for _ in 0..12 {
                trial.write(&dir.join(path_of(&path(&mut rng))), b"");
                trial.write(&dir.join(path_of(name(&mut rng))), b"");
            }
        }
        for _ in 0..2 {
            let counts = trial.check(&format!("seed {seed}"));
            assert!(counts[0] > 100 && counts[1] > 100, "too little was tested: {counts:?}");
            trial.folds_case = true;
            trial.configure("core.ignoreCase true");
        }
    }
}
