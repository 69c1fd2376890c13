//! Has git edit a copy of its index, apart from the user's index and the user's files.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::command::{Git, fields};
use super::setup::Location;
use super::staged::{IndexEntry, Slot};
use crate::error::{Context, Error, Result};
use crate::path::RelPath;
use crate::sys::Dir;

/// The new slots, by path.
pub type IndexEdits = BTreeMap<RelPath, Slot>;

pub struct IndexCopy<'a> {
    pub location: &'a Location,
    pub file: &'a Path,
    /// An empty directory, since git would run filters on files that it finds.
    pub work_tree: &'a Path,
}

impl IndexCopy<'_> {
    fn git(&self, words: &'static str) -> Git {
        Git::new(self.location.git_dir(), self.work_tree, words)
            .env("GIT_INDEX_FILE", self.file)
            .env("GIT_LITERAL_PATHSPECS", "1")
    }

    pub fn edit(&self, edits: &IndexEdits) -> Result<()> {
        let edits: Vec<_> =
            edits.iter().map(|(path, slot)| (self.location.prefix.join(path), slot)).collect();
        let listing = self.git("ls-files -v -z").output()?;
        let (mut removals, mut additions, mut intents) = (Vec::new(), Vec::new(), Vec::new());
        for (path, slot) in &edits {
            removals.extend(
                [b"0 ", self.location.empty_blob().as_bytes(), b"\t", path.as_bytes(), b"\0"].concat(),
            );
            for entry in *slot {
                if entry.intent_to_add {
                    placeholder(self.work_tree, path, entry.mode)?;
                    intents.push(path.as_bytes());
                } else {
                    let head = format!("{:o} {} {}\t", entry.mode, entry.oid, entry.stage);
                    additions.extend([head.as_bytes(), path.as_bytes(), b"\0"].concat());
                }
            }
        }
        self.git("update-index -z --index-info").input([removals, additions].concat()).output()?;
        if !intents.is_empty() {
            self.git("add --intent-to-add --force --sparse --pathspec-file-nul --pathspec-from-file=-")
                .input(terminated(intents))
                .output()?;
        }
        let merged = edits.iter().filter(|(_, slot)| matches!(slot[..], [IndexEntry { stage: 0, .. }]));
        self.keep_flags(&listing, merged.map(|(path, _)| path.as_bytes()).collect())
    }

    /// A replaced entry loses its flags, and a sparse checkout would then show it as deleted.
    /// `listing` is the index before `edited` were written.
    fn keep_flags(&self, listing: &[u8], mut edited: HashSet<&[u8]>) -> Result<()> {
        let (mut skipped, mut assumed) = (Vec::new(), Vec::new());
        for line in fields(listing) {
            if let [tag, b' ', path @ ..] = line
                && edited.remove(path)
            {
                skipped.extend(b"Ss".contains(tag).then_some(path));
                assumed.extend(b"hs".contains(tag).then_some(path));
            }
        }
        // Those that are left had no entry. Before 2.41, git cannot say which of them are sparse.
        if !edited.is_empty()
            && self.location.git_dir().join("info/sparse-checkout").exists()
            && self.git("config --type=bool --default=false --get core.sparseCheckout").line()? == b"true"
            && let Ok(inside) =
                self.git("sparse-checkout check-rules -z").input(terminated(edited.iter().copied())).output()
        {
            let inside: HashSet<_> = fields(&inside).collect();
            skipped.extend(edited.iter().filter(|path| !inside.contains(*path)));
        }
        for (paths, words) in [
            (skipped, "update-index -z --skip-worktree --stdin"),
            (assumed, "update-index -z --assume-unchanged --stdin"),
        ] {
            if !paths.is_empty() {
                self.git(words).input(terminated(paths)).output()?;
            }
        }
        Ok(())
    }
}

fn terminated<'a>(paths: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path, b"\0"]).flatten().copied().collect()
}

/// Git records an intent to add only for a file that it can see.
fn placeholder(work_tree: &Path, path: &RelPath, mode: u32) -> Result<()> {
    if path.names().any(|name| name == "..") || path.as_bytes().starts_with(b"/") {
        return Err(Error::damaged("a staged path leads out of its repository"));
    }
    let create = || {
        let mut dir = Dir::open(work_tree)?;
        let (parent, name) = path.split();
        for name in parent.names() {
            dir = dir.child(name).or_else(|_| dir.create_dir(name))?;
        }
        match mode {
            0o120000 => dir.create_symlink(name, b"."),
            _ => dir
                .create_file(name)?
                .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode & 0o777)),
        }
    };
    create().context("write", work_tree)
}
