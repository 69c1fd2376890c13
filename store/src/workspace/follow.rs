//! Moving the files along with a conversation, which can branch, and can span several sessions.

use std::collections::BTreeSet;

use super::rewind::taking_back;
use super::{LogEntry, Restored, Workspace};
use crate::db::Access;
use crate::error::{Error, Result};
use crate::history::{Action, Session, Span};
use crate::restore::{Bookkeeping, RestoreOptions};
use crate::sys::Process;

impl Workspace {
    /// The turn that each id is an end of, or `None` where the store does not have it. Counts are
    /// as in [`Self::log`].
    pub fn turns(&self, ids: &[String]) -> Result<Vec<Option<LogEntry>>> {
        self.with_store(Access::Read, |store| {
            let history = store.history();
            let entry = |id: &String| match history.turn(id) {
                Ok(span) => store.log_entry(span).map(Some),
                Err(Error::MissingCheckpoint(_)) => Ok(None),
                Err(error) => Err(error),
            };
            ids.iter().map(entry).collect()
        })
    }

    /// Marks the sessions of these turns as in use for as long as `holder` runs, as a snapshot would.
    pub fn hold(&self, ids: &[String], holder: Process) -> Result<()> {
        let turns = self.turns(ids)?.into_iter().flatten();
        let names: BTreeSet<_> = turns.map(|turn| turn.span.begin.session).collect();
        self.with_store(Access::Write, |store| {
            store.db.commit(|writer| {
                for name in &names {
                    let session: Session = writer.get(store.root, name)?.unwrap_or_default();
                    let holder = session.live_holder().or(Some(holder));
                    writer.put(store.root, name, &Session { holder, ..session })?;
                }
                Ok(())
            })
        })
    }

    /// Makes `turns` stand or not stand as they did at checkpoint `id`, in one step: those that
    /// came later are taken back, and those that stood then and were undone since are made again.
    /// All other changes are kept, as in an undo. `turns` are the whole ids of their beginnings.
    pub fn follow(&self, id: &str, turns: &[String], options: &RestoreOptions) -> Result<Restored> {
        self.with_store(Access::Write, |store| {
            let history = store.history();
            let target = history.find(id)?;
            let mut flipping = Vec::new();
            for seq in history.flips_back_to(&target)?.into_iter().rev() {
                if let Some(begin) = history.get(seq)?.filter(|it| turns.contains(&it.id.to_string())) {
                    flipping.push(history.span(begin)?);
                }
            }
            drop(history);
            let now = store.sweep_before_restore()?;
            if flipping.is_empty() {
                return Ok(Restored { tree: now.state.trees.files, ..Restored::default() });
            }

            let history = store.history();
            let (mut back, mut again): (Vec<&Span>, Vec<&Span>) = Default::default();
            for turn in &flipping {
                if history.has_changes(turn, &now.state, &[])? {
                    if !options.overwrite {
                        history.check_ownership(turn, &now.state)?;
                    }
                    if turn.begin.is_undone() { &mut again } else { &mut back }.push(turn);
                }
            }
            drop(history);
            let command = format!("undo --to {}", target.id.short());
            let mut goal = taking_back(Action::Undo, &back, &now.state, command);
            let forward = taking_back(Action::Undo, &again, &now.state, String::new());
            goal.moves.extend(forward.moves.into_iter().rev().map(|(end, begin)| (begin, end)));
            goal.moments.extend(forward.moments);

            let flipped = flipping.iter().map(|turn| turn.begin.seq).collect();
            let books = Bookkeeping { session: &target.session, flipped, takes_back: None };
            let done = store.reach(goal, &now, options, books)?;
            Ok(Restored { subjects: flipping.into_iter().map(|turn| turn.begin).collect(), ..done })
        })
    }
}
