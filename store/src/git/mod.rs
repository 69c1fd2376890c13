//! What a checkpoint needs from git: ignore configuration, HEAD, staged state and tracked paths.
//!
//! gitoxide reads the index where it can, and the `git` program all the rest. Each answer is kept
//! with the stamps of the files that it came from, so a prompt in which git did nothing reads none.

mod cached;
mod command;
mod compare;
mod head;
pub mod index;
mod index_copy;
mod reader;
mod setup;
mod staged;
#[cfg(test)]
mod tests;
mod tracked;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use cached::Cached;
use compare::{Digests, compare};
pub use head::Head;
use reader::Reader;
use setup::Setup;
pub use setup::{Location, shared_dir};
pub use staged::{IndexEntry, Slot, Staged, StagedPath};
pub use tracked::Retracked;

use crate::db::{Db, Record, RootId, Tag};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::object::{Content, Id};
use crate::path::{Printable, RelPath};
use crate::rules::{Outer, Selection};
use crate::sys::Horizon;

/// One repository's part in a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RepoState {
    /// Where it lies in the root.
    pub dir: RelPath,
    pub head: Head,
    /// An encoded [`Staged`], unless nothing is staged.
    pub staged: Option<Content>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexSummary {
    #[serde(deserialize_with = "head::commit_id")]
    commit: Option<String>,
    pub staged: Option<Content>,
    pub tracked: Id,
}

/// Git's last answers for a root or a nested repository, keyed by where it lies in the root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepoCache {
    setup: Cached<Setup>,
    head: Cached<Head>,
    pub index: Cached<IndexSummary>,
}

impl Record for RepoCache {
    const TAG: Tag = Tag::Repo;
}

/// Shows where an index has changed since the last scan. Keyed like [`RepoCache`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// Our directory in the repository, and its index. It holds for any index that is summed up alike.
    of: (RelPath, IndexSummary),
    digests: Digests,
}

impl Record for Outline {
    const TAG: Tag = Tag::Outline;
}

/// A root or a nested repository, as git sees it. A plain directory has rules but no location.
#[derive(Debug)]
pub struct Repo {
    pub dir: RelPath,
    pub cache: RepoCache,
    /// The index's outline, if a refresh has made one that the store lacks.
    pub outline: Option<Outline>,
    path: PathBuf,
    /// Whether git answered. If not, the files are captured without it.
    is_known: bool,
}

impl Repo {
    pub fn open(root: &Path, dir: RelPath, mut cache: RepoCache, monitor: &Monitor) -> Result<Self> {
        let path = if dir.is_root() { root.to_owned() } else { root.join(&dir) };
        let mut is_known = true;
        if !Setup::is_fresh(&cache.setup, &path) {
            let setup = tolerate(Setup::read(&path), &path, monitor)?;
            is_known = setup.is_some();
            let setup = setup.unwrap_or_default();
            if setup.value.location != cache.setup.value.location {
                cache.head = Cached::default();
                cache.index.expire();
            }
            cache.setup = setup;
        }
        Ok(Self { dir, cache, outline: None, path, is_known })
    }

    pub fn location(&self) -> Option<&Location> {
        self.cache.setup.value.location.as_ref()
    }

    /// Whether it is certain that no repository has a say here.
    pub fn is_plain(&self) -> bool {
        self.is_known && self.location().is_none()
    }

    pub fn outer_rules(&self, selection: &Selection) -> Result<Outer> {
        self.cache.setup.value.outer_rules(&self.path, selection)
    }

    /// Whether [`Self::refresh`] has to ask git.
    pub fn is_stale(&self) -> bool {
        self.location().is_some() && !(self.cache.head.is_fresh() && self.cache.index.is_fresh())
    }

    /// Brings HEAD, the staged state and the tracked paths up to date.
    pub fn refresh(
        &mut self,
        db: &Db,
        root: RootId,
        max_blob_size: u64,
        monitor: &Monitor,
    ) -> Result<Retracked> {
        let unchanged = Retracked::Paths(Vec::new());
        let Some(location) = self.location().cloned() else {
            let has_gone = self.is_known && std::mem::take(&mut self.cache.index).value.tracked != Id::EMPTY;
            return Ok(if has_gone { Retracked::Anything } else { unchanged });
        };
        let retracked = tolerate(self.ask(db, root, &location, max_blob_size), &self.path, monitor)?;
        self.is_known = retracked.is_some();
        Ok(retracked.unwrap_or(unchanged))
    }

    fn ask(&mut self, db: &Db, root: RootId, location: &Location, max_blob_size: u64) -> Result<Retracked> {
        if !self.cache.head.is_fresh() {
            self.cache.head = Head::read(location)?;
        }
        let (commit, old) = (self.cache.head.value.commit.clone(), &self.cache.index.value);
        if commit == old.commit && self.cache.index.is_fresh() {
            return Ok(Retracked::Paths(Vec::new()));
        }
        let asked = Horizon::now();
        let old_staged = Staged::load(db, old.staged)?;
        let outline = db.view().records.get::<Outline>(root, &self.dir)?;
        let fits =
            |outline: &&Outline| commit == old.commit && outline.of == (location.prefix.clone(), old.clone());
        let earlier = outline.as_ref().filter(fits).map(|outline| (&old_staged, &outline.digests));
        let (mut staged, digests, reader) = location.read_index(commit.as_deref(), earlier)?;
        let reader = reader.as_ref();
        staged.keep_blobs(db, location, reader, &old_staged, max_blob_size)?;
        let (from, to) = ((old.commit.as_deref(), &old_staged), (commit.as_deref(), &staged));
        let (tracked, retracked) = tracked::update(db, location, reader, old.tracked, from, to)?;
        let summary = IndexSummary { commit, staged: staged.store(db)?, tracked };
        let new_outline = Outline { of: (location.prefix.clone(), summary.clone()), digests };
        self.outline = Some(new_outline).filter(|new| outline.as_ref() != Some(new));
        self.cache.index = Cached::new(summary, asked, vec![location.git_dir().join("index")]);
        Ok(retracked)
    }

    /// `None` in a plain directory, and where git did not answer.
    pub fn state(&self) -> Option<RepoState> {
        let (head, staged) = (self.cache.head.value.clone(), self.cache.index.value.staged);
        self.location().filter(|_| self.is_known).map(|_| RepoState { dir: self.dir.clone(), head, staged })
    }
}

impl Location {
    /// How the index differs from `commit` now. The entries come without content.
    pub fn staged(&self, commit: Option<&str>) -> Result<Staged> {
        self.read_index(commit, None).map(|(staged, ..)| staged)
    }

    /// The same, with the digests for next time and the reader, unless git had to be asked.
    fn read_index(
        &self,
        commit: Option<&str>,
        earlier: Option<(&Staged, &Digests)>,
    ) -> Result<(Staged, Digests, Option<Reader<'_>>)> {
        if let Some(reader) = Reader::open(self)
            && let Some((staged, digests)) = compare(&reader, commit, earlier)
        {
            return Ok((staged, digests, Some(reader)));
        }
        Ok((Staged::ask_git(self, commit)?, Digests::new(), None))
    }
}

/// A missing git or a broken repository must not stop files from being captured.
fn tolerate<T>(result: Result<T>, dir: &Path, monitor: &Monitor) -> Result<Option<T>> {
    match result {
        Err(error @ Error::Git { .. }) => {
            if crate::home::has_git(dir) {
                monitor.notice(format!(
                    "HEAD and the staged state of {} are not captured: {error}",
                    Printable::path(dir)
                ));
            }
            Ok(None)
        }
        result => result.map(Some),
    }
}
