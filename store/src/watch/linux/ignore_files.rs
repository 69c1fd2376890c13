//! The ignore files that the watches were placed by.
//!
//! One that is changed through a hard link elsewhere raises no event, and would leave the
//! directories that it no longer ignores unwatched for good. So their stamps are compared too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::path::RelPath;
use crate::rules::IGNORE_FILE;
use crate::sys::{FileKind, Horizon, Stamp, Stat};

pub struct IgnoreFiles {
    root: PathBuf,
    /// By directory. A stamp that is too new to vouch for the content is blank.
    linked: BTreeMap<RelPath, Stamp>,
    others: BTreeMap<RelPath, Stamp>,
}

impl IgnoreFiles {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), linked: BTreeMap::new(), others: BTreeMap::new() }
    }

    fn stat(&self, dir: &RelPath) -> Option<Stat> {
        Stat::of_path(&self.root.join(dir.join(IGNORE_FILE))).ok().filter(|stat| stat.kind == FileKind::File)
    }

    /// Call this before the file is read.
    pub fn note(&mut self, dir: &RelPath) {
        let horizon = Horizon::now();
        match self.stat(dir) {
            Some(stat) if stat.links > 1 => {
                self.linked.insert(dir.clone(), horizon.trust(stat.stamp).unwrap_or_default())
            }
            Some(stat) => self.others.insert(dir.clone(), stat.stamp),
            None => None,
        };
    }

    pub fn forget(&mut self, dir: &RelPath) {
        self.linked.remove(dir);
        self.others.remove(dir);
    }

    /// The directories whose ignore file had several links, and is not as it was.
    pub fn changed_with_links(&self) -> BTreeSet<RelPath> {
        self.changed_among(&self.linked)
    }

    /// The same for those that had one link. Making another changes the stamp.
    pub fn changed(&self) -> BTreeSet<RelPath> {
        self.changed_among(&self.others)
    }

    fn changed_among(&self, stamps: &BTreeMap<RelPath, Stamp>) -> BTreeSet<RelPath> {
        let changed = stamps.iter().filter(|(dir, old)| self.stat(dir).is_none_or(|now| now.stamp != **old));
        changed.map(|(dir, _)| dir.clone()).collect()
    }
}
