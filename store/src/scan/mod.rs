//! Turns a worktree into a [`State`].
//!
//! There is one way to do it, fed either everything or the paths that a watcher names. The walk
//! reports only what differs from the stat cache, and that edits the trees of the last scan.

mod examine;
mod ledger;
mod listing;
mod repos;
mod spellings;
mod walk;

use std::path::Path;

use rayon::prelude::*;

use ledger::Ledger;
pub use ledger::ScanRecord;
use repos::Repos;
use spellings::Spellings;
use walk::{Outcome, Trust, Walk};

use crate::capture::Reader;
use crate::content::Sink;
use crate::db::{Db, RootId, Shelf, Tag};
use crate::error::{Context, Error, Result};
use crate::git::{Repo, Retracked};
use crate::monitor::Monitor;
use crate::path::RelPath;
use crate::rules::{GIT, Outer, Selection};
use crate::scope::{Look, Scope};
use crate::state::State;
use crate::sys::{self, Dir, Horizon, Stat};
use crate::tree;
use crate::watch::{Changes, Token};

const MISSING: &str = "a file of the store has been deleted, so older checkpoints may be incomplete\n\
                       New ones are whole. Run `turnback verify --repair`.";
const ELSEWHERE: &str = "the watcher has another directory at this path";

/// How a scan found what had changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Method {
    /// A watcher named the paths.
    Watcher,
    /// Every path was looked at, for the reason given.
    Sweep(String),
}

pub struct Scanned {
    pub state: State,
    pub method: Method,
    pub record: ScanRecord,
    pub repos: Vec<Repo>,
}

/// Asks a watcher what has changed since a token, under these rules.
pub type Ask<'a> = &'a (dyn Fn(Option<Token>, &Outer) -> Changes + Sync);

pub struct Scanner<'a> {
    pub db: &'a Db,
    pub root: RootId,
    pub path: &'a Path,
    pub selection: &'a Selection,
    pub monitor: &'a Monitor,
}

impl Scanner<'_> {
    /// The state can be read at once, and lasts when the caller commits.
    pub fn scan(&self, ask: Ask) -> Result<Scanned> {
        self.monitor.begin("reading", None);
        match self.scan_with_cache(ask) {
            // The worktree has all that the cache had, so damage there only costs time.
            Err(damage @ Error::Damaged(_)) => {
                self.drop_cache().map_err(|_| damage).and_then(|()| self.scan_with_cache(ask))
            }
            result => result,
        }
    }

    fn drop_cache(&self) -> Result<()> {
        let shelves = [Tag::Listing, Tag::Scan, Tag::Repo, Tag::Outline].map(|tag| Shelf(self.root, tag));
        self.db.publish(|writer| {
            shelves.into_iter().try_for_each(|shelf| writer.remove_range::<&[u8]>(shelf, ..))
        })
    }

    fn load_record(&self) -> Result<ScanRecord> {
        if self.db.mark_missing_blocks()? {
            self.monitor.notice(MISSING.into());
        }
        let damage_epoch = self.db.damage_epoch();
        let stored: Option<ScanRecord> = self.db.view().records.get(self.root, b"")?;
        match stored {
            Some(record) if record.damage_epoch == damage_epoch => Ok(record),
            _ => self.drop_cache().map(|()| ScanRecord { damage_epoch, ..ScanRecord::default() }),
        }
    }

    fn scan_with_cache(&self, ask: Ask) -> Result<Scanned> {
        let old = self.load_record()?;
        let (ledger, repos) = (Ledger::new(self.db, self.root, old.clone()), Repos::new(self));
        let changes = ask(old.token, &repos.territory(&RelPath::root())?.outer);
        // Containers that share a store can each have another directory at the root's path.
        let identity = Stat::of_path(self.path).context("open", self.path)?.identity();
        let is_about_root = |token: &Token| token.root == identity;
        let mut doubt = changes
            .doubt
            .or_else(|| changes.token.filter(|token| !is_about_root(token)).map(|_| ELSEWHERE.into()))
            .or_else(|| (!old.is_finished).then(|| "there is no finished scan to build on".into()));
        let mut scope = Scope::default();
        changes.paths.iter().for_each(|(path, look)| scope.add(path, *look));
        match doubt {
            Some(_) => scope.look = Look::BELOW,
            None => self.add_blind_spots(&mut scope, &old)?,
        }
        let trust = if old.is_finished { Trust::All } else { Trust::Stamps };
        let (outcome, mut refreshed) = self.walk_beside_git(&ledger, &repos, &scope, trust)?;
        let mut name_count = outcome.name_count.into_inner();
        if doubt.is_none() && outcome.found_new_link.into_inner() {
            doubt = Some("a hard link was made".into());
            ledger.publish(false, |_| Ok(()))?;
            let everything = Scope { look: Look::BELOW, ..Scope::default() };
            name_count = self.walk(&ledger, &repos, &everything, Trust::All)?.name_count.into_inner();
        }
        loop {
            refreshed.extend(
                repos
                    .take_unrefreshed()
                    .into_par_iter()
                    .map(|repo| repos.refresh(repo))
                    .collect::<Result<Vec<_>>>()?,
            );
            if refreshed.is_empty() {
                break;
            }
            self.follow_tracking(&ledger, &repos, std::mem::take(&mut refreshed))?;
        }
        let outer_rules = repos.store_outer_rules()?;
        {
            let mut record = ledger.record.lock();
            record.token = changes.token.or(old.token).filter(is_about_root);
            if doubt.is_some() {
                (record.swept_at, record.name_count) = (sys::now_ms(), name_count);
            }
        }
        let record = ledger.publish(true, |writer| repos.save(writer))?;
        let repos = repos.into_repos();
        let state =
            State { trees: record.trees, outer_rules, repos: repos.iter().filter_map(Repo::state).collect() };
        Ok(Scanned { state, method: doubt.map_or(Method::Watcher, Method::Sweep), record, repos })
    }

    /// Adds the paths that can change without an event.
    fn add_blind_spots(&self, scope: &mut Scope, old: &ScanRecord) -> Result<()> {
        for (path, _) in
            tree::leaves(self.db, old.trees.skipped)?.into_iter().chain(tree::leaves(self.db, old.unwatched)?)
        {
            match path.split() {
                (dir, name) if name == GIT => scope.add(&dir, Look::BELOW),
                _ => scope.add(&path, Look::default()),
            }
        }
        Ok(())
    }

    /// Git is slow to read a large index, so it does that while the files are walked and stored.
    fn walk_beside_git(
        &self,
        ledger: &Ledger,
        repos: &Repos,
        scope: &Scope,
        trust: Trust,
    ) -> Result<(Outcome, Vec<(Repo, Retracked)>)> {
        std::thread::scope(|threads| {
            let (stale, fresh): (Vec<_>, Vec<_>) =
                repos.take_unrefreshed().into_iter().partition(Repo::is_stale);
            let asking: Vec<_> =
                stale.into_iter().map(|repo| sys::spawn_deep(threads, || repos.refresh(repo))).collect();
            let outcome = self.walk(ledger, repos, scope, trust)?;
            if !asking.is_empty() {
                ledger.publish(false, |_| Ok(()))?;
            }
            let asked = asking.into_iter().map(|thread| sys::joined(thread.join()));
            Ok((
                outcome,
                asked.chain(fresh.into_iter().map(|repo| repos.refresh(repo))).collect::<Result<_>>()?,
            ))
        })
    }

    /// Judges again the paths that git has begun or ceased to track since the last scan.
    fn follow_tracking(
        &self,
        ledger: &Ledger,
        repos: &Repos,
        refreshed: Vec<(Repo, Retracked)>,
    ) -> Result<()> {
        let (mut scope, mut newly_tracked, mut in_any_case) = (Scope::default(), Vec::new(), Vec::new());
        for (repo, retracked) in refreshed {
            match retracked {
                Retracked::Paths(paths) if repos.territory(&repo.dir)?.outer.fold_case => {
                    in_any_case.extend(paths.iter().map(|path| repo.dir.join(path)))
                }
                Retracked::Paths(paths) => {
                    paths.iter().for_each(|path| scope.add(&repo.dir.join(path), Look::default()))
                }
                Retracked::FromNothing => newly_tracked.push(repo.dir.clone()),
                Retracked::Anything => scope.add(&repo.dir, Look::BELOW),
            }
            repos.put_back(repo);
        }
        if scope.is_empty() && newly_tracked.is_empty() && in_any_case.is_empty() {
            return Ok(());
        }
        let trees = ledger.publish(false, |_| Ok(()))?.trees;
        for side in [trees.ignored, trees.skipped].into_iter().filter(|_| !newly_tracked.is_empty()) {
            let left_out = tree::leaves(self.db, side)?;
            left_out
                .iter()
                .filter(|(path, _)| path.is_among(&newly_tracked))
                .for_each(|(path, _)| scope.add(path, Look::default()));
        }
        let spellings = Spellings::default();
        for path in &in_any_case {
            for side in [trees.files, trees.ignored, trees.skipped] {
                let on_disk = spellings.along(self.db, side, path)?;
                on_disk.iter().for_each(|(path, _)| scope.add(path, Look::default()));
            }
        }
        self.walk(ledger, repos, &scope, Trust::Listings).map(drop)
    }

    fn walk(&self, ledger: &Ledger, repos: &Repos, scope: &Scope, trust: Trust) -> Result<Outcome> {
        let Self { db, root, monitor, .. } = *self;
        let reader = Reader { sink: Sink::Store(db), max_size: self.selection.max_file_size, monitor };
        let walk = Walk {
            db,
            root,
            ledger,
            repos,
            reader,
            trust,
            horizon: Horizon::now(),
            outcome: Outcome::default(),
        };
        walk.run(Dir::open(self.path).context("open", self.path)?, scope)
    }
}
