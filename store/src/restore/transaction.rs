//! The order of a restore's steps, and of a roll-back's, which makes it all or nothing.

use super::files::Files;
use super::journal::{Journal, Phase, RepoJournal};
use super::plan::Plan;
use super::staging::index_edits;
use super::swap::Swapper;
use crate::db::{Db, RootId, Writer, contain_panic};
use crate::error::{Error, Result, list};
use crate::git::index::IndexWriter;
use crate::git::{Head, Staged};
use crate::monitor::Monitor;
use crate::object::Id;
use crate::sys::Dir;

pub struct Transaction<'a> {
    db: &'a Db,
    journal: &'a Journal,
    swapper: Swapper<'a>,
}

impl<'a> Transaction<'a> {
    pub fn new(root: &'a Dir, files: Files<'a>, journal: &'a Journal) -> Result<Self> {
        let (db, plan) = (files.db, Plan::new(files.db, journal.before, journal.after)?);
        let swapper = Swapper {
            root,
            plan,
            files,
            name: journal.name(),
            root_mode: journal.root_mode,
            kept: Default::default(),
        };
        Ok(Self { db, journal, swapper })
    }

    /// Changes the worktree and commits `record`, or leaves the worktree as it was. The journal
    /// must be durable already.
    pub fn run<T>(&self, root: RootId, record: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let committed = contain_panic(|| {
            self.apply()?;
            self.swapper.files.monitor.check_stop()?;
            self.db.commit(|writer| {
                writer.put(root, b"", &Journal { is_committed: true, ..self.journal.clone() })?;
                record(writer)
            })
        });
        match committed {
            Ok(value) => {
                if let Err(error) = self.clean_up(self.journal.after) {
                    let notice =
                        format!("the next turnback command will remove some temporary files: {error}");
                    self.swapper.files.monitor.notice(notice);
                }
                Ok(value)
            }
            Err(cause) => Err(match contain_panic(|| self.roll_back()) {
                Ok(()) => Error::RolledBack(cause.into()),
                Err(rollback) => Error::RollbackFailed {
                    cause: cause.into(),
                    rollback: rollback.into(),
                    safety: self.journal.safety,
                },
            }),
        }
    }

    /// The repositories whose index is to change.
    fn restaged(&self) -> impl Iterator<Item = &RepoJournal> {
        self.journal.repos.iter().filter(|repo| repo.staged_before != repo.staged_after)
    }

    fn index<'r>(&self, repo: &'r RepoJournal) -> Result<IndexWriter<'r>> {
        IndexWriter::new(&repo.location, &self.journal.name())
    }

    /// The staged state before the restore, after it, and now.
    fn staged(&self, repo: &RepoJournal) -> Result<[Staged; 3]> {
        let now = Staged::read(&repo.location, repo.head.commit.as_deref())?;
        Ok([Staged::load(self.db, repo.staged_before)?, Staged::load(self.db, repo.staged_after)?, now])
    }

    fn apply(&self) -> Result<()> {
        self.journal.enter(self.db, Some(Phase::Staging))?;
        self.swapper.stage(self.journal.before)?;
        let mut indexes = Vec::new();
        for repo in self.restaged() {
            let index = self.index(repo)?;
            index.lock()?;
            let [before, after, now] = self.staged(repo)?;
            let (edits, changed) = index_edits(&before, &after, &now);
            if let Some(path) = changed
                .first()
                .map(|path| repo.dir.join(path))
                .or(has_moved(repo)?.then(|| repo.dir.join(".git/HEAD")))
            {
                return Err(Error::ChangedMeanwhile(path));
            }
            indexes.push((index, edits));
        }
        self.journal.enter(self.db, Some(Phase::Swapping))?;
        self.swapper.swap(self.journal.before)?;
        indexes.iter().try_for_each(|(index, edits)| index.write(self.db, edits))
    }

    fn roll_back(&self) -> Result<()> {
        if matches!(self.journal.phase(self.db), Some(Phase::Swapping | Phase::Reverting)) {
            self.journal.enter(self.db, Some(Phase::Reverting))?;
            self.swapper.swap_back(self.journal.before)?;
            for repo in self.restaged().filter(|repo| repo.location.git_dir().exists()) {
                let index = self.index(repo)?;
                if !index.put_back()? {
                    let [before, after, now] = self.staged(repo)?;
                    let (edits, _) = index_edits(&after, &before, &now);
                    if !edits.is_empty() {
                        index.lock().and_then(|()| index.write(self.db, &edits))?;
                    }
                }
            }
            // From here on, a missing `.new` no longer means that it is in place.
            self.journal.enter(self.db, Some(Phase::Staging))?;
        }
        self.clean_up(self.journal.before)
    }

    fn clean_up(&self, tree: Id) -> Result<()> {
        self.restaged()
            .filter(|repo| repo.location.git_dir().exists())
            .try_for_each(|repo| self.index(repo)?.clean_up())?;
        self.swapper.clean_up(tree)?;
        self.journal.enter(self.db, None)
    }
}

/// A repository that can no longer be read has moved as far as can be.
fn has_moved(repo: &RepoJournal) -> Result<bool> {
    match Head::read(&repo.location) {
        Err(Error::Git { .. }) => Ok(true),
        head => Ok(!head?.value.matches(&repo.head)),
    }
}

/// Deals with a restore that was killed, and says what became of it.
pub fn recover(db: &Db, root: &Dir, journal: &Journal, phase: Phase, monitor: &Monitor) -> Result<()> {
    let transaction = Transaction::new(root, Files::new(db, monitor, usize::MAX), journal)?;
    let (action, safety) = (journal.action.name(), journal.safety.short());
    if journal.is_committed && phase == Phase::Swapping {
        return transaction.clean_up(journal.after);
    }
    if phase != Phase::Staging
        && journal.repos.iter().map(has_moved).collect::<Result<Vec<_>>>()?.contains(&true)
    {
        transaction.clean_up(journal.before)?;
        monitor.notice(format!(
            "an earlier {action} was interrupted halfway. HEAD has moved since, so it was not rolled back.\n\
             Checkpoint {safety} holds everything as it was before: `turnback diff {safety}` compares."
        ));
        return Ok(());
    }
    let failed = |rollback: Error| Error::RollbackFailed {
        cause: Error::Interrupted.into(),
        rollback: rollback.into(),
        safety: journal.safety,
    };
    transaction.roll_back().map_err(failed)?;
    let mut notice =
        format!("an earlier {action} was interrupted, and has been rolled back to checkpoint {safety}");
    let kept = transaction.swapper.kept.into_inner();
    if !kept.is_empty() {
        notice += &format!(", except for what was edited since:{}", list(kept));
    }
    monitor.notice(notice);
    Ok(())
}
