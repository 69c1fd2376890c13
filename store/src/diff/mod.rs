//! Changes as people read them: lists of paths, line counts and patches. Also three-way merges.

mod lines;
mod patch;

use std::iter::Sum;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use lines::{merge, read_text};
pub use patch::{FilePatch, PatchPart};

use crate::db::{Db, Record, Tag};
use crate::error::Result;
use crate::object::{Id, Node};
use crate::path::RelPath;
use crate::tree::Difference;

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It is new.
    Added,
    /// Its content, type or permissions differ.
    Modified,
    /// It is gone.
    Deleted,
}

impl Status {
    /// A stable name for scripts to match on.
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        }
    }
}

/// One changed path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The path, relative to the root.
    pub path: RelPath,
    /// What happened to it.
    pub status: Status,
    /// Whether it is a directory. One is listed only if it is empty or its permissions changed.
    pub is_dir: bool,
}

impl Change {
    /// `None` for a directory that comes or goes with what is in it, which says all.
    pub(crate) fn of(difference: &Difference) -> Option<Self> {
        let [old, new] = [&difference.old, &difference.new].map(Option::as_ref);
        let [old_leaf, new_leaf] = [old, new].map(|node| node.is_some_and(|node| !node.is_dir()));
        let is_dir = !old_leaf && !new_leaf;
        let status = match if is_dir { (old.is_some(), new.is_some()) } else { (old_leaf, new_leaf) } {
            (true, true) => Status::Modified,
            _ if is_dir && old.or(new)?.tree() != Some(Id::EMPTY) => return None,
            (false, _) => Status::Added,
            (_, false) => Status::Deleted,
        };
        Some(Self { path: difference.path.clone(), status, is_dir })
    }

    pub(crate) fn list(differences: &[Difference]) -> Vec<Self> {
        differences.iter().filter_map(Self::of).collect()
    }
}

/// How much changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineCount {
    /// Changed paths.
    pub files: u64,
    /// Lines added.
    pub added: u64,
    /// Lines removed.
    pub removed: u64,
}

/// A finished span's count, keyed by the number of its first checkpoint. Counting reads files,
/// so a snapshot never does it.
impl Record for LineCount {
    const TAG: Tag = Tag::LineCount;
}

impl Sum for LineCount {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            files: a.files + b.files,
            added: a.added + b.added,
            removed: a.removed + b.removed,
        })
    }
}

/// How much of a patch is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Only the paths, which reads no file.
    Paths,
    /// Lines added and removed too.
    Counts,
    /// The lines themselves too.
    #[default]
    Patch,
}

pub fn patches(db: &Db, differences: &[Difference], detail: Detail) -> Result<Vec<FilePatch>> {
    let patch = |difference: &Difference| {
        let [old, new] =
            [&difference.old, &difference.new].map(|node| node.as_ref().filter(|node| !Node::is_dir(node)));
        Some(FilePatch::new(db, Change::of(difference)?, old, new, detail))
    };
    differences.par_iter().filter_map(patch).collect()
}

pub fn count(db: &Db, differences: &[Difference]) -> Result<LineCount> {
    Ok(patches(db, differences, Detail::Counts)?.iter().map(|patch| patch.count).sum())
}
