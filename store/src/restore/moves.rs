//! Which of the differences between two states a restore may act on.
//!
//! A path that was left out on one side is unknown, and stays as it is.

use std::collections::BTreeMap;

use super::Restorer;
use crate::error::Result;
use crate::history::Action;
use crate::object::{Id, Reason};
use crate::path::RelPath;
use crate::state::{PastRules, Skipped, State};
use crate::tree::{self, Difference, Reach};

/// A change to make: each path goes from `old` to `new`.
pub struct Move {
    pub differences: Vec<Difference>,
    /// The tree that the new sides come from.
    pub source: Id,
}

/// What a restore leaves alone. A path stands for all that is below it.
#[derive(Default)]
pub struct NotCovered(BTreeMap<RelPath, Reason>);

impl NotCovered {
    pub fn add(&mut self, paths: impl IntoIterator<Item = Skipped>) {
        for Skipped { path, reason } in paths {
            if !self.0.range(..=&path).next_back().is_some_and(|(outer, _)| path.is_within(outer)) {
                self.0.insert(path, reason);
            }
        }
    }

    /// Those that bear on the paths which the user chose.
    pub fn around(self, chosen: &[RelPath]) -> Vec<Skipped> {
        let all = self.0.into_iter().map(|(path, reason)| Skipped { path, reason });
        all.filter(|skipped| skipped.path.bears_on(chosen)).collect()
    }
}

impl Restorer<'_> {
    pub(super) fn make_move(
        &self,
        action: Action,
        (from, to): (&State, &State),
        not_covered: &mut NotCovered,
    ) -> Result<Move> {
        let db = self.db;
        not_covered.add(to.skipped(db)?);
        let mut rules =
            (!self.now.has_same_rules(to)).then(|| (PastRules::new(db, to), PastRules::new(db, self.now)));
        let mut differences = Vec::new();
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
                None => differences.push(difference),
                Some(reason) => not_covered.add([Skipped { path: difference.path, reason }]),
            }
        }
        Ok(Move { differences, source: to.trees.files })
    }
}
