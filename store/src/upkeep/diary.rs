//! What upkeep remembers of a store from one run to the next.
//!
//! It is a file of its own, so that a snapshot can read it without a lock and it can tell of a
//! damaged database. Losing it only puts off an expiry.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::db::{self, Custody, Layout, RootId};
use crate::sys;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diary {
    /// When the last collection began, in milliseconds since 1970.
    pub collected_at: Option<i64>,
    /// The store's size after that, and how much had been written to it in all.
    pub size: u64,
    pub written: u64,
    /// Why it failed.
    pub failure: Option<String>,
    pub roots: BTreeMap<RootId, RootNote>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RootNote {
    pub missing_since: Option<i64>,
    /// The project's own `keep_days`, which would otherwise go missing with it.
    pub keep_days: u64,
}

impl Diary {
    pub fn read(layout: &Layout) -> Self {
        db::read_checked(&layout.dir.join("upkeep")).ok().flatten().unwrap_or_default()
    }

    /// A full disk must not stop the collection that would relieve it, so this cannot fail.
    pub fn update(custody: &Custody, change: impl FnOnce(&mut Self)) -> Self {
        let old = Self::read(&custody.layout);
        let mut new = old.clone();
        change(&mut new);
        if new != old {
            drop(db::write_checked(&custody.layout.dir.join("upkeep"), &new));
        }
        new
    }

    pub fn note_presence(&mut self, root: RootId, is_missing: bool) {
        let since = &mut self.roots.entry(root).or_default().missing_since;
        *since = is_missing.then(|| since.unwrap_or_else(sys::now_ms));
    }
}
