//! One collection of one store: expiry, then retention by age, then by size.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use super::diary::Diary;
use super::expiry::{Expired, Expiry};
use super::mark::{Link, Marks};
use super::reclaim::{self, Reclaimed};
use super::retention::Timeline;
use super::stores::Store;
use crate::db::{Access, Census, Custody, Effort, RootId};
use crate::error::Result;
use crate::history::{self, History, Seq, Session};
use crate::home::Home;
use crate::monitor::Monitor;
use crate::restore::Journal;
use crate::settings::Settings;
use crate::sys::{self, path_of};

/// What a collection did, or would do.
#[derive(Clone, Debug, Default)]
pub struct Collected {
    /// How many checkpoints it deleted.
    pub removed: u64,
    /// How many are left, in all the roots that share the store.
    pub kept: u64,
    /// The bytes that the store took on disk before.
    pub size_before: u64,
    /// The bytes that it takes now. In a dry run, an estimate.
    pub size_after: u64,
    /// The stores that it deleted, because their projects have long been missing.
    pub expired: Vec<String>,
}

pub struct Collector<'a> {
    pub home: &'a Home,
    pub store: &'a Store,
    pub custody: &'a Custody,
    pub monitor: &'a Monitor,
    /// One root's settings, where they are not simply those in its files.
    pub chosen: Option<(RootId, &'a Settings)>,
    pub effort: Effort,
    pub is_dry_run: bool,
}

/// The histories as they stand, and what has been taken out of them.
struct Histories {
    kept: BTreeMap<RootId, Timeline>,
    gone: BTreeSet<(RootId, Option<Seq>)>,
}

impl Collector<'_> {
    /// Deletes what has been missing for long, and perhaps the store with it.
    pub fn expire(&self) -> Result<Expired> {
        let Self { home, store, custody, .. } = *self;
        let keep_days = Settings::of_user(&home.config_file())?.keep_days;
        let expiry = Expiry { home, store, custody, keep_days };
        let candidates = expiry.candidates()?;
        if candidates.is_empty() {
            return Ok(Expired::default());
        }
        // Damage could hide a pin.
        store.layout.check_main()?;
        store.layout.step(Access::Write, |db, _| {
            let expired = expiry.decide(db, &candidates)?;
            if !self.is_dry_run && !expired.roots.is_empty() {
                expiry.carry_out(db, &expired)?;
            }
            Ok(expired)
        })
    }

    pub fn collect(&self) -> Result<Collected> {
        let layout = &self.store.layout;
        self.monitor.begin("collecting", None);
        let size_before = layout.size()?;
        let Expired { roots: expired, checkpoints: mut removed, is_whole } = self.expire()?;
        if is_whole {
            return Ok(Collected {
                removed,
                size_before,
                expired: vec![self.store.id.clone()],
                ..Collected::default()
            });
        }
        layout.check_main()?;
        let mut histories =
            Histories { kept: BTreeMap::new(), gone: expired.iter().map(|it| (*it, None)).collect() };
        for root in layout.step(Access::Read, |db, _| db.roots())? {
            if !expired.contains(&root) {
                histories.kept.insert(root, self.timeline(root)?);
            }
        }
        let settings = self.settings()?;
        for (root, settings) in &settings {
            let doomed =
                histories.kept.get(root).map(|it| it.too_old(settings.keep_days, settings.keep_last));
            removed += self.discard(&mut histories, *root, doomed.unwrap_or_default())?;
        }
        let limit = settings.values().map(|settings| settings.max_store_size).max().unwrap_or(u64::MAX);
        let effort = if size_before > limit { Effort::Thorough } else { self.effort };
        let mut left = self.reclaim(&histories, effort, removed)?;
        while left.size > limit {
            let oldest = self.oldest_beyond(&histories, limit, left.overhead)?;
            let count = oldest.into_iter().map(|(root, doomed)| self.discard(&mut histories, root, doomed));
            match count.sum::<Result<u64>>()? {
                0 => break,
                count => removed += count,
            }
            left = self.reclaim(&histories, Effort::Thorough, removed)?;
        }
        if left.stuck > 0 {
            self.monitor.notice(
                "the disk is too full to free all the space. Free 20 MiB, and run `turnback gc` again."
                    .into(),
            );
        } else if left.size > limit {
            let why = "the present files, the latest turns, pins and safety checkpoints need more";
            let remedy = "Raise it, unpin checkpoints, or `exclude` large files.";
            self.monitor.notice(format!("the store is still over max_store_size: {why}\n{remedy}"));
        }
        let kept = histories.kept.values().map(|timeline| timeline.checkpoints.len() as u64).sum();
        Ok(Collected { removed, kept, size_before, size_after: left.size, expired: Vec::new() })
    }

    /// The settings of each root that is there. A missing one keeps all that it has until it expires.
    fn settings(&self) -> Result<BTreeMap<RootId, Settings>> {
        let (config, mut all) = (self.home.config_file(), BTreeMap::new());
        let users = Settings::of_user(&config)?;
        for root in self.store.roots.iter().filter(|root| !root.is_missing()) {
            let own = Settings::load(&config, path_of(&root.path), &Monitor::default())?;
            let keep_days = if own.keep_days > users.keep_days { own.keep_days } else { 0 };
            Diary::update(self.custody, |diary| {
                diary.roots.entry(root.id).or_default().keep_days = keep_days
            });
            all.insert(root.id, own);
        }
        all.extend(self.chosen.map(|(root, settings)| (root, settings.clone())));
        Ok(all)
    }

    fn timeline(&self, root: RootId) -> Result<Timeline> {
        let checkpoints = history::outline(&self.store.layout, root)?;
        let (sessions, journal) = self.store.layout.step(Access::Read, |db, _| {
            Ok((db.view().records.all::<Session>(root)?, Journal::unfinished(db, root)?))
        })?;
        let running =
            sessions.iter().filter_map(|(_, it)| it.open_turn.filter(|_| it.live_holder().is_some()));
        let safety = journal.and_then(|(journal, _)| checkpoints.iter().find(|it| it.id == journal.safety));
        let held = running.chain(safety.map(|safety| safety.seq)).collect();
        Ok(Timeline { checkpoints, held, now: sys::now_ms() })
    }

    /// Returns how many were deleted.
    fn discard(&self, histories: &mut Histories, root: RootId, doomed: Vec<Seq>) -> Result<u64> {
        let Some(timeline) = histories.kept.get_mut(&root) else { return Ok(0) };
        let gone = match doomed {
            doomed if self.is_dry_run || doomed.is_empty() => BTreeSet::from_iter(doomed),
            doomed => history::discard(&self.store.layout, root, &timeline.checkpoints, doomed)?,
        };
        timeline.checkpoints.retain(|checkpoint| !gone.contains(&checkpoint.seq));
        histories.gone.extend(gone.iter().map(|seq| (root, Some(*seq))));
        Ok(gone.len() as u64)
    }

    fn reclaim(&self, histories: &Histories, effort: Effort, removed: u64) -> Result<Reclaimed> {
        if self.is_dry_run {
            let mut marks = Marks::default();
            marks.ignored = histories.gone.clone();
            return reclaim::estimate(self.custody, marks);
        }
        // Most of a user's stores have not been touched since the last time.
        if effort == Effort::Light
            && removed == 0
            && Diary::read(&self.store.layout).is_settled(&self.store.layout)
        {
            return Ok(Reclaimed { size: self.store.layout.size()?, overhead: 0, stuck: 0 });
        }
        reclaim::reclaim(self.custody, effort)
    }

    /// Weighs what must stay, then the rest from the newest down, and returns what does not fit.
    fn oldest_beyond(
        &self,
        histories: &Histories,
        limit: u64,
        overhead: u64,
    ) -> Result<Vec<(RootId, Vec<Seq>)>> {
        let mut marks = Marks::default();
        marks.weights = Census::take(self.custody)?.objects().collect();
        let mut queue = Vec::new();
        for (root, timeline) in &histories.kept {
            marks.add(self.store.layout.step(Access::Read, |db, _| Link::of_root(db, *root))?);
            let expendable = timeline.expendable(|_| false);
            let must_stay = |seq| expendable.binary_search(&seq).is_err();
            queue.extend(
                timeline.checkpoints.iter().map(|it| ((must_stay(it.seq), it.time, it.seq, *root), it)),
            );
        }
        queue.sort_by_key(|(order, _)| *order);
        // A little under the limit, so that the next prompt does not cross it again. But where what
        // must stay is over it anyway, nothing is gained by having no history at all.
        let budget_beside = |fixed: u64| match fixed + overhead > limit {
            true => fixed + limit / 10,
            false => (limit - limit / 10).saturating_sub(overhead),
        };
        let (mut fitting, mut weighing, mut budget) = (BTreeSet::new(), None, None);
        self.store.layout.steps(Access::Read, |db, deadline| {
            while marks.follow(db, deadline)?.is_break() {
                let fits = budget.is_none_or(|budget| marks.weight <= budget);
                fitting.extend(weighing.take().filter(|_| fits));
                let Some(((must_stay, _, seq, root), checkpoint)) = queue.pop().filter(|_| fits) else {
                    return Ok(ControlFlow::Break(()));
                };
                if !must_stay {
                    budget.get_or_insert_with(|| budget_beside(marks.weight));
                    weighing = Some((root, seq));
                }
                for end in checkpoint.with_partner().filter(|end| *end == seq || !must_stay) {
                    marks.add(
                        History::new(db, root).get(end)?.iter().flat_map(|it| Link::of_state(&it.state)),
                    );
                }
                if deadline.has_passed() {
                    break;
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let doomed = |root, timeline: &Timeline| timeline.expendable(|it| fitting.contains(&(root, it.seq)));
        Ok(histories.kept.iter().map(|(root, timeline)| (*root, doomed(*root, timeline))).collect())
    }
}
