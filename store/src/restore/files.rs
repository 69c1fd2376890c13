//! Writes a stored node to disk, compares one with what is there, and deletes what matches.

use std::collections::HashMap;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use rayon::prelude::*;

use crate::capture::{Captured, Reader};
use crate::content::{self, Sink};
use crate::db::Db;
use crate::error::{Context, Error, Result};
use crate::monitor::Monitor;
use crate::object::{Entry, Id, Node, Reason};
use crate::path::RelPath;
use crate::sys::{self, Dir, FileKind, Stamp, Stat};
use crate::tree::{self, Difference};

/// What an owner needs to change a directory.
pub const WRITABLE: u16 = 0o700;

/// Up to this many files are synced one by one. Past it, one sync of the file system is faster.
const FEW_FILES: usize = 64;

/// For each file whose stamp vouches for its content, that stamp and that content.
pub type Stamps = HashMap<RelPath, (Stamp, Id)>;

/// A name in an open directory, and the path to report it by.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub dir: &'a Dir,
    pub name: &'a [u8],
    pub path: &'a RelPath,
}

pub struct Files<'a> {
    pub db: &'a Db,
    pub monitor: &'a Monitor,
    /// Whether each file and directory is synced as it is written.
    pub syncs_each: bool,
    pub stamps: Stamps,
}

impl<'a> Files<'a> {
    pub fn new(db: &'a Db, monitor: &'a Monitor, change_count: usize) -> Self {
        Self { db, monitor, syncs_each: change_count <= FEW_FILES, stamps: HashMap::new() }
    }

    /// Checks all the content that `differences` bring against its hashes. Returns its size.
    pub fn check(db: &Db, differences: &[Difference]) -> Result<u64> {
        let contents: Vec<_> =
            differences.iter().filter_map(|difference| difference.new.as_ref()?.content()).collect();
        contents.par_iter().map(|content| content::check(db, *content).map(|()| content.size)).sum()
    }

    /// Makes `node`, with all that is in it, where nothing is yet.
    pub fn write(&self, at: Spot, node: &Node, owner: Option<(u32, u32)>) -> Result<()> {
        self.monitor.check_stop()?;
        // Before the mode, since a change of owner clears the set-id bits.
        let give = || {
            owner
                .map_or(Ok(()), |owner| at.dir.set_owner(at.name, owner))
                .context("set the owner of", at.path)
        };
        match node {
            Node::File { mode, content } => {
                let mut file = at.dir.create_file(at.name).context("write", at.path)?;
                content::stream(self.db, *content, |chunk| {
                    self.monitor.check_stop()?;
                    self.monitor.finished_bytes(chunk.len());
                    sys::fault::step().and_then(|()| file.write_all(chunk)).context("write", at.path)
                })?;
                give()?;
                file.set_permissions(Permissions::from_mode((*mode).into()))
                    .context("set the mode of", at.path)?;
                self.monitor.finished_file();
                if self.syncs_each { sys::sync_file(&file) } else { sys::sync_later(&file) }
                    .context("write", at.path)
            }
            Node::Symlink { target } => {
                at.dir.create_symlink(at.name, target).context("write", at.path).and_then(|()| give())
            }
            Node::Dir { mode, tree } => {
                let dir = at.dir.create_dir(at.name).context("create", at.path)?;
                self.fill(&dir, at.path, *tree, owner)?;
                give()?;
                let finish = || {
                    if self.syncs_each { dir.sync() } else { dir.sync_later() }
                        .and_then(|()| dir.set_mode(*mode))
                };
                finish().context("write", at.path)
            }
            Node::LeftOut(_) | Node::Mark => Err(Error::damaged("a tree holds something that is no file")),
        }
    }

    /// Threads that make files in one directory wait for each other, so only directories are shared out.
    pub fn fill(&self, dir: &Dir, path: &RelPath, tree: Id, owner: Option<(u32, u32)>) -> Result<()> {
        let (dirs, files): (Vec<_>, Vec<_>) =
            tree::entries(self.db, tree)?.into_iter().partition(|entry| entry.node.is_dir());
        let write = |entry: &Entry| {
            self.write(Spot { dir, name: &entry.name, path: &path.join(&entry.name) }, &entry.node, owner)
        };
        let size = |entry: &Entry| entry.node.content().map_or(0, |content| content.size);
        let is_heavy = self.syncs_each || files.iter().map(size).sum::<u64>() > 4 << 20;
        files.par_iter().with_min_len(if is_heavy { 1 } else { usize::MAX }).try_for_each(write)?;
        dirs.par_iter().try_for_each(write)
    }

    /// The first path at which the disk is not exactly `node`.
    pub fn mismatch(&self, at: Spot, node: &Node) -> Result<Option<RelPath>> {
        let Some(stat) = sys::if_present(at.dir.stat(at.name)).context("read", at.path)? else {
            return Ok(Some(at.path.clone()));
        };
        let is_same = match node {
            Node::Dir { tree, .. } if stat.is_dir() => {
                let (dir, entries) =
                    (at.dir.child(at.name).context("open", at.path)?, tree::entries(self.db, *tree)?);
                let is_new =
                    |name: &&bstr::BString| entries.binary_search_by(|entry| entry.name.cmp(name)).is_err();
                if let Some(name) = dir.list().context("list", at.path)?.iter().find(is_new) {
                    return Ok(Some(at.path.join(name)));
                }
                let mismatch = |entry: &Entry| {
                    self.mismatch(
                        Spot { dir: &dir, name: &entry.name, path: &at.path.join(&entry.name) },
                        &entry.node,
                    )
                    .transpose()
                };
                return entries.par_iter().find_map_any(mismatch).transpose();
            }
            Node::File { mode, content } => {
                (stat.kind, stat.permissions(), stat.stamp.size) == (FileKind::File, *mode, content.size)
                    && (self.stamps.get(at.path) == Some(&(stat.stamp, content.id))
                        || reads_as(at, stat, node)?)
            }
            Node::Symlink { .. } => stat.kind == FileKind::Symlink && reads_as(at, stat, node)?,
            _ => false,
        };
        Ok((!is_same).then(|| at.path.clone()))
    }

    /// Deletes those parts of what is there that are exactly as in `node`. Returns whether all went.
    pub fn remove_matching(&self, at: Spot, node: &Node) -> Result<bool> {
        let Some(stat) = sys::if_present(at.dir.stat(at.name)).context("read", at.path)? else {
            return Ok(true);
        };
        let Some(tree) = node.tree().filter(|_| stat.is_dir()) else {
            let is_held = self.mismatch(at, node)?.is_none();
            return if is_held {
                at.dir.remove_file(at.name).context("delete", at.path).map(|()| true)
            } else {
                Ok(false)
            };
        };
        let dir = open_writable(at)?;
        let remove = |entry: &Entry| {
            self.remove_matching(
                Spot { dir: &dir, name: &entry.name, path: &at.path.join(&entry.name) },
                &entry.node,
            )
            .map(drop)
        };
        let (dirs, files): (Vec<_>, Vec<_>) =
            tree::entries(self.db, tree)?.into_iter().partition(|entry| entry.node.is_dir());
        files.iter().try_for_each(remove)?;
        dirs.par_iter().try_for_each(remove)?;
        match at.dir.remove_dir(at.name) {
            Err(error) if error.kind() == std::io::ErrorKind::DirectoryNotEmpty => {
                dir.set_mode(stat.permissions()).map(|()| false)
            }
            result => result.map(|()| true),
        }
        .context("delete", at.path)
    }
}

/// A failure to read says nothing about the content, so it must not pass for someone's edit.
fn reads_as(at: Spot, stat: Stat, node: &Node) -> Result<bool> {
    let reader = Reader { sink: Sink::Nowhere, max_size: stat.stamp.size, monitor: &Monitor::default() };
    match reader.capture(at.dir, at.name, stat)? {
        Captured::LeftOut(Reason::Unreadable) => Err(rustix::io::Errno::IO).context("read", at.path),
        captured => Ok(matches!(captured, Captured::Held(found, _) if found == *node)),
    }
}

/// Deletes something of our own making that was never in the user's sight.
pub fn remove_all(at: Spot) -> Result<()> {
    match sys::if_present(at.dir.stat(at.name)).context("read", at.path)? {
        None => Ok(()),
        Some(stat) if stat.is_dir() => {
            let dir = open_writable(at)?;
            let names = dir.list().context("list", at.path)?;
            names
                .iter()
                .try_for_each(|name| remove_all(Spot { dir: &dir, name, path: &at.path.join(name) }))?;
            at.dir.remove_dir(at.name).context("delete", at.path)
        }
        Some(_) => at.dir.remove_file(at.name).context("delete", at.path),
    }
}

fn open_writable(at: Spot) -> Result<Dir> {
    let open = || {
        let (dir, stat) = (at.dir.child(at.name)?, at.dir.stat(at.name)?);
        if stat.permissions() & WRITABLE != WRITABLE && stat.owner.0 == sys::user() {
            dir.set_mode(stat.permissions() | WRITABLE)?;
        }
        Ok::<_, std::io::Error>(dir)
    };
    open().context("open", at.path)
}
