//! What upkeep remembers of a store from one run to the next.
//!
//! It is a file of its own, so that a snapshot can read it without a lock and it can tell of a
//! damaged database. Losing it only puts off an expiry.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::retention::is_within;
use crate::db::{self, Access, Custody, Layout, RootId};
use crate::error::Result;
use crate::sys;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diary {
    /// When the last collection began, in milliseconds since 1970.
    pub collected_at: Option<i64>,
    /// The store's size after that, and how much had been written to it in all.
    pub size: u64,
    pub written: u64,
    /// When the main database had last changed, as of then.
    pub changed_at: Option<SystemTime>,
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

    /// Whether a day has passed since the last collection, or since the store was made.
    pub fn is_stale(&self, layout: &Layout) -> bool {
        let made = || {
            Some(modified(&layout.dir.join("format"))?.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)
        };
        // A clock that was once far ahead must not put collection off for good.
        self.collected_at.or_else(made).is_some_and(|then| {
            let now = sys::now_ms();
            !is_within(1, then.min(now), then.max(now))
        })
    }

    /// Makes a collection due, unless one is running.
    pub fn make_stale(layout: &Layout) -> Result<()> {
        let custody = layout.try_custody()?;
        custody.iter().for_each(|custody| drop(Self::update(custody, |diary| diary.collected_at = Some(0))));
        Ok(())
    }

    /// Whether the store may have passed its limit. One that cannot get under it is tried again
    /// only after it has grown by a twentieth.
    pub fn has_outgrown(&self, written: u64, limit: u64) -> bool {
        let growth = written.abs_diff(self.written);
        growth > limit / 20 && self.size.saturating_add(growth) > limit
    }

    /// Whether nothing has been written since a collection that succeeded.
    pub fn is_settled(&self, layout: &Layout) -> bool {
        self.changed_at.is_some() && self.changed_at == modified(&layout.main())
    }

    pub fn note_start(&mut self, layout: &Layout) {
        self.collected_at = Some(sys::now_ms());
        self.note_size(layout);
    }

    pub fn note_success(&mut self, layout: &Layout) {
        (self.failure, self.changed_at) = (None, modified(&layout.main()));
        self.note_size(layout);
    }

    fn note_size(&mut self, layout: &Layout) {
        self.size = layout.size().unwrap_or(self.size);
        self.written = layout.step(Access::Read, |db, _| Ok(db.written())).unwrap_or(self.written);
    }

    pub fn note_presence(&mut self, root: RootId, is_missing: bool) {
        let since = &mut self.roots.entry(root).or_default().missing_since;
        *since = is_missing.then(|| since.unwrap_or_else(sys::now_ms));
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
