//! Deals with a restore that an earlier command left unfinished, and says what became of it.

use std::path::Path;

use super::files::Files;
use super::journal::{Journal, Phase};
use super::transaction::Transaction;
use crate::db::{Db, RootId};
use crate::error::{Error, Result, list};
use crate::history::{self, History};
use crate::monitor::Monitor;

/// The journal stays open on a failure, so the next command tries again.
pub fn recover(db: &Db, root: RootId, path: &Path, monitor: &Monitor) -> Result<()> {
    let Some((journal, phase)) = Journal::unfinished(db, root)? else { return Ok(()) };
    let stands = journal.is_committed && phase == Phase::Swapping;
    let finish = || {
        let notice = match phase {
            Phase::Reverted => None,
            _ => Some(
                settle_worktree(db, path, &journal, phase, monitor)
                    .or_else(|error| give_up(&journal, error))?,
            ),
        };
        if journal.is_committed && !stands {
            retract(db, root, &journal)?;
        }
        notice.into_iter().for_each(|notice| monitor.notice(notice));
        journal.enter(db, None)
    };
    finish().map_err(|error| match stands {
        true => error,
        false => Error::RollbackFailed {
            cause: Error::Unfinished(journal.action.name()).into(),
            rollback: error.into(),
            safety: journal.safety,
        },
    })
}

/// Returns what to tell the user.
fn settle_worktree(
    db: &Db,
    root: &Path,
    journal: &Journal,
    phase: Phase,
    monitor: &Monitor,
) -> Result<String> {
    let transaction = Transaction::new(root, Files::new(db, monitor, usize::MAX), journal)?;
    let (action, safety) = (journal.action.name(), journal.safety.short());
    if journal.is_committed && phase == Phase::Swapping {
        transaction.clean_up(journal.after)?;
        return Ok(format!(
            "an earlier {action} was complete but for its temporary files, and stands.\n\
             `turnback redo {safety}` takes it back."
        ));
    }
    if phase != Phase::Staging && has_head_moved(root, journal)? {
        transaction.clean_up(journal.before)?;
        return Ok(format!(
            "an earlier {action} was interrupted halfway. HEAD has moved since, so it was not rolled back.\n\
             Checkpoint {safety} holds everything as it was before: `turnback diff {safety}` compares."
        ));
    }
    let kept = list(transaction.roll_back()?);
    let except = if kept.is_empty() { "" } else { ", except for what was changed since:" };
    Ok(format!(
        "an earlier {action} was interrupted, and has been rolled back to checkpoint {safety}{except}{kept}"
    ))
}

/// Trying again cannot get past damage, and an open journal would bar the repair.
fn give_up(journal: &Journal, error: Error) -> Result<String> {
    let Error::Damaged(what) = error else { return Err(error) };
    let (action, name) = (journal.action.name(), journal.name());
    Ok(format!(
        "an earlier {action} was interrupted, and cannot be rolled back because the store is damaged: {what}\n\
         What it replaced is still on disk, as `.turnback-{name}-*.old`. It may have left `.git/index.lock` too."
    ))
}

fn has_head_moved(root: &Path, journal: &Journal) -> Result<bool> {
    for repo in &journal.repos {
        if repo.locate(root)?.map_or(Ok(true), |location| repo.has_moved(&location))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Takes a restore out of the history, whose commit went through although it reported failure.
fn retract(db: &Db, root: RootId, journal: &Journal) -> Result<()> {
    let restored = {
        let history = History::new(db, root);
        history.span(history.find(&journal.safety.to_string())?)?.end
    };
    db.commit(|writer| {
        restored.iter().try_for_each(|restored| history::retract(writer, root, restored))?;
        history::mark_taken_back(writer, root, journal.takes_back, false)?;
        writer.put(root, b"", &Journal { is_committed: false, ..journal.clone() })
    })
}
