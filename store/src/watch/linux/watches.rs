//! One inotify watch for each covered directory, kept in step as directories come and go.
//!
//! Invariant: a change is either below a watch that was in place before it, or below a path that
//! was put in the journal, to be swept, after its watches were placed. The kernel queues an event
//! before the call that caused it returns, so draining the queue is a barrier.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::ignore_files::IgnoreFiles;
use super::journal::Journal;
use super::mounts::Mounts;
use crate::object::MAX_DEPTH;
use crate::path::RelPath;
use crate::rules::{self, CACHE_TAG, Cover, GIT, IGNORE_FILE, Outer, Rules};
use crate::scope::Look;
use crate::sys::{self, Dir};

const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    // The only sign of a write through `mmap`.
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::EXCL_UNLINK)
    .union(WatchFlags::ONLYDIR);

const COMES_OR_GOES: ReadFlags =
    ReadFlags::CREATE.union(ReadFlags::DELETE).union(ReadFlags::MOVED_FROM).union(ReadFlags::MOVED_TO);

struct Watched {
    descriptor: i32,
    /// `None` at a boundary, which is watched only to see its marker go.
    inside: Option<(Arc<Rules>, Cover)>,
}

pub struct Watches {
    pub inotify: OwnedFd,
    pub journal: Journal,
    /// Set when the kernel has dropped events, after which these watches are of no use.
    pub has_overflowed: bool,
    /// A new directory at the root's path may well have the old one's inode.
    pub is_root_gone: bool,
    root: PathBuf,
    top_rules: Arc<Rules>,
    mount_points: Vec<RelPath>,
    dirs: BTreeMap<Rc<RelPath>, Watched>,
    paths: HashMap<i32, Rc<RelPath>>,
    ignore_files: IgnoreFiles,
    forgotten: Vec<i32>,
}

impl Watches {
    pub fn place(root: &Path, rules: &Outer, mounts: &Mounts, journal: Journal) -> io::Result<Self> {
        mounts.check(root)?;
        let inotify =
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(|error| match error {
                Errno::MFILE => {
                    io::Error::other("there are too many watchers; raise fs.inotify.max_user_instances")
                }
                other => other.into(),
            })?;
        let (root, top_rules, mount_points) =
            (root.to_owned(), Rules::top(rules, &RelPath::root()), mounts.inside.clone());
        let (ignore_files, (dirs, paths, forgotten)) = (IgnoreFiles::new(&root), Default::default());
        let mut watches = Self {
            inotify,
            journal,
            has_overflowed: false,
            is_root_gone: false,
            root,
            top_rules,
            mount_points,
            dirs,
            paths,
            ignore_files,
            forgotten,
        };
        watches.watch_tree(&RelPath::root())?;
        Ok(watches)
    }

    pub fn count(&self) -> usize {
        self.dirs.len()
    }

    /// Notes what can have changed without an event. Called before each answer.
    pub fn check_blind_spots(&mut self) -> io::Result<()> {
        self.renew(self.ignore_files.changed_with_links())?;
        self.mount_points.iter().for_each(|point| self.journal.record(point.clone(), Look::BELOW));
        Ok(())
    }

    /// Finds ignore files that have gained a link unseen. That takes a `stat` for each, so it only follows a sweep.
    pub fn check_ignore_files(&mut self) -> io::Result<()> {
        self.renew(self.ignore_files.changed())
    }

    /// Takes in every event that was queued when this was called.
    pub fn drain(&mut self) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 32 << 10];
        // Events that come later need not be waited for, and there may be no end to them.
        let mut queued = rustix::io::ioctl_fionread(&self.inotify)? as usize;
        let mut reader = inotify::Reader::new(self.inotify.try_clone()?, &mut buffer);
        let mut stale = BTreeSet::new();
        while queued > 0 || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            let (flags, name) = (event.events(), event.file_name().map_or(&b""[..], |name| name.to_bytes()));
            queued = queued.saturating_sub(16 + name.len());
            self.has_overflowed |= flags.contains(ReadFlags::QUEUE_OVERFLOW);
            let Some(dir) = self.paths.get(&event.wd()).cloned() else { continue };
            if name.is_empty() {
                self.is_root_gone |=
                    dir.is_root() && flags.intersects(ReadFlags::IGNORED | ReadFlags::MOVE_SELF);
                // No parent tells of an unmount, or of the root's own permissions.
                if flags.contains(ReadFlags::UNMOUNT) || (dir.is_root() && flags.contains(ReadFlags::ATTRIB))
                {
                    stale.insert(RelPath::clone(&dir));
                }
                continue;
            }
            let is_marker =
                flags.intersects(COMES_OR_GOES) && !dir.is_root() && [GIT, CACHE_TAG].contains(&name);
            let is_boundary = self.dirs.get(&dir).is_none_or(|watched| watched.inside.is_none());
            if is_marker || (name == IGNORE_FILE && !is_boundary) {
                stale.insert(RelPath::clone(&dir));
            }
            if is_boundary || name == GIT {
                continue;
            }
            let path = dir.join(name);
            if flags.contains(ReadFlags::ISDIR) {
                // Even a change of permissions can open a directory to us, or close it.
                stale.insert(path);
            } else {
                self.journal.record(path, Look::REREAD);
            }
        }
        self.renew(stale)
    }

    /// Watches these trees afresh, as they are now.
    fn renew(&mut self, stale: BTreeSet<RelPath>) -> io::Result<()> {
        let mut tops: Vec<_> = stale.into_iter().collect();
        tops.dedup_by(|later, earlier| later.is_within(earlier));
        // All go before any comes, since a directory that has moved keeps its descriptor.
        tops.iter().for_each(|top| self.unwatch_tree(top));
        for top in tops {
            self.watch_tree(&top)?;
            self.journal.record(top, Look::BELOW);
        }
        self.drop_forgotten();
        Ok(())
    }

    /// Dropping a watch would lose a queued event that is the only sign of a write, so it is
    /// only forgotten here, and dropped by [`Self::drop_forgotten`] unless it was taken up again.
    fn unwatch_tree(&mut self, top: &RelPath) {
        let below = self.dirs.range::<RelPath, _>(top..).take_while(|(path, _)| path.is_within(top));
        for (path, descriptor) in
            below.map(|(path, watched)| (path.clone(), watched.descriptor)).collect::<Vec<_>>()
        {
            self.dirs.remove(&path);
            self.paths.remove(&descriptor);
            self.ignore_files.forget(&path);
            self.forgotten.push(descriptor);
        }
    }

    fn watch_tree(&mut self, top: &RelPath) -> io::Result<()> {
        let root = Dir::open(&self.root)?;
        if top.is_root() {
            self.watch(root, top.clone(), &self.top_rules.clone(), Cover::Open)?;
            // No parent would tell us when a closed root opens again.
            return if self.dirs.is_empty() { Err(Errno::ACCESS.into()) } else { Ok(()) };
        }
        let (parent, name) = top.split();
        let Some((rules, cover)) = self.dirs.get(&parent).and_then(|watched| watched.inside.clone()) else {
            return Ok(());
        };
        let Some(dir) = passable(root.descend(&parent))? else { return Ok(()) };
        self.watch_child(&dir, name, top.clone(), &rules, cover)
    }

    fn watch_child(
        &mut self,
        parent: &Dir,
        name: &[u8],
        path: RelPath,
        rules: &Arc<Rules>,
        cover: Cover,
    ) -> io::Result<()> {
        let cover = rules.judge(&path, true, cover).map_err(io::Error::other)?;
        if name == GIT
            || !cover.is_covered()
            || self.mount_points.contains(&path)
            || path.names().count() > MAX_DEPTH
        {
            return Ok(());
        }
        passable(parent.child(name))?.map_or(Ok(()), |dir| self.watch(dir, path, rules, cover))
    }

    /// The watch comes before the listing, so that no name can slip in between.
    fn watch(&mut self, dir: Dir, path: RelPath, rules: &Arc<Rules>, cover: Cover) -> io::Result<()> {
        let added =
            inotify::add_watch(&self.inotify, format!("/proc/self/fd/{}", dir.as_fd().as_raw_fd()), EVENTS);
        if added == Err(Errno::NOSPC) {
            return Err(io::Error::other(
                "the tree has too many directories; raise fs.inotify.max_user_watches",
            ));
        }
        let Some(descriptor) = passable(added.map_err(Into::into))? else { return Ok(()) };
        // It has moved here, and the event that says so is still in the queue.
        if let Some(old) = self.paths.get(&descriptor).cloned() {
            self.unwatch_tree(&old);
            self.journal.record(RelPath::clone(&old), Look::BELOW);
        }
        let (mut children, mut is_boundary, mut has_rules) = (Vec::new(), false, false);
        let listed = passable(dir.for_each(|name, is_dir| {
            is_boundary |= !path.is_root() && (name == GIT || name == CACHE_TAG);
            has_rules |= name == IGNORE_FILE;
            children.extend(is_dir.then(|| name.to_vec()));
        }))?;
        if listed.is_none() {
            self.forgotten.push(descriptor);
            return Ok(());
        }
        let mut rules = rules.clone();
        if has_rules && !is_boundary && cover == Cover::Open {
            self.ignore_files.note(&path);
            if let Some(text) = passable(rules::read_ignore_file(&dir))?.flatten() {
                rules = rules.with_file(&path, &text);
            }
        }
        let path = Rc::new(path);
        self.paths.insert(descriptor, path.clone());
        self.dirs.insert(
            path.clone(),
            Watched { descriptor, inside: (!is_boundary).then(|| (rules.clone(), cover)) },
        );
        children
            .iter()
            .filter(|_| !is_boundary)
            .try_for_each(|name| self.watch_child(&dir, name, path.join(name), &rules, cover))
    }

    fn drop_forgotten(&mut self) {
        for descriptor in std::mem::take(&mut self.forgotten) {
            if !self.paths.contains_key(&descriptor) {
                // The kernel has already dropped the watch of a deleted directory.
                let _ = inotify::remove_watch(&self.inotify, descriptor);
            }
        }
    }
}

/// What is gone or closed to us is the same to a scan, and an event will say when that changes.
fn passable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
        result => sys::if_present(result),
    }
}
