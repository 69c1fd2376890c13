//! The order of a restore's steps, and of a roll-back's, which makes it all or nothing.

use std::path::Path;

use super::files::Files;
use super::journal::{Journal, Phase, RepoJournal};
use super::plan::Plan;
use super::staging::index_edits;
use super::swap::Swapper;
use crate::db::{Db, RootId, Writer, contain_panic};
use crate::error::{Context, Error, Result, list};
use crate::git::index::IndexWriter;
use crate::git::{Location, Staged};
use crate::object::Id;
use crate::path::RelPath;
use crate::sys::Dir;

pub struct Transaction<'a> {
    db: &'a Db,
    journal: &'a Journal,
    swapper: Swapper<'a>,
    /// The repositories whose index is to change. One that is gone has no location.
    restaged: Vec<(&'a RepoJournal, Option<Location>)>,
}

impl<'a> Transaction<'a> {
    pub fn new(root: &Path, files: Files<'a>, journal: &'a Journal) -> Result<Self> {
        let (db, plan) = (files.db, Plan::new(files.db, journal.before, journal.after, &journal.linked)?);
        let restaged = journal.repos.iter().filter(|repo| repo.staged_before != repo.staged_after);
        let restaged = restaged.map(|repo| Ok((repo, repo.locate(root)?))).collect::<Result<_>>()?;
        let root = Dir::open(root).context("open", root)?;
        let swapper = Swapper { root, plan, files, name: journal.name(), root_mode: journal.root_mode };
        Ok(Self { db, journal, swapper, restaged })
    }

    /// Changes the worktree and commits `record`, or leaves the worktree as it was. The journal
    /// must be durable already.
    pub fn run<T>(&self, root: RootId, record: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let (Self { db, journal, .. }, monitor) = (self, self.swapper.files.monitor);
        // A commit that reports failure may have gone through, which only the next command can see.
        let mut after_roll_back = None;
        let committed = contain_panic(|| {
            self.apply()?;
            monitor.check_stop()?;
            after_roll_back = Some(Phase::Reverted);
            db.commit(|writer| {
                writer.put(root, b"", &Journal { is_committed: true, ..Journal::clone(journal) })?;
                record(writer)
            })
        });
        let cause = match committed {
            Ok(value) => {
                if let Err(error) = self.clean_up(journal.after).and_then(|()| journal.enter(db, None)) {
                    monitor.notice(format!(
                        "the next turnback command will remove some temporary files: {error}"
                    ));
                }
                return Ok(value);
            }
            Err(cause) => Box::new(cause),
        };
        let roll_back = || {
            let kept = self.roll_back()?;
            if !kept.is_empty() {
                monitor.notice(format!("these were edited meanwhile, and stay as they are:{}", list(kept)));
            }
            journal.enter(db, after_roll_back)
        };
        Err(match contain_panic(roll_back) {
            Ok(()) => Error::RolledBack(cause),
            Err(rollback) => {
                Error::RollbackFailed { cause, rollback: rollback.into(), safety: journal.safety }
            }
        })
    }

    /// The repositories that are still there.
    fn indexes(&self) -> impl Iterator<Item = (&RepoJournal, &Location)> {
        self.restaged.iter().filter_map(|(repo, location)| Some((*repo, location.as_ref()?)))
    }

    /// The staged state before the restore, after it, and now.
    fn staged(&self, repo: &RepoJournal, location: &Location) -> Result<[Staged; 3]> {
        let now = location.staged(repo.head.commit.as_deref())?;
        Ok([Staged::load(self.db, repo.staged_before)?, Staged::load(self.db, repo.staged_after)?, now])
    }

    fn apply(&self) -> Result<()> {
        self.journal.enter(self.db, Some(Phase::Staging))?;
        self.swapper.stage(self.journal.before)?;
        let mut indexes = Vec::new();
        for (repo, location) in &self.restaged {
            let meanwhile = |path: &[u8]| Error::ChangedMeanwhile(repo.dir.join(path));
            let location = location.as_ref().ok_or_else(|| meanwhile(b".git"))?;
            let index = IndexWriter::new(location, &self.journal.name())?;
            index.lock()?;
            let [before, after, now] = self.staged(repo, location)?;
            let (edits, changed) = index_edits(&before, &after, &now);
            match changed.first() {
                Some(path) => return Err(meanwhile(path.as_bytes())),
                None if repo.has_moved(location)? => return Err(meanwhile(b".git/HEAD")),
                None => index.keep_old(),
            }
            indexes.push((index, edits));
        }
        self.journal.enter(self.db, Some(Phase::Swapping))?;
        self.swapper.swap(self.journal.before)?;
        indexes.iter().try_for_each(|(index, edits)| index.write(self.db, edits))
    }

    /// Returns the paths that stay as they are, because someone has changed them since.
    pub fn roll_back(&self) -> Result<Vec<RelPath>> {
        let mut kept = Vec::new();
        if matches!(self.journal.phase(self.db), Some(Phase::Swapping | Phase::Reverting)) {
            self.journal.enter(self.db, Some(Phase::Reverting))?;
            kept = self.swapper.swap_back(self.journal.before)?;
            for (repo, location) in self.indexes() {
                let index = IndexWriter::new(location, &self.journal.name())?;
                if !index.put_back()? {
                    let [before, after, now] = self.staged(repo, location)?;
                    let (edits, _) = index_edits(&after, &before, &now);
                    if !edits.is_empty() {
                        index.lock().and_then(|()| index.write(self.db, &edits))?;
                    }
                }
            }
            // From here on, a missing `.new` no longer means that it is in place.
            self.journal.enter(self.db, Some(Phase::Staging))?;
        }
        self.clean_up(self.journal.before).map(|()| kept)
    }

    /// Removes our temporary files and locks. `tree` is the one that stands.
    pub fn clean_up(&self, tree: Id) -> Result<()> {
        self.indexes()
            .try_for_each(|(_, location)| IndexWriter::new(location, &self.journal.name())?.clean_up())?;
        self.swapper.clean_up(tree)
    }
}
