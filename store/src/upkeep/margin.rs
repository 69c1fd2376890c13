//! Keeps a scan from filling the disk, and finds the paths to blame when it would have.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::db::Layout;
use crate::error::{Context, Error, Result};
use crate::monitor::Monitor;
use crate::object::MAX_DEPTH;
use crate::path::RelPath;
use crate::rules::{self, Cover, GIT, Outer, Rules};
use crate::settings::NestedRepos;
use crate::sys::{self, Dir, FileKind};

/// What a large write must leave free, and what an ordinary prompt must. A small disk keeps a
/// twentieth of itself instead.
const BULK_MARGIN: u64 = 1 << 30;
const PROMPT_MARGIN: u64 = 64 << 20;
const BULK: u64 = 2 << 20;

const PATHS_NAMED: usize = 5;

/// The bytes of the files to be read, at and below each path.
type Sizes = BTreeMap<RelPath, u64>;

pub struct Margin {
    pub layout: Layout,
    pub monitor: Arc<Monitor>,
    /// Whether even the little that a prompt writes is refused.
    pub is_strict: bool,
    /// Measures the files that have changed since a time, in milliseconds since 1970.
    pub measure: Box<dyn Fn(i64) -> Sizes + Send + Sync>,
    /// When the last checkpoint was taken.
    pub since: i64,
    pub state: MarginState,
}

#[derive(Default)]
pub struct MarginState {
    written: Mutex<u64>,
    sizes: OnceLock<Sizes>,
    /// The free space at the time.
    refusal: OnceLock<u64>,
}

impl Margin {
    /// Comes before so many bytes are written.
    pub fn admit(&self, bytes: u64) -> Result<()> {
        let (free, total) = sys::disk_space(&self.layout.dir).context("measure", &self.layout.dir)?;
        let mut written = self.state.written.lock();
        let room_at_start = free + *written;
        *written += bytes;
        let margin = match *written {
            // Some file systems have no size to tell.
            _ if total == 0 => return Ok(()),
            BULK.. => BULK_MARGIN,
            _ if self.is_strict => PROMPT_MARGIN,
            _ => return Ok(()),
        };
        let room = room_at_start.saturating_sub(margin.min(total / 20));
        // Once a tenth of the room has gone, the rest is taken to compress alike. Only what is far
        // too much is refused on that guess.
        let is_hopeless = || {
            let to_read = self.sizes().get(&RelPath::root()).copied().unwrap_or(0);
            *written as f64 * to_read as f64 / self.monitor.progress().bytes.max(*written) as f64
                > 2.0 * room as f64
        };
        if *written > room || (*written > BULK.max(room / 10) && is_hopeless()) {
            self.state.refusal.get_or_init(|| room_at_start);
        }
        self.state
            .refusal
            .get()
            .map_or(Ok(()), |free| Err(Error::DiskFull { free: *free, largest: Vec::new() }))
    }

    fn sizes(&self) -> &Sizes {
        self.state.sizes.get_or_init(|| {
            let changed = (self.measure)(self.since);
            // Old files are new to the store when a rule or a moved directory brings them in.
            let explains = changed.get(&RelPath::root()) >= Some(&(self.monitor.progress().bytes / 2));
            if explains { changed } else { (self.measure)(0) }
        })
    }

    /// Names the paths to blame, if a write was refused or the disk ran out.
    pub fn explain(&self, error: Error) -> Error {
        let ran_out = || error.is_disk_full().then(|| self.layout.free_space().ok()).flatten();
        match self.state.refusal.get().copied().or_else(ran_out) {
            Some(free) => Error::DiskFull { free, largest: largest(self.sizes()) },
            None => error,
        }
    }
}

/// The heaviest entries of the root, each followed down while nearly all its weight is in one place.
fn largest(sizes: &Sizes) -> Vec<(RelPath, u64)> {
    let heaviest_in = |dir: &RelPath| {
        let inside = sizes.range(dir..).skip(1).take_while(|(path, _)| path.is_within(dir));
        let mut entries: Vec<_> = inside.filter(|(path, _)| path.split().0 == *dir).collect();
        entries.sort_by_key(|(_, size)| std::cmp::Reverse(**size));
        entries.into_iter().map(|(path, size)| (path.clone(), *size)).collect::<Vec<_>>()
    };
    let narrow = |mut found: (RelPath, u64)| {
        while let Some(inner) = heaviest_in(&found.0).into_iter().next().filter(|it| it.1 > found.1 / 10 * 9)
        {
            found = inner;
        }
        found
    };
    heaviest_in(&RelPath::root()).into_iter().take(PATHS_NAMED).map(narrow).collect()
}

/// An estimate, which passes over whatever cannot be read and knows nothing of tracked files.
pub fn measure(root: &Dir, outer: &Outer, since: i64) -> Sizes {
    let mut scale = Scale { outer, since, sizes: Sizes::new() };
    scale.weigh(root, &RelPath::root(), Rules::top(outer, &RelPath::root()), Cover::Open);
    scale.sizes
}

struct Scale<'a> {
    outer: &'a Outer,
    since: i64,
    sizes: Sizes,
}

impl Scale<'_> {
    fn weigh(&mut self, dir: &Dir, path: &RelPath, mut rules: Arc<Rules>, cover: Cover) -> u64 {
        let (names, selection) = (dir.list().unwrap_or_default(), &self.outer.selection);
        let has = |marker: &[u8]| !path.is_root() && names.iter().any(|name| name == marker);
        let is_nested = selection.nested_repos == NestedRepos::Skip && has(GIT);
        if is_nested || has(b"CACHEDIR.TAG") || path.names().count() > MAX_DEPTH {
            return 0;
        }
        if let Ok(Some(text)) = rules::read_ignore_file(dir) {
            rules = rules.with_file(path, &text);
        }
        let mut total = 0;
        for (name, stat) in
            names.iter().filter(|name| *name != GIT).filter_map(|it| Some((it, dir.stat(it).ok()?)))
        {
            let (path, stamp) = (path.join(name), stat.stamp);
            let Some(cover) = rules.judge(&path, stat.is_dir(), cover).ok().filter(|it| it.is_covered())
            else {
                continue;
            };
            total += match stat.kind {
                FileKind::Dir => {
                    dir.child(name).map_or(0, |dir| self.weigh(&dir, &path, rules.clone(), cover))
                }
                FileKind::File
                    if stamp.size <= selection.max_file_size && stamp.ctime / 1_000_000 >= self.since =>
                {
                    self.note(path, stamp.size)
                }
                _ => 0,
            };
        }
        self.note(path.clone(), total)
    }

    fn note(&mut self, path: RelPath, size: u64) -> u64 {
        self.sizes.extend((size > 0).then_some((path, size)));
        size
    }
}
