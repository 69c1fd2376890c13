//! Collects what the walk finds, and applies it to the stat cache and the trees in one commit.
//!
//! A long scan commits as it goes, so one that is killed keeps its progress. The record then says
//! that it is unfinished, and the next scan trusts the stamps of files but not of directories.

use std::collections::BTreeMap;
use std::mem;
use std::time::{Duration, Instant};

use bstr::BString;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::listing::{Header, Listing, Seen};
use crate::db::{Db, Record, RootId, Tag, Writer};
use crate::error::Result;
use crate::object::{Id, Node, Reason};
use crate::path::RelPath;
use crate::rules::{GIT, IGNORE_FILE};
use crate::state::Trees;
use crate::sys::fault;
use crate::tree::{Edit, Edits, Threads};
use crate::watch::Token;

const SAVE_EVERY: Duration = Duration::from_secs(4);
/// Bounds the memory of a scan.
const SAVE_AFTER_NAMES: usize = 200_000;

/// A root's latest scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScanRecord {
    pub trees: Trees,
    /// Covered paths that can change without an event. A directory is marked at its `.git`.
    pub unwatched: Id,
    pub is_finished: bool,
    pub damage_epoch: u64,
    /// The watcher's position when the scan began.
    pub token: Option<Token>,
    /// When the whole tree was last swept, in milliseconds since 1970, and how many names it had.
    pub swept_at: i64,
    pub name_count: u64,
}

impl Record for ScanRecord {
    const TAG: Tag = Tag::Scan;
}

/// One name that is not as it was.
pub struct Change {
    pub name: BString,
    pub old: Option<Seen>,
    pub new: Option<Seen>,
    /// What the captured tree is to hold, for a file or symlink.
    pub node: Option<Node>,
}

#[derive(Default)]
struct DirChanges {
    header: Option<Header>,
    /// The `.gitignore` now in force, if the rules changed.
    ignore_file: Option<Option<Node>>,
    names: Vec<Change>,
}

struct Pending {
    dirs: BTreeMap<RelPath, DirChanges>,
    names: usize,
    since: Instant,
}

impl Default for Pending {
    fn default() -> Self {
        Self { dirs: BTreeMap::new(), names: 0, since: Instant::now() }
    }
}

pub struct Ledger<'a> {
    db: &'a Db,
    root: RootId,
    pending: Mutex<Pending>,
    /// Held while changes are being applied.
    pub record: Mutex<ScanRecord>,
}

impl<'a> Ledger<'a> {
    pub fn new(db: &'a Db, root: RootId, record: ScanRecord) -> Self {
        Self { db, root, pending: Mutex::default(), record: Mutex::new(record) }
    }

    pub fn set_header(&self, dir: &RelPath, header: Header, ignore_file: Option<Option<Node>>) {
        let mut pending = self.pending.lock();
        let changes = pending.dirs.entry(dir.clone()).or_default();
        (changes.header, changes.ignore_file) = (Some(header), ignore_file);
    }

    /// A directory's own change must be added before those of what is in it.
    pub fn add(&self, dir: &RelPath, changes: Vec<Change>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut pending = self.pending.lock();
        pending.names += changes.len();
        pending.dirs.entry(dir.clone()).or_default().names.extend(changes);
        let is_due = pending.names > SAVE_AFTER_NAMES || pending.since.elapsed() > SAVE_EVERY;
        let is_overdue = pending.names > 2 * SAVE_AFTER_NAMES || fault::hurry();
        drop(pending);
        // Other threads go on while one saves, until they are too far ahead.
        let record = if is_overdue {
            Some(self.record.lock())
        } else {
            is_due.then(|| self.record.try_lock()).flatten()
        };
        let Some(mut record) = record else { return Ok(()) };
        let rows = self.apply_to_trees(&mut record, Threads::One)?;
        record.is_finished = false;
        self.db.commit(|writer| self.write(writer, rows, &record))
    }

    /// Applies all that is pending, once the walk is over. It lasts once the caller commits.
    pub fn publish(
        &self,
        is_finished: bool,
        also: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<ScanRecord> {
        let rows = self.db.while_packing(|| self.apply_to_trees(&mut self.record.lock(), Threads::All))?;
        let mut record = self.record.lock();
        record.is_finished = is_finished;
        self.db.publish(|writer| self.write(writer, rows, &record).and_then(|()| also(writer)))?;
        Ok(record.clone())
    }

    fn apply_to_trees(
        &self,
        record: &mut ScanRecord,
        threads: Threads,
    ) -> Result<BTreeMap<RelPath, DirChanges>> {
        let mut dirs = mem::take(&mut *self.pending.lock()).dirs;
        let mut edits: [Edits; 5] = Default::default();
        for (dir, changes) in &mut dirs {
            changes.names.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            let mut by_tree: [Vec<(BString, Edit)>; 5] = Default::default();
            for change in &mut changes.names {
                for (list, edit) in by_tree.iter_mut().zip(change.edits()) {
                    list.extend(edit.map(|edit| (change.name.clone(), edit)));
                }
                if let Some(Seen::Dir { is_unwatched, .. }) = change.new
                    && is_unwatched != matches!(change.old, Some(Seen::Dir { is_unwatched: true, .. }))
                {
                    edits[UNWATCHED]
                        .set(&dir.join(&change.name).join(GIT), is_unwatched.then_some(Node::Mark).into());
                }
            }
            by_tree[RULES].extend(changes.ignore_file.take().map(|node| (IGNORE_FILE.into(), node.into())));
            for (edits, list) in edits.iter_mut().zip(by_tree).filter(|(_, list)| !list.is_empty()) {
                let edits = edits.below(dir);
                list.into_iter().for_each(|(name, edit)| edits.set_name(name, edit));
            }
        }
        let Trees { files, ignored, skipped, rules } = &mut record.trees;
        for (tree, edits) in [files, ignored, skipped, rules, &mut record.unwatched].into_iter().zip(edits) {
            *tree = edits.apply_on(threads, self.db, *tree)?;
        }
        Ok(dirs)
    }

    fn write(
        &self,
        writer: &mut Writer,
        dirs: BTreeMap<RelPath, DirChanges>,
        record: &ScanRecord,
    ) -> Result<()> {
        for (dir, changes) in dirs {
            for change in changes.names.iter().filter(|change| change.ends_dir()) {
                Listing { root: self.root, dir: &dir.join(&change.name) }.remove(writer)?;
            }
            let names: Vec<_> = changes.names.into_iter().map(|change| (change.name, change.new)).collect();
            Listing { root: self.root, dir: &dir }.update(writer, changes.header, &names)?;
        }
        writer.put(self.root, b"", record)
    }
}

const RULES: usize = 3;
const UNWATCHED: usize = 4;

impl Change {
    fn ends_dir(&self) -> bool {
        self.old.is_some_and(Seen::is_dir) && !self.new.is_some_and(Seen::is_dir)
    }

    /// The edits to the trees of files, ignored paths, skipped paths, rules and unwatched paths.
    fn edits(&mut self) -> [Option<Edit>; 5] {
        let places = |seen: Option<Seen>, node: Option<Node>| match seen {
            Some(Seen::File { has_other_links, .. }) => {
                [node, None, None, None, has_other_links.then_some(Node::Mark)]
            }
            Some(Seen::Dir { mode, .. }) => {
                [Some(Node::Dir { mode, tree: Id::EMPTY }), None, None, None, None]
            }
            Some(Seen::Ignored { .. }) => [None, Some(Node::LeftOut(Reason::Ignored)), None, None, None],
            Some(Seen::Skipped(reason)) => [None, None, Some(Node::LeftOut(reason)), None, None],
            None => Default::default(),
        };
        // A directory may have had something below it in any of the trees.
        let mut was_in =
            places(self.old, Some(Node::Mark)).map(|old| old.is_some() || self.ends_dir()).into_iter();
        places(self.new, self.node.take())
            .map(|new| (was_in.next() == Some(true) || new.is_some()).then(|| new.into()))
    }
}
