//! A restore's entries in the history: the safety checkpoint before it, and the restored one after.

use std::mem;

use super::files::Files;
use super::journal::Journal;
use super::prepare::Prepared;
use super::transaction::Transaction;
use super::{Goal, Restorer};
use crate::error::{Context, Result};
use crate::history::{self, Checkpoint, Draft, Role, Seq};
use crate::state::State;
use crate::sys::Stat;

/// What is to be recorded in the history besides the two checkpoints.
pub struct Bookkeeping<'a> {
    pub session: &'a str,
    pub flipped: Vec<Seq>,
    pub takes_back: Option<Seq>,
}

impl Restorer<'_> {
    /// Returns the safety checkpoint and the restored one.
    pub fn carry_out(
        &self,
        goal: &Goal,
        prepared: &mut Prepared,
        Bookkeeping { session, flipped, takes_back }: Bookkeeping,
    ) -> Result<(Checkpoint, Checkpoint)> {
        let Self { db, root, monitor, .. } = *self;
        let root_mode = Stat::of_file(self.open_root()?).context("read", self.path)?.permissions();
        let message = &self.command_line(goal, "");
        let draft =
            |state: &State, role| Draft { session, message, state: state.clone(), role, holder: None };
        let (safety, journal) = db.commit(|writer| {
            let safety =
                history::append(writer, root, draft(&prepared.before, Role::Safety { restored: None }))?;
            let journal = Journal {
                action: goal.action,
                safety: safety.id,
                before: prepared.before.trees.files,
                after: prepared.after.trees.files,
                linked: mem::take(&mut prepared.linked),
                root_mode,
                repos: prepared.repo_journals(),
                takes_back,
                is_committed: false,
            };
            writer.put(root, b"", &journal).map(|()| (safety, journal))
        })?;
        monitor.begin("writing", Some(prepared.bytes));
        let files = Files {
            stamps: mem::take(&mut prepared.stamps),
            ..Files::new(db, monitor, prepared.differences.len())
        };
        let restored = Transaction::new(self.path, files, &journal)?.run(root, |writer| {
            history::mark_taken_back(writer, root, takes_back, true)?;
            let role =
                Role::Restored { safety: safety.seq, action: goal.action, flipped, is_taken_back: false };
            history::append(writer, root, draft(&prepared.after, role))
        })?;
        Ok((safety, restored))
    }
}
