//! Collection across all the stores in a home: on request, or when it is due.

use super::collect::{Collected, Collector};
use super::diary::Diary;
use super::stores::Store;
use crate::db::{Access, Custody, Effort, RootId};
use crate::error::{Error, Result};
use crate::home::{Home, Registration};
use crate::monitor::Monitor;
use crate::settings::Settings;

/// What a collection is asked to do.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub home: &'a Home,
    pub monitor: &'a Monitor,
    /// The root that asks, if it has a store, and the settings in force for it.
    pub root: Option<&'a Registration>,
    pub settings: &'a Settings,
    pub is_dry_run: bool,
}

impl Request<'_> {
    /// Collects the root's store thoroughly, and lets the orphans among the others expire.
    pub fn collect_now(self) -> Result<Collected> {
        let (mut collected, mut expired) = (Collected::default(), Vec::new());
        // The orphans go first, since that needs no room on the disk.
        let (own, others): (Vec<_>, Vec<_>) =
            self.stores()?.into_iter().partition(|store| self.own_id(store).is_some());
        for store in &others {
            // Another project's trouble is no reason to fail here. `stores` shows it.
            if let Ok(Some(custody)) = store.layout.try_custody()
                && self.collector(store, &custody, Effort::Light).expire().is_ok_and(|it| it.is_whole)
            {
                expired.push(store.id.clone());
            }
        }
        for store in &own {
            collected = self.collect(store, &store.layout.custody()?, Effort::Thorough)?;
        }
        Ok(Collected { expired, ..collected })
    }

    /// Collects each store for which that is due, unless somebody else is at it. A failure is left
    /// in that store's diary.
    pub fn collect_due(self) -> Result<()> {
        for store in self.stores()? {
            let is_due = || {
                let (diary, layout) = (Diary::read(&store.layout), &store.layout);
                let has_grown = || {
                    let written = layout.step(Access::Read, |db, _| Ok(db.written()));
                    written.is_ok_and(|written| diary.has_outgrown(written, self.settings.max_store_size))
                };
                diary.is_stale(layout) || (self.own_id(&store).is_some() && has_grown())
            };
            if is_due()
                && let Ok(Some(custody)) = store.layout.try_custody()
            {
                drop(self.collect(&store, &custody, Effort::Light));
            }
        }
        Ok(())
    }

    fn stores(self) -> Result<Vec<Store>> {
        if !self.is_dry_run {
            self.home.empty_trash()?;
        }
        Ok(self.home.all_stores()?.into_iter().filter(|store| !store.is_set_aside()).collect())
    }

    fn own_id(self, store: &Store) -> Option<RootId> {
        self.root.filter(|root| self.home.store(root.store).dir == store.layout.dir).map(|root| root.id)
    }

    fn collector<'c>(&'c self, store: &'c Store, custody: &'c Custody, effort: Effort) -> Collector<'c> {
        let Self { home, monitor, settings, is_dry_run, .. } = *self;
        Collector {
            home,
            store,
            custody,
            monitor,
            chosen: self.own_id(store).zip(Some(settings)),
            effort,
            is_dry_run,
        }
    }

    fn collect(self, store: &Store, custody: &Custody, effort: Effort) -> Result<Collected> {
        let collector = self.collector(store, custody, effort);
        if self.is_dry_run {
            return collector.collect();
        }
        // Noted first, so that snapshots do not start another.
        Diary::update(custody, |diary| diary.note_start(&store.layout));
        let result = collector.collect();
        let failure = result.as_ref().err().filter(|error| !matches!(error, Error::StoreBusy(_)));
        Diary::update(custody, |diary| match &result {
            Ok(_) => diary.note_success(&store.layout),
            Err(_) => diary.failure = failure.map(Error::to_string),
        });
        result
    }
}
