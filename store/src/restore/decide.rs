//! Decides what each path is to become. It reads the store and the survey, never the worktree.

use std::collections::{BTreeMap, BTreeSet};

use super::moves::Move;
use super::survey::Survey;
use crate::content;
use crate::db::Db;
use crate::diff;
use crate::error::{Error, Result};
use crate::object::{Content, Id, Node, Reason};
use crate::path::RelPath;
use crate::state::{Skipped, State};
use crate::tree::{self, Difference, Edits};

pub struct Decision<'a> {
    db: &'a Db,
    survey: &'a Survey,
    /// Whether the new side wins where a path is neither its old nor its new side.
    overwrite: bool,
    wanted: BTreeMap<RelPath, Option<Node>>,
    /// Directories that are to go, as they were. One that keeps something in it stays after all.
    emptied: BTreeMap<RelPath, Node>,
    conflicts: BTreeSet<RelPath>,
    obstacles: BTreeSet<(RelPath, Reason)>,
    /// What was to be deleted, but is not covered.
    pub spared: Vec<Skipped>,
    /// Files whose wanted content is a merge.
    pub merged: BTreeSet<RelPath>,
}

impl<'a> Decision<'a> {
    pub fn new(db: &'a Db, survey: &'a Survey, overwrite: bool) -> Self {
        let (wanted, emptied, conflicts, obstacles, spared, merged) = Default::default();
        Self { db, survey, overwrite, wanted, emptied, conflicts, obstacles, spared, merged }
    }

    fn current(&self, path: &RelPath) -> Option<Node> {
        self.wanted.get(path).cloned().unwrap_or_else(|| self.survey.held.get(path).cloned())
    }

    /// Makes a move on top of those made so far. With `merges`, later changes to its paths stay.
    pub fn make(&mut self, change: &Move, now: &State, merges: bool) -> Result<()> {
        let mut merged_any = false;
        for Difference { path, old, new } in &change.differences {
            let [old, new] = [old, new].map(|node| node.clone().map(Node::shallow));
            if let Some((obstacle, reason)) = self.survey.obstacle(path) {
                match new {
                    Some(_) => drop(self.obstacles.insert((obstacle, reason))),
                    None => self.spared.push(Skipped { path: obstacle, reason }),
                }
                continue;
            }
            let current = self.current(path);
            if current == new {
                continue;
            }
            if new.is_none()
                && self.survey.held.contains_key(path)
                && let Some(reason) = now.left_out(self.db, path)?
            {
                self.spared.push(Skipped { path: path.clone(), reason });
                continue;
            }
            let result = match !merges || current == old {
                true => Some(new),
                false => self
                    .merge(path, &old, &current, &new)?
                    .inspect(|_| merged_any = true)
                    .or(self.overwrite.then_some(new)),
            };
            match result {
                Some(node) => {
                    if node.is_some() {
                        self.make_parents(path, change.source, !merges || self.overwrite)?;
                    } else if let Some(dir) = current.filter(Node::is_dir) {
                        self.emptied.insert(path.clone(), dir);
                    }
                    self.wanted.insert(path.clone(), node);
                }
                None => drop(self.conflicts.insert(path.clone())),
            }
        }
        // The next move may merge into what this one merged.
        if merged_any { self.db.publish_objects() } else { Ok(()) }
    }

    /// `current` with the change from `old` to `new` applied, or `None` on a conflict.
    fn merge(
        &mut self,
        path: &RelPath,
        old: &Option<Node>,
        current: &Option<Node>,
        new: &Option<Node>,
    ) -> Result<Option<Option<Node>>> {
        let pick_mode = |old, current, new| if current == old { new } else { current };
        Ok(match (old, current, new) {
            (
                Some(Node::File { mode: m0, content: c0 }),
                Some(Node::File { mode: m1, content: c1 }),
                Some(Node::File { mode: m2, content: c2 }),
            ) => {
                let content = self.merge_content(path, *c0, *c1, *c2)?;
                content.map(|content| Some(Node::File { mode: pick_mode(*m0, *m1, *m2), content }))
            }
            // Only a directory's mode is at stake, and a later choice of that stays.
            (_, Some(Node::Dir { .. }), Some(Node::Dir { .. }))
            | (Some(Node::Dir { .. }), None, Some(Node::Dir { .. })) => Some(current.clone()),
            (Some(Node::Dir { .. }), Some(Node::Dir { .. }), _) => Some(new.clone()),
            // The mode changed in a file that has been deleted since.
            (Some(Node::File { content: a, .. }), None, Some(Node::File { content: b, .. })) if a == b => {
                Some(None)
            }
            _ => None,
        })
    }

    fn merge_content(
        &mut self,
        path: &RelPath,
        old: Content,
        current: Content,
        new: Content,
    ) -> Result<Option<Content>> {
        if old == new || current == new {
            return Ok(Some(current));
        }
        if current == old {
            return Ok(Some(new));
        }
        let [Some(old), Some(current), Some(new)] =
            [old, current, new].map(|content| diff::read_text(self.db, content).transpose())
        else {
            return Ok(None);
        };
        let Some(text) = diff::merge(&old?, &current?, &new?) else { return Ok(None) };
        self.merged.insert(path.clone());
        content::write_bytes(self.db, &text).map(Some)
    }

    fn make_parents(&mut self, path: &RelPath, source: Id, may_replace: bool) -> Result<()> {
        for parent in path.ancestors().rev() {
            match self.current(&parent) {
                Some(Node::Dir { .. }) => break,
                Some(_) if !may_replace => drop(self.conflicts.insert(parent)),
                _ => {
                    let mode = tree::lookup(self.db, source, &parent)?
                        .filter(Node::is_dir)
                        .and_then(|dir| dir.mode());
                    self.wanted
                        .insert(parent, Some(Node::Dir { mode: mode.unwrap_or(0o755), tree: Id::EMPTY }));
                }
            }
        }
        Ok(())
    }

    /// Keeps each directory that still has something in it, deepest first.
    fn keep_occupied_dirs(&mut self) {
        let mut occupied = self.survey.crowded.clone();
        occupied.extend(self.survey.opaque.keys().map(|path| path.split().0));
        let paths: BTreeSet<_> = self.survey.held.keys().chain(self.wanted.keys()).cloned().collect();
        for path in paths.into_iter().rev() {
            if occupied.contains(&path) {
                match (self.current(&path), self.emptied.remove(&path)) {
                    (Some(Node::Dir { .. }), _) => {}
                    (None, Some(dir)) => drop(self.wanted.insert(path.clone(), Some(dir))),
                    _ => drop(self.obstacles.insert((path.clone(), Reason::NotEmpty))),
                }
            }
            if self.current(&path).is_some() {
                occupied.insert(path.split().0);
            }
        }
    }

    pub fn add_conflict(&mut self, path: RelPath) {
        self.conflicts.insert(path);
    }

    /// The tree that the worktree is to become, or the refusal.
    pub fn finish(&mut self, before: Id) -> Result<Id> {
        if !self.conflicts.is_empty() {
            return Err(Error::Conflict(self.conflicts.iter().cloned().collect()));
        }
        self.keep_occupied_dirs();
        if !self.obstacles.is_empty() {
            return Err(Error::InTheWay(self.obstacles.iter().cloned().collect()));
        }
        let mut edits = Edits::default();
        std::mem::take(&mut self.wanted).into_iter().for_each(|(path, node)| edits.set(&path, node.into()));
        edits.apply(self.db, before)
    }
}
