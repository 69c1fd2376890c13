//! The set of tracked paths, which no ignore rule can leave out.
//!
//! It is HEAD's paths, changed by what is staged. It is kept as a tree and moved along by
//! differences, since listing a large index takes longer than the rest of a snapshot.

use bstr::ByteSlice;

use super::reader::Reader;
use super::setup::Location;
use super::staged::{Slot, Staged, diff_lines};
use crate::db::Db;
use crate::error::Result;
use crate::object::{Id, Node, is_git_name, is_name};
use crate::path::RelPath;
use crate::tree::{Edit, Edits};

/// The paths for which tracking may have begun or ended.
pub enum Retracked {
    Paths(Vec<RelPath>),
    /// Nothing was tracked before, so only what is ignored so far can be affected.
    FromNothing,
    Anything,
}

/// HEAD's commit, and what is staged on top of it.
pub type Index<'a> = (Option<&'a str>, &'a Staged);

/// Takes `tracked`, which describes `old`, to `new`. `reader` has the index that `new` describes.
pub fn update(
    db: &Db,
    location: &Location,
    reader: Option<&Reader>,
    tracked: Id,
    old: Index,
    new: Index,
) -> Result<(Id, Retracked)> {
    // A conflict can hold a file and a directory at one path, which a tree cannot.
    let has_conflicts = old.1.entries().chain(new.1.entries()).any(|entry| entry.stage != 0);
    // The old commit may have been pruned.
    if tracked != Id::EMPTY
        && !has_conflicts
        && let Ok(changes) = changes(location, old, new)
    {
        let paths = changes.iter().map(|(path, _)| path.clone()).collect();
        return Ok((apply(db, tracked, changes)?, Retracked::Paths(paths)));
    }
    let all = match reader {
        Some(reader) => reader.paths().map(|path| (path, true)).collect(),
        None => changes(location, (None, &Staged::default()), new)?,
    };
    let rebuilt = apply(db, Id::EMPTY, all)?;
    let retracked = match tracked {
        _ if rebuilt == tracked => Retracked::Paths(Vec::new()),
        Id::EMPTY => Retracked::FromNothing,
        _ => Retracked::Anything,
    };
    Ok((rebuilt, retracked))
}

/// Paths with whether they become tracked. Of two for one path, the later holds.
fn changes(location: &Location, old: Index, new: Index) -> Result<Vec<(RelPath, bool)>> {
    let change = |path: &RelPath, from: &Slot, to: &Slot| {
        (from.is_empty() != to.is_empty()).then(|| (path.clone(), !to.is_empty()))
    };
    if old.0 == new.0 {
        let differences = old.1.differences(new.1).into_iter();
        return Ok(differences
            .filter_map(|(path, in_head)| change(path, old.1.slot(path, in_head), new.1.slot(path, in_head)))
            .collect());
    }
    let [from, to] = [old.0, new.0].map(|commit| commit.unwrap_or(location.empty_tree()));
    let between = location.diff("diff-tree -r --diff-filter=AD").arg(from).arg(to).arg("--").output()?;
    let unstage = old.1.0.iter().filter_map(|(path, staged)| change(path, &staged.in_index, &staged.in_head));
    let commit = diff_lines(&between).map(|(path, sides, _)| (path, !sides.in_index.is_empty()));
    let stage = new.1.0.iter().filter_map(|(path, staged)| change(path, &staged.in_head, &staged.in_index));
    Ok(unstage.chain(commit).chain(stage).collect())
}

fn apply(db: &Db, tracked: Id, changes: Vec<(RelPath, bool)>) -> Result<Id> {
    let mut edits = Edits::default();
    // A damaged index can hold any path. No tree may, and a scan never meets one.
    let is_fit =
        |path: &RelPath| path.as_bytes().split_str("/").all(|name| is_name(name) && !is_git_name(name));
    for (path, is_tracked) in changes.into_iter().filter(|(path, _)| is_fit(path)) {
        edits.set(&path, if is_tracked { Edit::Put(Node::Mark) } else { Edit::Remove });
    }
    edits.apply(db, tracked)
}
