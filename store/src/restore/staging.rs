//! Decides what one repository's index is to become.

use super::RestoreOptions;
use super::decide::Decision;
use crate::content;
use crate::db::Db;
use crate::diff;
use crate::error::Result;
use crate::git::index::{self, IndexEdits};
use crate::git::{IndexEntry, Location, Slot, Staged, StagedPath};
use crate::object::{Content, Reason};
use crate::path::RelPath;
use crate::state::Skipped;

pub struct Restage<'a> {
    db: &'a Db,
    location: &'a Location,
    dir: &'a RelPath,
    options: &'a RestoreOptions,
    present: Staged,
    wanted: Staged,
}

impl<'a> Restage<'a> {
    pub fn new(
        db: &'a Db,
        location: &'a Location,
        dir: &'a RelPath,
        options: &'a RestoreOptions,
        staged: Option<Content>,
    ) -> Result<Self> {
        let present = Staged::load(db, staged)?;
        Ok(Self { db, location, dir, options, wanted: present.clone(), present })
    }

    /// Makes the change from `old` to `new` in the chosen paths, on top of those made so far.
    pub fn make(
        &mut self,
        old: Option<Content>,
        new: Option<Content>,
        decision: &mut Decision,
    ) -> Result<()> {
        let (old, new) = (Staged::load(self.db, old)?, Staged::load(self.db, new)?);
        for (path, in_head) in old.differences(&new) {
            let [from, current, to] = [&old, &self.wanted, &new].map(|staged| staged.slot(path, in_head));
            let in_root = self.dir.join(path);
            if current == to || !in_root.bears_on(&self.options.paths) {
                continue;
            }
            let is_unkept =
                |entry: &IndexEntry| entry.has_blob() && entry.content.is_none() && !in_head.contains(entry);
            if self.present.slot(path, in_head).iter().any(is_unkept) {
                decision.spared.push(Skipped { path: in_root, reason: Reason::TooLarge });
                continue;
            }
            let result = match current == from {
                true => Some(to.clone()),
                false => self.merge(from, current, to)?.or(self.options.overwrite.then(|| to.clone())),
            };
            match result {
                Some(in_index) => self.wanted.set(path, StagedPath { in_head: in_head.clone(), in_index }),
                None => decision.add_conflict(in_root),
            }
        }
        Ok(())
    }

    /// The staged state to be. Fails unless the store has every blob that the index lets go of,
    /// and git or the store has every one that it takes in.
    pub fn finish(mut self, decision: &mut Decision) -> Result<Option<Content>> {
        self.settle_clashes(decision);
        let (undoing, _) = index_edits(&self.wanted, &self.present, &self.wanted);
        let mut dropped = undoing.values().flatten().filter_map(|entry| entry.content);
        dropped.try_for_each(|blob| content::check(self.db, blob))?;
        index::pruned(self.db, self.location, &index_edits(&self.present, &self.wanted, &self.present).0)?;
        self.wanted.store(self.db)
    }

    /// An index cannot have a file at one path and another below it: git would silently drop one.
    fn settle_clashes(&mut self, decision: &mut Decision) {
        let changed = self.present.differences(&self.wanted);
        let is_file = |path: &RelPath| {
            let slot = changed.get(path).map(|in_head| self.wanted.slot(path, in_head));
            let slot = slot.or(self.wanted.0.get(path).map(|staged| &staged.in_index));
            slot.is_some_and(|slot| slot.iter().any(|entry| entry.stage == 0))
        };
        let mut losers = Vec::new();
        for inner in self.wanted.0.keys().chain(changed.keys().copied()).filter(|path| is_file(path)) {
            if let Some(outer) = inner.ancestors().find(is_file) {
                losers.push(if changed.contains_key(inner) { outer } else { inner.clone() });
            }
        }
        for path in losers {
            match self.wanted.0.get(&path).map(|staged| staged.in_head.clone()) {
                Some(in_head) if self.options.overwrite => {
                    self.wanted.set(&path, StagedPath { in_head, in_index: Slot::new() })
                }
                _ => decision.add_conflict(self.dir.join(path)),
            }
        }
    }

    fn merge(&self, old: &Slot, current: &Slot, new: &Slot) -> Result<Option<Slot>> {
        let ([old], [current], [new]) = (&old[..], &current[..], &new[..]) else { return Ok(None) };
        if ![old, current, new]
            .iter()
            .all(|entry| entry.stage == 0 && !entry.intent_to_add && entry.mode & 0o170000 == 0o100000)
        {
            return Ok(None);
        }
        let [Some(base), Some(ours), Some(theirs)] =
            [old, current, new].map(|entry| self.text(entry).transpose())
        else {
            return Ok(None);
        };
        let Some(text) = diff::merge(&base?, &ours?, &theirs?) else { return Ok(None) };
        let (oid, content) = (self.location.hash_blob(&text)?, Some(content::write_bytes(self.db, &text)?));
        self.db.publish_objects()?;
        let mode = if current.mode == old.mode { new.mode } else { current.mode };
        Ok(Some(vec![IndexEntry { stage: 0, mode, oid, intent_to_add: false, content }]))
    }

    fn text(&self, entry: &IndexEntry) -> Result<Option<Vec<u8>>> {
        match entry.content {
            Some(content) => diff::read_text(self.db, content),
            None => self.location.read_blob(&entry.oid).map(Some),
        }
    }
}

/// The edits that take the index from `old` to `new`, at the paths where `current` is still `old`.
/// Also the paths where it is neither.
pub fn index_edits(old: &Staged, new: &Staged, current: &Staged) -> (IndexEdits, Vec<RelPath>) {
    let (mut edits, mut changed) = (IndexEdits::new(), Vec::new());
    for (path, in_head) in old.differences(new) {
        match current.slot(path, in_head) {
            slot if slot == old.slot(path, in_head) => {
                drop(edits.insert(path.clone(), new.slot(path, in_head).clone()))
            }
            slot if slot == new.slot(path, in_head) => {}
            _ => changed.push(path.clone()),
        }
    }
    (edits, changed)
}
