//! Changes the worktree and git's index, without destroying anything that the store lacks.
//!
//! Restore, undo and redo differ only in their [`Goal`]. Each then goes the same way: survey the
//! paths afresh, decide what they become, record a safety checkpoint with a journal, and swap.

mod decide;
mod files;
mod journal;
mod plan;
mod staging;
mod survey;
mod swap;
mod transaction;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use decide::{Decision, Move};
pub use files::Files;
pub use journal::Journal;
use journal::RepoJournal;
pub use staging::Moment;
use staging::Restage;
use survey::Surveyor;
use transaction::Transaction;
pub use transaction::recover;

use crate::capture::Reader;
use crate::content::Sink;
use crate::db::{Db, RootId};
use crate::error::{Context, Result};
use crate::git::{Repo, Staged, index};
use crate::history::{self, Action, Checkpoint, Draft, Role, Seq};
use crate::monitor::Monitor;
use crate::object::{Content, Id, Reason};
use crate::path::{RelPath, shell_word};
use crate::rules::Selection;
use crate::scope::{Look, Scope};
use crate::state::{PastRules, Skipped, State};
use crate::sys::{Dir, Stamp, Stat};
use crate::tree::{self, Difference, Reach};

/// How a restore, undo or redo is to go about it.
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    /// The session to act in. By default it is that of the checkpoint or turn concerned.
    pub session: Option<String>,
    /// Only these paths and what is below them. If empty, the whole root.
    pub paths: Vec<RelPath>,
    /// Report what would change, or fail as the real thing would, and change nothing.
    pub dry_run: bool,
    /// Where HEAD has moved, change files and leave the index alone, instead of refusing.
    pub allow_head_mismatch: bool,
    /// In an undo or redo, take the old content where later changes conflict or ownership is unclear.
    pub overwrite: bool,
}

pub struct Goal<'a> {
    pub action: Action,
    /// The changes to make, in order, each from the first state to the second.
    pub moves: Vec<(&'a State, &'a State)>,
    /// The moments whose HEAD must be the present one.
    pub moments: Vec<Moment<'a>>,
    /// The command as it would be typed again, without flags or paths.
    pub command: String,
}

/// What is to be recorded in the history besides the two checkpoints.
pub struct Bookkeeping<'a> {
    pub session: &'a str,
    pub flipped: Vec<Seq>,
    pub takes_back: Option<Seq>,
}

pub struct Restorer<'a> {
    pub db: &'a Db,
    pub root: RootId,
    pub path: &'a Path,
    pub selection: &'a Selection,
    pub monitor: &'a Monitor,
    pub options: &'a RestoreOptions,
    /// What a sweep has just found.
    pub now: &'a State,
    pub repos: &'a [Repo],
}

/// A restore that nothing stands against, and that has changed nothing yet.
pub struct Prepared {
    before: State,
    after: State,
    repos: Vec<RepoJournal>,
    stamps: HashMap<RelPath, Stamp>,
    bytes: u64,
    pub differences: Vec<Difference>,
    pub restaged: Vec<RelPath>,
    pub merged: Vec<RelPath>,
    pub not_covered: Vec<Skipped>,
}

impl Restorer<'_> {
    pub fn prepare(&self, goal: &Goal) -> Result<Prepared> {
        let Self { db, now, options, monitor, .. } = *self;
        let restageable = self.check_repos(goal)?;
        let mut not_covered = BTreeSet::from_iter(now.skipped(db)?);
        let (mut moves, mut scope) = (Vec::new(), Scope::default());
        for (from, to) in &goal.moves {
            not_covered.extend(to.skipped(db)?);
            let differences = self.differences(goal.action, from, to, &mut not_covered)?;
            differences.iter().for_each(|difference| scope.add(&difference.path, Look::REREAD));
            moves.push(Move { differences, source: to.trees.files });
        }
        monitor.begin("checking", None);
        let reader = Reader { sink: Sink::Store(db), max_size: self.selection.max_file_size, monitor };
        let surveyor = Surveyor { db, reader, selection: self.selection, scanned: now };
        let (survey, surveyed) = surveyor.survey(&self.open_root()?, &scope)?;
        let mut decision = Decision::new(db, &survey, options.overwrite);
        moves.iter().try_for_each(|change| decision.make(change, now, goal.action != Action::Restore))?;
        let (mut before, mut after) = (now.clone(), now.clone());
        for state in after.repos.iter_mut() {
            if let Some(repo) = restageable.iter().find(|repo| repo.dir == state.dir) {
                state.staged = self.restage(goal, repo, state.staged, &mut decision)?;
            }
        }
        (before.trees.files, after.trees.files) = (surveyed, decision.finish(surveyed)?);
        db.publish_objects()?;
        let differences = tree::compare(db, before.trees.files, after.trees.files, Reach::Everything)?;
        let bytes = Files::check(db, &differences)?;
        not_covered.extend(decision.spared);
        not_covered.retain(|skipped| {
            skipped.path.is_among(&options.paths)
                || options.paths.iter().any(|path| path.is_within(&skipped.path))
        });
        Ok(Prepared {
            repos: self.repo_journals(&before, &after)?,
            restaged: before.staged_changes(db, &after)?,
            merged: decision.merged.into_iter().collect(),
            not_covered: not_covered.into_iter().collect(),
            stamps: survey.stamps,
            before,
            after,
            bytes,
            differences,
        })
    }

    fn open_root(&self) -> Result<Dir> {
        Dir::open(self.path).context("open", self.path)
    }

    /// The command as it would be typed in the root.
    fn command_line(&self, goal: &Goal, flags: &str) -> String {
        let paths: String =
            self.options.paths.iter().map(|path| format!(" {}", shell_word(path.as_bytes()))).collect();
        format!("{}{flags}{}{paths}", goal.command, if paths.is_empty() { "" } else { " --" })
    }

    /// Returns the repositories whose index may be changed.
    fn check_repos(&self, goal: &Goal) -> Result<Vec<&Repo>> {
        let mut restageable = Vec::new();
        let paths = &self.options.paths;
        for repo in self
            .repos
            .iter()
            .filter(|repo| repo.dir.is_among(paths) || paths.iter().any(|path| path.is_within(&repo.dir)))
        {
            match (
                staging::head_mismatch(repo, &goal.moments, |flags| self.command_line(goal, flags)),
                repo.location(),
            ) {
                (Some(refusal), _) if !self.options.allow_head_mismatch => return Err(refusal),
                (None, Some(location)) => index::check_unlocked(location).map(|()| restageable.push(repo))?,
                _ => {}
            }
        }
        Ok(restageable)
    }

    /// The differences to act on. A path that was left out on one side is unknown, and stays as it is.
    fn differences(
        &self,
        action: Action,
        from: &State,
        to: &State,
        not_covered: &mut BTreeSet<Skipped>,
    ) -> Result<Vec<Difference>> {
        let db = self.db;
        let mut rules =
            (!self.now.has_same_rules(to)).then(|| (PastRules::new(db, to), PastRules::new(db, self.now)));
        let mut chosen = Vec::new();
        for difference in tree::compare(db, from.trees.files, to.trees.files, Reach::Everything)? {
            let Difference { path, old, new } = &difference;
            let unknown = match (action, old, new) {
                _ if !path.is_among(&self.options.paths) => continue,
                // The two ends of a restore differ in just what it did.
                (Action::Redo, ..) => None,
                (Action::Undo, None, _) => from.left_out(db, path)?,
                (_, Some(old), None) => match (to.left_out(db, path)?, &mut rules) {
                    // It would have been ignored then, so its absence then says nothing.
                    (None, Some((then, now))) => (then.ignores(path, old.is_dir())?
                        && !now.ignores(path, old.is_dir())?)
                    .then_some(Reason::Ignored),
                    (reason, _) => reason,
                },
                _ => None,
            };
            match unknown {
                None => chosen.push(difference),
                Some(_)
                    if not_covered
                        .range(..Skipped { path: path.clone(), reason: Reason::NotEmpty })
                        .next_back()
                        .is_some_and(|outer| path.is_within(&outer.path)) => {}
                Some(reason) => drop(not_covered.insert(Skipped { path: path.clone(), reason })),
            }
        }
        Ok(chosen)
    }

    fn restage(
        &self,
        goal: &Goal,
        repo: &Repo,
        staged: Option<Content>,
        decision: &mut Decision,
    ) -> Result<Option<Content>> {
        let db = self.db;
        let sides = goal
            .moves
            .iter()
            .filter_map(|(from, to)| Some((from.repo(&repo.dir)?.staged, to.repo(&repo.dir)?.staged)));
        let sides: Vec<_> = sides.filter(|(from, to)| from != to).collect();
        let Some(location) = repo.location().filter(|_| !sides.is_empty()) else { return Ok(staged) };
        let mut restage = Restage {
            db,
            location,
            dir: &repo.dir,
            staged: Staged::load(db, staged)?,
            conflicts: BTreeSet::new(),
        };
        for (from, to) in sides {
            restage.make(
                &Staged::load(db, from)?,
                &Staged::load(db, to)?,
                &self.options.paths,
                self.options.overwrite,
            )?;
        }
        decision.add_conflicts(restage.conflicts);
        restage.staged.store(db)
    }

    /// Also makes sure that every blob which an index will need can be had.
    fn repo_journals(&self, before: &State, after: &State) -> Result<Vec<RepoJournal>> {
        let mut journals = Vec::new();
        for (old, new) in before.repos.iter().zip(&after.repos) {
            let Some(location) = self.repos.iter().find(|repo| repo.dir == old.dir).and_then(Repo::location)
            else {
                continue;
            };
            if old.staged != new.staged {
                let (from, to) = (Staged::load(self.db, old.staged)?, Staged::load(self.db, new.staged)?);
                index::pruned(self.db, location, &staging::index_edits(&from, &to, &from).0)?;
            }
            let (dir, location, head) = (old.dir.clone(), location.clone(), old.head.clone());
            journals.push(RepoJournal {
                dir,
                location,
                head,
                staged_before: old.staged,
                staged_after: new.staged,
            });
        }
        Ok(journals)
    }

    /// Returns the safety checkpoint and the restored one.
    pub fn carry_out(
        &self,
        goal: &Goal,
        prepared: &mut Prepared,
        books: Bookkeeping,
    ) -> Result<(Checkpoint, Checkpoint)> {
        let Self { db, root, monitor, .. } = *self;
        let dir = self.open_root()?;
        let root_mode = Stat::of_file(&dir).context("read", self.path)?.permissions();
        let message = self.command_line(goal, "");
        let message = message.trim_start_matches("turnback ");
        let draft = |state: &State, role| Draft {
            session: books.session,
            message,
            state: state.clone(),
            role,
            holder: None,
        };
        let (before, after): (Id, Id) = (prepared.before.trees.files, prepared.after.trees.files);
        let (safety, journal) = db.commit(|writer| {
            let safety =
                history::append(writer, root, draft(&prepared.before, Role::Safety { restored: None }))?;
            let repos = prepared.repos.clone();
            let journal = Journal {
                action: goal.action,
                safety: safety.id,
                before,
                after,
                root_mode,
                repos,
                is_committed: false,
            };
            writer.put(root, b"", &journal).map(|()| (safety, journal))
        })?;
        monitor.begin("writing", Some(prepared.bytes));
        let files = Files {
            stamps: std::mem::take(&mut prepared.stamps),
            ..Files::new(db, monitor, prepared.differences.len())
        };
        let restored = Transaction::new(&dir, files, &journal)?.run(root, |writer| {
            history::change_role(writer, root, books.takes_back, |role| {
                if let Role::Restored { is_taken_back, .. } = role {
                    *is_taken_back = true;
                }
            })?;
            let role = Role::Restored {
                safety: safety.seq,
                action: goal.action,
                flipped: books.flipped.clone(),
                is_taken_back: false,
            };
            history::append(writer, root, draft(&prepared.after, role))
        })?;
        Ok((safety, restored))
    }
}
