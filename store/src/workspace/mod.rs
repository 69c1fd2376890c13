//! The public face: one root, and all that can be done with it.
//!
//! A [`Workspace`] holds no lock. Each method opens the store, does its work and closes it, so
//! nothing is ever locked while a caller waits for a person or a pipe.

mod background;
mod follow;
mod inspect;
mod read;
mod rewind;
mod snapshot;
mod storage;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub use inspect::{Comparison, LogEntry, Logged, WorktreeStatus};
pub use rewind::{Restored, UndoTarget};
pub use snapshot::{Snapshot, SnapshotOptions};
use storage::Refuse;

use crate::db::{Access, Db, RootId, contain_panic};
use crate::error::{Context, Error, Result};
use crate::git::{Repo, RepoCache};
use crate::history::History;
use crate::home::{Home, Registration};
use crate::monitor::Monitor;
use crate::path::{Printable, RelPath};
use crate::restore::{self, Journal};
use crate::rules::Selection;
use crate::scan::{Method, ScanRecord, Scanned, Scanner};
use crate::settings::{Settings, Watch};
use crate::sys::{self, Dir, path_bytes};
use crate::watch::Changes;

/// A directory that turnback looks after.
#[derive(Clone, Debug)]
pub struct Workspace {
    home: Home,
    root: PathBuf,
    settings: Settings,
    monitor: Arc<Monitor>,
    program: Option<PathBuf>,
}

/// A root's store, open and locked.
struct Opened<'a> {
    workspace: &'a Workspace,
    db: &'a Db,
    root: RootId,
}

/// Whether a scan may take a watcher's word for what has changed.
#[derive(Clone, Copy)]
enum Scan {
    Quick,
    /// Every path is looked at, for the reason given.
    Sweep(&'static str),
}

impl Workspace {
    /// Takes `root` itself as the root, and reads its settings. This writes nothing: a directory
    /// gets a store with its first snapshot. [`Home::find_root`] finds the root around a directory.
    pub fn open(home: Home, root: &Path) -> Result<Self> {
        let root =
            root.canonicalize().and_then(|root| Dir::open(&root).map(|_| root)).context("open", root)?;
        let monitor = Arc::<Monitor>::default();
        let settings = Settings::load(&home.config_file(), &root, &monitor)?;
        Ok(Self { home, root, settings, monitor, program: None })
    }

    /// The root's canonical path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where its store and the user's settings are.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Lets a caller override settings, as a flag would.
    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    /// Progress and warnings, and the means to stop a restore.
    pub fn monitor(&self) -> &Arc<Monitor> {
        &self.monitor
    }

    /// Turns a path as a user typed it in `current_dir` into one relative to the root. It need
    /// not exist, and no symlink inside the root is followed.
    pub fn relative(&self, current_dir: &Path, typed: &Path) -> Result<RelPath> {
        let mut full = current_dir.canonicalize().context("enter", current_dir)?;
        for component in typed.components() {
            match component {
                Component::ParentDir => drop(full.pop()),
                other => full.push(other),
            }
            // The way to the root may lead through symlinks.
            if !full.starts_with(&self.root)
                && let Ok(resolved) = full.canonicalize()
            {
                full = resolved;
            }
        }
        let outside = |_| {
            Error::Usage(format!(
                "{} is outside the root, {}",
                Printable::path(typed),
                Printable::path(&self.root)
            ))
        };
        Ok(RelPath::new(path_bytes(
            &full.strip_prefix(&self.root).map_err(outside)?.components().collect::<PathBuf>(),
        )))
    }

    fn selection(&self) -> Result<Selection> {
        let Settings { exclude, include, max_file_size, nested_repos, .. } = self.settings.clone();
        let data = self.home.data_dir().canonicalize().ok();
        let own_dir = data
            .as_ref()
            .and_then(|data| data.strip_prefix(&self.root).ok())
            .map(|dir| RelPath::new(path_bytes(dir)));
        if own_dir.as_ref().is_some_and(RelPath::is_root) {
            return Err(Error::Usage(
                "TURNBACK_HOME is the root itself; point it at a directory of its own".into(),
            ));
        }
        Ok(Selection { exclude, include, max_file_size, nested_repos, own_dir })
    }

    /// The root as git sees it, asked afresh.
    fn repo(&self) -> Result<Repo> {
        Repo::open(&self.root, RelPath::root(), RepoCache::default(), &self.monitor)
    }

    fn registration(&self) -> Result<Registration> {
        self.home.registration(&self.root)?.ok_or_else(|| Error::NoCheckpoints(self.root.clone()))
    }

    /// Runs `work` on the open store, once any restore that was killed has been dealt with.
    fn with_store<T: Send>(
        &self,
        access: Access,
        work: impl FnOnce(&Opened) -> Result<T> + Send,
    ) -> Result<T> {
        let registration = self.registration()?;
        let (root, layout) = (registration.id, self.home.store(registration.store));
        if access == Access::Write {
            self.home.claim(&registration)?;
        }
        sys::in_pool(|| {
            contain_panic(|| {
                let mut db = Db::open(&layout, access)?;
                // The store may have been forgotten while this waited for it.
                if !self.home.is_registered(&self.root) {
                    return Err(Error::NoCheckpoints(self.root.clone()));
                }
                if access == Access::Read && Journal::unfinished(&db, root)?.is_some() {
                    drop(db);
                    db = Db::open(&layout, Access::Write)?;
                }
                match restore::recover(&db, root, &self.root, &self.monitor) {
                    // The safety checkpoint must stay readable, whatever keeps the roll-back from finishing.
                    Err(error) if access == Access::Read => self.monitor.notice(error.to_string()),
                    recovered => recovered?,
                }
                let result = work(&Opened { workspace: self, db: &db, root });
                let closed = db.close_in_background();
                if result.as_ref().is_err_and(Error::is_disk_full) {
                    // Opening deletes the segments that were written in vain.
                    drop(Db::open(&layout, Access::Write));
                }
                result.and_then(|value| closed.map(|()| value))
            })
        })
    }
}

impl Opened<'_> {
    fn history(&self) -> History<'_> {
        History::new(self.db, self.root)
    }

    fn last_scan(&self) -> Result<ScanRecord> {
        Ok(self.db.view().records.get(self.root, b"")?.unwrap_or_default())
    }

    fn scan(&self, how: Scan) -> Result<Scanned> {
        let Self { workspace, db, root } = *self;
        let scanner = Scanner {
            db,
            root,
            path: &workspace.root,
            selection: &workspace.selection()?,
            monitor: &workspace.monitor,
        };
        let scanned = scanner.scan(&|since, rules| {
            let changes = match workspace.settings.watch {
                Watch::Off => Changes::unknown("watching is off"),
                _ => workspace.endpoint().changes(since, rules),
            };
            match how {
                Scan::Quick => changes,
                // The watcher's paths still say which files to read whatever their stamps.
                Scan::Sweep(why) => Changes { doubt: Some(why.into()), ..changes },
            }
        })?;
        if scanned.method != Method::Watcher && workspace.settings.watch != Watch::Off {
            workspace.endpoint().note_sweep();
        }
        Ok(scanned)
    }

    /// Scans, and keeps what was read so that the next snapshot need not read it again.
    fn scan_and_keep(&self, how: Scan) -> Result<Scanned> {
        self.within_margin(Refuse::Large, || {
            let scanned = self.scan(how)?;
            self.db.commit(|_| Ok(scanned))
        })
    }
}
