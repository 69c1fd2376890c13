//! Works out all that a restore will do, and finds every reason to refuse it. A dry run ends here.

use std::collections::BTreeSet;

use super::decide::Decision;
use super::files::{Files, Stamps};
use super::journal::RepoJournal;
use super::moves::NotCovered;
use super::plan::mode_change;
use super::staging::Restage;
use super::survey::{Survey, Surveyor};
use super::{Goal, Restorer};
use crate::capture::Reader;
use crate::content::Sink;
use crate::error::{Context, Result};
use crate::git::Repo;
use crate::history::Action;
use crate::object::{Content, Id};
use crate::path::RelPath;
use crate::scope::{Look, Scope};
use crate::state::{Skipped, State};
use crate::tree::{self, Difference, Reach};

/// A restore that nothing stands against, and that has changed nothing yet.
pub struct Prepared {
    pub(super) before: State,
    pub(super) after: State,
    pub(super) linked: BTreeSet<RelPath>,
    pub(super) stamps: Stamps,
    pub(super) bytes: u64,
    pub differences: Vec<Difference>,
    pub restaged: Vec<RelPath>,
    pub merged: Vec<RelPath>,
    pub not_covered: Vec<Skipped>,
}

impl Prepared {
    pub fn tree(&self) -> Id {
        self.after.trees.files
    }
}

impl Restorer<'_> {
    pub fn prepare(&self, goal: &Goal) -> Result<Prepared> {
        let Self { db, now, options, monitor, .. } = *self;
        let restageable = self.check_repos(goal)?;
        let (mut moves, mut scope, mut not_covered) = (Vec::new(), Scope::default(), NotCovered::default());
        not_covered.add(now.skipped(db)?);
        for sides in &goal.moves {
            let change = self.make_move(goal.action, *sides, &mut not_covered)?;
            change.differences.iter().for_each(|difference| scope.add(&difference.path, Look::REREAD));
            moves.push(change);
        }

        monitor.begin("checking", None);
        let reader = Reader { sink: Sink::Store(db), max_size: self.selection.max_file_size, monitor };
        let surveyor = Surveyor { db, reader, selection: self.selection, scanned: now };
        let (survey, surveyed) = surveyor.survey(&self.open_root()?, &scope)?;

        let mut decision = Decision::new(db, &survey, options.overwrite);
        moves.iter().try_for_each(|change| decision.make(change, now, goal.action != Action::Restore))?;
        let (mut before, mut after) = (now.clone(), now.clone());
        for state in &mut after.repos {
            if let Some(repo) = restageable.iter().find(|repo| repo.dir == state.dir) {
                state.staged = self.restage(goal, repo, state.staged, &mut decision)?;
            }
        }
        (before.trees.files, after.trees.files) = (surveyed, decision.finish(surveyed)?);
        db.publish_objects()?;

        let differences = tree::compare(db, before.trees.files, after.trees.files, Reach::Everything)?;
        check_permissions(&survey, &differences)?;
        not_covered.add(decision.spared);
        let chmods = differences.iter().filter(|difference| mode_change(difference).is_some());
        Ok(Prepared {
            bytes: Files::check(db, &differences)?,
            linked: chmods.filter_map(|difference| survey.linked.get(&difference.path).cloned()).collect(),
            restaged: before.staged_changes(db, &after)?,
            merged: decision.merged.into_iter().collect(),
            not_covered: not_covered.around(&options.paths),
            stamps: survey.stamps,
            before,
            after,
            differences,
        })
    }

    /// What is to be staged in `repo`, where `staged` is now.
    fn restage(
        &self,
        goal: &Goal,
        repo: &Repo,
        staged: Option<Content>,
        decision: &mut Decision,
    ) -> Result<Option<Content>> {
        let sides = goal
            .moves
            .iter()
            .filter_map(|(from, to)| Some((from.repo(&repo.dir)?.staged, to.repo(&repo.dir)?.staged)));
        let sides: Vec<_> = sides.filter(|(from, to)| from != to).collect();
        let Some(location) = repo.location().filter(|_| !sides.is_empty()) else { return Ok(staged) };
        let mut restage = Restage::new(self.db, location, &repo.dir, self.options, staged)?;
        sides.into_iter().try_for_each(|(from, to)| restage.make(from, to, decision))?;
        restage.finish(decision)
    }
}

impl Prepared {
    pub(super) fn repo_journals(&self) -> Vec<RepoJournal> {
        let journals = self.before.repos.iter().zip(&self.after.repos).map(|(old, new)| RepoJournal {
            dir: old.dir.clone(),
            head: old.head.clone(),
            staged_before: old.staged,
            staged_after: new.staged,
        });
        journals.collect()
    }
}

/// Someone else's directory can be renamed aside but not emptied, which would show only too late.
fn check_permissions(survey: &Survey, differences: &[Difference]) -> Result<()> {
    let is_barred = |difference: &&Difference| {
        !survey.locked.is_empty()
            && mode_change(difference).is_none()
            && survey.locked.contains(&difference.path.split().0)
    };
    match differences.iter().find(is_barred) {
        Some(difference) => Err(rustix::io::Errno::ACCESS).context("change", &difference.path),
        None => Ok(()),
    }
}
