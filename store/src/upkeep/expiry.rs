//! Lets go of the history of a root that has been missing for long, and then of its store.

use std::collections::BTreeSet;

use super::diary::Diary;
use super::forget::{Pinned, Selected, select};
use super::retention::{is_within, is_young_safety};
use super::stores::Store;
use crate::db::{Access, Custody, Db, RootId};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::sys;

#[derive(Default)]
pub struct Expired {
    pub roots: Vec<RootId>,
    pub checkpoints: u64,
    /// Whether no other root is left, so that the store goes too.
    pub is_whole: bool,
}

pub struct Expiry<'a> {
    pub home: &'a Home,
    pub store: &'a Store,
    pub custody: &'a Custody,
    /// The user's setting, which a project may have raised for itself.
    pub keep_days: u64,
}

impl Expiry<'_> {
    /// The roots that could expire now. It also starts the count for any that is newly missing.
    pub fn candidates(&self) -> Result<BTreeSet<RootId>> {
        let layout = &self.store.layout;
        let mut roots = BTreeSet::from_iter(self.store.roots.iter().map(|root| root.id));
        roots.extend(layout.step(Access::Read, |db, _| db.roots())?);
        // A store without any root is counted down in the same way.
        roots.extend(roots.is_empty().then_some(RootId::STORE));
        let present = self.present()?;
        let diary = Diary::update(self.custody, |diary| {
            diary.roots.retain(|root, _| roots.contains(root));
            roots.iter().for_each(|root| diary.note_presence(*root, !present.contains(root)));
        });
        let overdue = diary.roots.into_iter().filter(|(_, note)| {
            let days = self.keep_days.max(note.keep_days);
            note.missing_since.is_some_and(|since| !is_within(days, since, sys::now_ms()))
        });
        Ok(overdue.map(|(root, _)| root).collect())
    }

    fn present(&self) -> Result<BTreeSet<RootId>> {
        let roots = self.home.registrations_in(&self.store.layout)?;
        Ok(roots.iter().filter(|root| !root.is_missing()).map(|root| root.id).collect())
    }

    /// What may go. Asked under the lock, since a root can come back at any time.
    pub fn decide(&self, db: &Db, candidates: &BTreeSet<RootId>) -> Result<Expired> {
        let (mut expired, now) = (Expired::default(), sys::now_ms());
        for &root in candidates.difference(&self.present()?) {
            let checkpoints = match select(db, &[root], Selected::Everything, Pinned::Refuse) {
                Err(Error::InUse { .. } | Error::Pinned(_)) => continue,
                checkpoints => checkpoints?,
            };
            // A recent checkpoint shows that the root was back in the meantime.
            if !checkpoints
                .iter()
                .any(|(_, it)| is_young_safety(it, now) || is_within(self.keep_days, it.time, now))
            {
                expired.roots.push(root);
                expired.checkpoints += checkpoints.len() as u64;
            }
        }
        let registered = self.home.registrations_in(&self.store.layout)?.into_iter().map(|root| root.id);
        expired.is_whole = !expired.roots.is_empty()
            && registered.chain(db.roots()?).all(|root| expired.roots.contains(&root));
        Ok(expired)
    }

    pub fn carry_out(&self, db: &Db, expired: &Expired) -> Result<()> {
        if expired.is_whole {
            return self.home.delete_store(self.store);
        }
        let roots = || expired.roots.iter().filter(|root| **root != RootId::STORE);
        db.commit(|writer| roots().try_for_each(|root| writer.remove_root(*root)))?;
        let registrations = self.home.registrations_in(&self.store.layout)?;
        registrations
            .iter()
            .filter(|it| expired.roots.contains(&it.id))
            .try_for_each(|it| self.home.unregister(it))
    }
}
