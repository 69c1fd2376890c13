//! A worktree at one moment: what was captured, and beside it what was left out and why.
//!
//! Left out is not the same as absent. A path that is left out in either of two states is
//! unknown, and is never taken for added or deleted.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::content;
use crate::db::Db;
use crate::error::Result;
use crate::git::{RepoState, Staged};
use crate::object::{Content, Id, Node, Reason};
use crate::path::RelPath;
use crate::rules::{Cover, IGNORE_FILE, Rules};
use crate::tree::{self, Difference, Reach};

/// The captured tree, and the trees that stand beside it, outside its hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trees {
    pub files: Id,
    /// The ignored paths. An ignored directory stands for all that is in it.
    pub ignored: Id,
    /// The paths left out for any other reason.
    pub skipped: Id,
    /// The `.gitignore` files that were in force, even those that ignore themselves.
    pub rules: Id,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub trees: Trees,
    /// An encoded `Outer` for the root and for each nested repository, by directory.
    pub outer_rules: Vec<(RelPath, Content)>,
    pub repos: Vec<RepoState>,
}

/// A path that a checkpoint does not cover, although git would not ignore it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    /// The path, which stands for all below it too.
    pub path: RelPath,
    /// Why it is left out.
    pub reason: Reason,
}

impl State {
    pub fn repo(&self, dir: &RelPath) -> Option<&RepoState> {
        self.repos.iter().find(|repo| repo.dir == *dir)
    }

    /// Why nothing is known about `path`, which the captured tree lacks. `None` if it was absent.
    pub fn left_out(&self, db: &Db, path: &RelPath) -> Result<Option<Reason>> {
        for side in [self.trees.ignored, self.trees.skipped] {
            if let Some(Node::LeftOut(reason)) = tree::leaf_over(db, side, path)? {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    pub fn skipped(&self, db: &Db) -> Result<Vec<Skipped>> {
        let skipped =
            tree::leaves(db, self.trees.skipped)?.into_iter().filter_map(|(path, node)| match node {
                Node::LeftOut(reason) if reason != Reason::Cache => Some(Skipped { path, reason }),
                _ => None,
            });
        Ok(skipped.collect())
    }

    /// What is known to have changed from this state to `new`.
    pub fn changes(&self, db: &Db, new: &Self) -> Result<Vec<Difference>> {
        let mut known = Vec::new();
        for difference in tree::compare(db, self.trees.files, new.trees.files, Reach::Everything)? {
            let lacking =
                if difference.old.is_none() { Some(self) } else { difference.new.is_none().then_some(new) };
            if lacking.map(|state| state.left_out(db, &difference.path)).transpose()?.flatten().is_none() {
                known.push(difference);
            }
        }
        Ok(known)
    }

    /// The paths whose staged state changed, in repositories whose HEAD did not.
    pub fn staged_changes(&self, db: &Db, new: &Self) -> Result<Vec<RelPath>> {
        let mut paths = Vec::new();
        for (old, new) in self.repos.iter().filter_map(|old| Some((old, new.repo(&old.dir)?))) {
            if old.staged != new.staged && old.head.commit == new.head.commit {
                let [before, after] = [Staged::load(db, old.staged)?, Staged::load(db, new.staged)?];
                paths.extend(before.differences(&after).into_keys().map(|path| old.dir.join(path)));
            }
        }
        Ok(paths)
    }

    pub fn has_same_rules(&self, other: &Self) -> bool {
        (self.trees.rules, &self.outer_rules) == (other.trees.rules, &other.outer_rules)
    }
}

/// Judges paths by the rules that were in force in a state, whether they existed then or not.
pub struct PastRules<'a> {
    db: &'a Db,
    state: &'a State,
    dirs: HashMap<RelPath, Option<(Arc<Rules>, Cover)>>,
}

impl<'a> PastRules<'a> {
    pub fn new(db: &'a Db, state: &'a State) -> Self {
        Self { db, state, dirs: HashMap::new() }
    }

    pub fn ignores(&mut self, path: &RelPath, is_dir: bool) -> Result<bool> {
        let Some((rules, cover)) = self.inside(path.split().0)? else { return Ok(false) };
        Ok(!rules.judge(path, is_dir, cover)?.is_covered())
    }

    fn inside(&mut self, dir: RelPath) -> Result<Option<(Arc<Rules>, Cover)>> {
        if let Some(known) = self.dirs.get(&dir) {
            return Ok(known.clone());
        }
        let mut found = match self.state.outer_rules.iter().find(|(top, _)| *top == dir) {
            Some((_, outer)) => Some((Rules::top(&content::read_value(self.db, *outer)?, &dir), Cover::Open)),
            None if dir.is_root() => None,
            None => match self.inside(dir.split().0)? {
                Some((rules, parent)) => Some((rules.clone(), rules.judge(&dir, true, parent)?)),
                None => None,
            },
        };
        if let Some((rules, _)) = &mut found
            && let Some(Node::File { content, .. }) =
                tree::lookup(self.db, self.state.trees.rules, &dir.join(IGNORE_FILE))?
        {
            *rules = rules.with_file(&dir, &content::read(self.db, content)?);
        }
        self.dirs.insert(dir, found.clone());
        Ok(found)
    }
}
