//! Looking at the history, and at what changed.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::background::WORTH_WATCHING;
use super::{Opened, Scan, Workspace};
use crate::db::Access;
use crate::diff::{self, Change, Detail, FilePatch, LineCount};
use crate::error::{Error, Result};
use crate::history::{Checkpoint, CheckpointKind, Span};
use crate::object::Id;
use crate::path::RelPath;
use crate::settings::Watch;
use crate::state::{Skipped, State};

const WORTH_KEEPING: Duration = Duration::from_millis(20);

/// A checkpoint, and the turn that it belongs to.
#[derive(Clone, Debug)]
pub struct Logged {
    /// The checkpoint.
    pub checkpoint: Checkpoint,
    /// The id of the checkpoint that begins its turn. `None` if it is no end of a turn.
    pub turn: Option<Id>,
}

/// A turn or a restore, and how much it changed.
#[derive(Clone, Debug)]
pub struct LogEntry {
    /// Its two ends.
    pub span: Span,
    /// `None` until it is counted, and if one of its ends is gone.
    pub count: Option<LineCount>,
}

/// How the worktree differs from the latest checkpoint.
#[derive(Clone, Debug)]
pub struct WorktreeStatus {
    /// The latest checkpoint.
    pub since: Checkpoint,
    /// What has changed since.
    pub changes: Vec<Change>,
    /// What a checkpoint would leave out now, other than ignored paths.
    pub skipped: Vec<Skipped>,
}

/// What to compare. Where an id is `None`, the latest checkpoint or turn is meant.
#[derive(Clone, Copy, Debug)]
pub enum Comparison<'a> {
    /// A checkpoint with the worktree.
    Since(Option<&'a str>),
    /// One checkpoint with another.
    Between(&'a str, &'a str),
    /// The two ends of a turn or a restore.
    Turn(Option<&'a str>),
}

impl Workspace {
    /// The checkpoint that this is a unique prefix of the id of.
    pub fn checkpoint(&self, id: &str) -> Result<Checkpoint> {
        self.with_store(Access::Read, |store| store.history().find(id))
    }

    /// Up to `limit` checkpoints of one session or of all, newest first.
    pub fn checkpoints(&self, session: Option<&str>, limit: usize) -> Result<Vec<Logged>> {
        or_empty(self.with_store(Access::Read, |store| {
            let history = store.history();
            let logged = |checkpoint: Checkpoint| {
                let begin = match checkpoint.kind() {
                    CheckpointKind::End => history.span(checkpoint.clone())?.begin,
                    _ => checkpoint.clone(),
                };
                Ok(Logged { checkpoint, turn: (begin.kind() == CheckpointKind::Begin).then_some(begin.id) })
            };
            history.newest_first(session)?.take(limit).map(|found| logged(found?)).collect()
        }))
    }

    /// Up to `limit` turns and restores of one session or of all, newest first. This reads no
    /// file, so a count is there only if [`Self::count_lines`] has been asked for it before.
    pub fn log(&self, session: Option<&str>, limit: usize) -> Result<Vec<LogEntry>> {
        or_empty(self.with_store(Access::Read, |store| {
            let history = store.history();
            let mut entries = Vec::new();
            for checkpoint in history.newest_first(session)? {
                let checkpoint = checkpoint?;
                if entries.len() == limit {
                    break;
                }
                let (seq, span) = (checkpoint.seq, history.span(checkpoint)?);
                if span.begin.seq == seq {
                    entries.push(store.log_entry(span)?);
                }
            }
            Ok(entries)
        }))
    }

    /// Fills in the counts of the entries that have ended, and keeps them for next time.
    pub fn count_lines(&self, entries: &mut [LogEntry]) -> Result<()> {
        let mut missing: Vec<_> =
            entries.iter_mut().filter(|entry| entry.count.is_none() && has_two_ends(&entry.span)).collect();
        // In batches, so that a snapshot never waits long for the store.
        for batch in missing.chunks_mut(64) {
            self.with_store(Access::Write, |store| {
                batch.par_iter_mut().try_for_each(|entry| {
                    let begin = &entry.span.begin.state;
                    store.count(begin, entry.span.end_state(begin)).map(|count| entry.count = count)
                })?;
                let mut counts = batch.iter().filter_map(|entry| Some((entry.span.begin.seq, entry.count?)));
                // On a full disk the counts are still right, and are only made again next time.
                drop(store.db.commit(|writer| {
                    counts.try_for_each(|(seq, count)| writer.put(store.root, seq.to_be_bytes(), &count))
                }));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Fills in the counts of open turns, unless that would take a slow sweep of a large tree.
    pub fn count_open_turns(&self, entries: &mut [LogEntry]) -> Result<()> {
        let open: Vec<_> = entries.iter_mut().filter(|entry| entry.span.end.is_none()).collect();
        if open.is_empty() {
            return Ok(());
        }
        let name_count = self.with_store(Access::Read, |store| store.last_scan())?.name_count;
        if name_count >= WORTH_WATCHING
            && (self.settings.watch == Watch::Off || !self.endpoint().is_taken()?)
        {
            return Ok(());
        }
        self.with_store(Access::Write, |store| {
            let now = match store.look() {
                // The log is how one finds the turn that filled the disk.
                Err(error) if error.is_disk_full() => return Ok(()),
                now => now?,
            };
            open.into_iter()
                .try_for_each(|entry| store.count(&entry.span.begin.state, &now).map(|it| entry.count = it))
        })
    }

    /// What has changed since the latest checkpoint of one session or of all.
    pub fn status(&self, session: Option<&str>) -> Result<WorktreeStatus> {
        self.with_store(Access::Write, |store| {
            let (since, now) = (store.find_or_latest(None, session)?, store.look()?);
            let changes = Change::list(&since.state.changes(store.db, &now)?);
            Ok(WorktreeStatus { since, changes, skipped: now.skipped(store.db)? })
        })
    }

    /// The changes at or below `paths`, or everywhere if there are none. `session` says whose
    /// latest checkpoint or turn is meant where no id is given.
    pub fn diff(
        &self,
        comparison: Comparison,
        session: Option<&str>,
        paths: &[RelPath],
        detail: Detail,
    ) -> Result<Vec<FilePatch>> {
        let patches = |store: &Opened, old: &State, new: &State| {
            let mut changes = old.changes(store.db, new)?;
            changes.retain(|change| change.path.is_among(paths));
            diff::patches(store.db, &changes, detail)
        };
        // Only the worktree takes a writer. Whether a turn is still open, only the store knows.
        if !matches!(comparison, Comparison::Since(_)) {
            let between_checkpoints = |store: &Opened| {
                let Span { begin, end } = store.ends(comparison, session)?;
                end.map(|end| patches(store, &begin.state, &end.state)).transpose()
            };
            if let Some(done) = self.with_store(Access::Read, between_checkpoints)? {
                return Ok(done);
            }
        }
        self.with_store(Access::Write, |store| {
            let Span { begin, end } = store.ends(comparison, session)?;
            patches(store, &begin.state, &end.map_or_else(|| store.look(), |end| Ok(end.state))?)
        })
    }
}

impl Opened<'_> {
    pub(super) fn log_entry(&self, span: Span) -> Result<LogEntry> {
        Ok(LogEntry { count: self.db.view().records.get(self.root, span.begin.seq.to_be_bytes())?, span })
    }

    /// The worktree as it is now. The scan is kept only if repeating it could cost more than a commit.
    fn look(&self) -> Result<State> {
        let start = Instant::now();
        let state = self.scan(Scan::Quick)?.state;
        if start.elapsed() > WORTH_KEEPING { self.db.commit(|_| Ok(state)) } else { Ok(state) }
    }

    /// `None` for a checkpoint that a repair left incomplete, which must not hide the rest of a log.
    fn count(&self, old: &State, new: &State) -> Result<Option<LineCount>> {
        match old.changes(self.db, new).and_then(|changes| diff::count(self.db, &changes)) {
            Err(Error::Lost(_)) => Ok(None),
            count => count.map(Some),
        }
    }

    fn find_or_latest(&self, id: Option<&str>, session: Option<&str>) -> Result<Checkpoint> {
        let history = self.history();
        let latest =
            || history.newest_first(session)?.next().unwrap_or_else(|| Err(self.no_checkpoints(session)));
        id.map_or_else(latest, |id| history.find(id))
    }

    fn no_checkpoints(&self, session: Option<&str>) -> Error {
        match session {
            Some(name) => Error::MissingSession(name.into()),
            None => Error::NoCheckpoints(self.workspace.root.clone()),
        }
    }

    fn ends(&self, comparison: Comparison, session: Option<&str>) -> Result<Span> {
        let history = self.history();
        match comparison {
            Comparison::Since(id) => Ok(Span { begin: self.find_or_latest(id, session)?, end: None }),
            Comparison::Between(old, new) => {
                Ok(Span { begin: history.find(old)?, end: Some(history.find(new)?) })
            }
            Comparison::Turn(Some(id)) => history.span(history.find(id)?),
            Comparison::Turn(None) => {
                history.turns(session)?.next().unwrap_or_else(|| Err(self.no_checkpoints(session)))
            }
        }
    }
}

/// Nothing can be said of a turn whose other end has been forgotten.
fn has_two_ends(span: &Span) -> bool {
    span.end.as_ref().is_some_and(|end| end.seq != span.begin.seq || end.partner().is_none())
}

/// A directory that is no root yet has an empty history.
fn or_empty<T>(result: Result<Vec<T>>) -> Result<Vec<T>> {
    match result {
        Err(Error::NoCheckpoints(_)) => Ok(Vec::new()),
        result => result,
    }
}
