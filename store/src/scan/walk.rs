//! One parallel pass over the directories in a scope.
//!
//! A directory whose stamp and rules are unchanged is not listed, and its names are not matched
//! again. Each directory is a job of its own, so depth costs no stack.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use bstr::{BStr, BString};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::ledger::{Change, Ledger};
use super::listing::{Header, Listing, Markers, Row, Seen};
use super::repos::{Repos, Territory};
use crate::capture::{self, Captured, Reader};
use crate::content;
use crate::db::{Db, RootId};
use crate::error::{Context, Error, Result};
use crate::object::{MAX_DEPTH, Node, Reason};
use crate::path::RelPath;
use crate::rules::{self, CACHE_TAG, Cover, GIT, IGNORE_FILE, Rules};
use crate::scope::Scope;
use crate::sys::{self, Dir, Horizon, Stat};

/// Names are examined in batches of this many, so that threads can share one large directory.
const BATCH: usize = 512;

/// What the last scan can still be trusted for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trust {
    /// Only the stamps of files, because it was cut off.
    Stamps,
    /// Listings too, but not what is ignored, because other paths are tracked now.
    Listings,
    All,
}

pub struct Walk<'a> {
    pub db: &'a Db,
    pub root: RootId,
    pub ledger: &'a Ledger<'a>,
    pub repos: &'a Repos<'a>,
    pub reader: Reader<'a>,
    pub trust: Trust,
    pub horizon: Horizon,
    pub outcome: Outcome,
}

#[derive(Default)]
pub struct Outcome {
    pub name_count: AtomicU64,
    /// A file gained a hard link. Its other names can now change without an event of their own.
    pub found_new_link: AtomicBool,
    error: Mutex<Option<Error>>,
}

/// An open directory, and what holds inside it.
pub struct Place {
    pub dir: Dir,
    pub path: RelPath,
    pub depth: usize,
    pub rules: Arc<Rules>,
    pub cover: Cover,
    pub territory: Arc<Territory>,
    /// Whether everything below is in scope.
    pub is_sweep: bool,
    /// Whether the names are other than they were, or may be.
    pub names_may_differ: bool,
    pub must_judge: bool,
}

/// A directory that is still to be entered.
pub struct Visit<'a> {
    pub name: BString,
    pub old: Option<Seen>,
    pub cover: Cover,
    pub scope: &'a Scope,
}

/// What is known of a directory's names before they are examined.
struct Contents {
    first_row: Option<Row>,
    /// `None` if the rows can stand in.
    listed: Option<Vec<BString>>,
    /// Whether one of the two is known to have every name.
    is_whole: bool,
    old: Header,
    new: Header,
}

impl<'a> Walk<'a> {
    pub fn run(self, dir: Dir, scope: &'a Scope) -> Result<Outcome> {
        let (path, territory) = (RelPath::root(), self.repos.territory(&RelPath::root())?);
        let stat = Stat::of_file(&dir).context("read", &path)?;
        let contents =
            self.contents(&dir, &path, stat, true, scope.look.below, scope)?.context("list", &path)?;
        let (rules, is_sweep) = (territory.rules.clone(), scope.look.below);
        let place = Place {
            dir,
            path,
            depth: 0,
            rules,
            cover: Cover::Open,
            territory,
            is_sweep,
            names_may_differ: true,
            must_judge: true,
        };
        rayon::scope(|jobs| self.keep_error(self.enter(jobs, place, contents, scope)));
        let error = self.outcome.error.lock().take();
        error.map_or(Ok(self.outcome), Err)
    }

    pub fn spawn<'j>(
        &'j self,
        jobs: &rayon::Scope<'j>,
        job: impl FnOnce(&rayon::Scope<'j>) -> Result<()> + Send + 'j,
    ) {
        jobs.spawn(move |jobs| {
            if self.outcome.error.lock().is_none() {
                self.keep_error(self.reader.monitor.check_stop().and_then(|()| job(jobs)));
            }
        });
    }

    fn keep_error(&self, result: Result<()>) {
        if let Err(error) = result {
            self.outcome.error.lock().get_or_insert(error);
        }
    }

    /// Opens a directory, records what it turns out to be, and enters it unless it is a boundary.
    pub fn visit<'j>(&'j self, jobs: &rayon::Scope<'j>, parent: Arc<Place>, visit: Visit<'j>) -> Result<()> {
        let Visit { name, old, cover: judged, scope } = visit;
        let path = parent.path.join(&name);
        let record = |new: Option<Seen>| match new == old {
            true => Ok(()),
            false => self.ledger.add(&parent.path, vec![Change { name: name.clone(), old, new, node: None }]),
        };
        let skip = |reason| record(Some(Seen::Skipped(reason)));
        let fail = |error| match capture::failed(error, &path)? {
            Captured::LeftOut(reason) => skip(reason),
            _ => record(None),
        };
        if parent.depth >= MAX_DEPTH {
            return skip(Reason::TooDeep);
        }
        let (dir, stat) =
            match parent.dir.child(&name).and_then(|dir| Stat::of_file(&dir).map(|stat| (dir, stat))) {
                Ok(opened) => opened,
                Err(error) => return fail(error),
            };
        let was_dir = old.is_some_and(Seen::is_dir);
        let is_sweep = parent.is_sweep || scope.look.below || !was_dir;
        let contents = match self.contents(&dir, &path, stat, was_dir, is_sweep, scope)? {
            Ok(contents) => contents,
            Err(error) => return fail(error),
        };
        let markers = contents.new.markers;
        let (mut rules, mut territory, mut cover) = (parent.rules.clone(), parent.territory.clone(), judged);
        if markers.git {
            if !self.repos.includes_nested() {
                return skip(Reason::NestedRepo);
            }
            territory = self.repos.territory(&path)?;
            rules = territory.rules.clone();
            cover = if cover == Cover::Ignored { Cover::Open } else { cover };
        } else if markers.cache_tag && cover == Cover::Open && !territory.tracks(self.db, &path, true)? {
            if !rules.leads_to_include(&path)? {
                return skip(Reason::Cache);
            }
            cover = Cover::Ignored;
        }
        let is_unwatched = !judged.is_covered() || markers.git || markers.cache_tag;
        record(Some(Seen::Dir { mode: stat.permissions(), cover: judged, is_unwatched }))?;
        let (depth, is_sweep) = (parent.depth + 1, is_sweep || is_unwatched);
        drop(parent);
        let place = Place {
            dir,
            path,
            depth,
            rules,
            cover,
            territory,
            is_sweep,
            names_may_differ: true,
            must_judge: true,
        };
        self.enter(jobs, place, contents, scope)
    }

    /// The inner error is the worktree's, the outer the store's.
    fn contents(
        &self,
        dir: &Dir,
        path: &RelPath,
        stat: Stat,
        has_rows: bool,
        is_sweep: bool,
        scope: &Scope,
    ) -> Result<io::Result<Contents>> {
        let listing = Listing { root: self.root, dir: path };
        let first_row = if has_rows { listing.first_row(&self.db.view().records)? } else { None };
        let old = first_row.as_ref().map(Row::header).unwrap_or_default();
        let mut contents = Contents { first_row, listed: None, is_whole: false, old, new: old };
        if self.trust == Trust::Stamps || contents.first_row.is_none() {
            contents.new.stamp = None;
        }
        if is_sweep || contents.first_row.is_none() {
            return Ok(self.list_if_changed(dir, stat, &mut contents).map(|()| contents));
        }
        let Markers { git, ignore_file, cache_tag } = &mut contents.new.markers;
        for (name, marker) in [(GIT, git), (IGNORE_FILE, ignore_file), (CACHE_TAG, cache_tag)] {
            match scope.get(name).map(|_| dir.has(name)) {
                Some(Ok(is_there)) => *marker = is_there,
                Some(Err(error)) => return Ok(Err(error)),
                None => {}
            }
        }
        Ok(Ok(contents))
    }

    fn list_if_changed(&self, dir: &Dir, stat: Stat, contents: &mut Contents) -> io::Result<()> {
        contents.is_whole = true;
        if contents.new.stamp != Some(stat.stamp) {
            let names = dir.list()?;
            let has = |name: &[u8]| names.binary_search_by(|other| other.as_slice().cmp(name)).is_ok();
            contents.new.markers =
                Markers { git: has(GIT), ignore_file: has(IGNORE_FILE), cache_tag: has(CACHE_TAG) };
            contents.new.stamp = self.horizon.trust(stat.stamp).filter(|_| sys::is_local(dir));
            contents.listed = Some(names);
        }
        Ok(())
    }

    fn enter<'j>(
        &'j self,
        jobs: &rayon::Scope<'j>,
        mut place: Place,
        mut contents: Contents,
        scope: &'j Scope,
    ) -> Result<()> {
        let has_rules = contents.new.markers.ignore_file && place.cover == Cover::Open;
        let ignore_file = if has_rules { rules::read_ignore_file(&place.dir) } else { Ok(None) };
        let ignore_file = ignore_file.context("read the ignore file", &place.path.join(IGNORE_FILE))?;
        if let Some(text) = &ignore_file {
            place.rules = place.rules.with_file(&place.path, text);
        }
        contents.new.judged_by = Some((place.rules.digest, place.cover));
        let rules_differ = contents.new.judged_by != contents.old.judged_by;
        place.is_sweep |= rules_differ;
        if place.is_sweep && !contents.is_whole {
            let list = Stat::of_file(&place.dir)
                .and_then(|stat| self.list_if_changed(&place.dir, stat, &mut contents));
            list.context("list", &place.path)?;
        }
        place.must_judge = rules_differ || self.trust < Trust::All;
        place.names_may_differ = contents.listed.is_some() || !place.is_sweep;
        if contents.new != contents.old {
            let store = |text: Vec<u8>| {
                content::write_bytes(self.db, &text).map(|content| Node::File { mode: 0, content })
            };
            let has_news = rules_differ && (ignore_file.is_some() || contents.old.markers.ignore_file);
            let ignore_file = has_news.then(|| ignore_file.map(store).transpose()).transpose()?;
            self.ledger.set_header(&place.path, contents.new, ignore_file);
        }
        self.examine_all(jobs, &Arc::new(place), contents, scope)
    }

    fn examine_all<'j>(
        &'j self,
        jobs: &rayon::Scope<'j>,
        place: &Arc<Place>,
        contents: Contents,
        scope: &'j Scope,
    ) -> Result<()> {
        let listing = Listing { root: self.root, dir: &place.path };
        let examine = |names: &[(&BStr, Option<Seen>)]| {
            self.outcome.name_count.fetch_add(names.len() as u64, Relaxed);
            match names.len() > BATCH {
                true => names.par_chunks(BATCH).try_for_each(|batch| self.examine(jobs, place, batch, scope)),
                false => self.examine(jobs, place, names, scope),
            }
        };
        let rows = match contents.first_row {
            Some(first) if !place.is_sweep => {
                return examine(&{ listing.find(&self.db.view().records, first, scope.names.keys())? });
            }
            Some(first) => listing.all_rows(&self.db.view().records, first)?,
            None => Vec::new(),
        };
        let mut names = Vec::new();
        for row in &rows {
            names.extend(row.names()?.into_iter().map(|(name, seen)| (name, Some(seen))));
        }
        if let Some(listed) = &contents.listed {
            let is_in_list =
                |name: &BStr| listed.binary_search_by(|other| BStr::new(other).cmp(name)).is_ok();
            // Where case is folded, a name that is gone can still be found under another.
            let gone = names.extract_if(.., |(name, _)| !is_in_list(name));
            self.ledger.add(
                &place.path,
                gone.map(|(name, old)| Change { name: name.into(), old, new: None, node: None }).collect(),
            )?;
            let mut known = names.into_iter().peekable();
            let with_old = listed
                .iter()
                .map(BStr::new)
                .map(|name| known.next_if(|(old, _)| *old == name).unwrap_or((name, None)));
            names = with_old.collect();
        }
        examine(&names)
    }
}
