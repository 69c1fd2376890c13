//! Reading a checkpoint's files without touching the worktree.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::Workspace;
use crate::content;
use crate::db::Access;
use crate::error::{Context, Error, Result};
use crate::object::{Kind, Node};
use crate::path::RelPath;
use crate::restore::Files;
use crate::sys::Dir;
use crate::tree;

/// How many chunks are read between two writes to a caller's pipe.
const CHUNKS_AT_ONCE: usize = 128;

impl Workspace {
    /// Every file and symlink in a checkpoint, in path order.
    pub fn list(&self, id: &str) -> Result<Vec<RelPath>> {
        self.with_store(Access::Read, |store| {
            let leaves = tree::leaves(store.db, store.history().find(id)?.tree())?;
            Ok(leaves.into_iter().map(|(path, _)| path).collect())
        })
    }

    /// Writes one file's bytes, or a symlink's target. The store is not locked while `out` is written to.
    pub fn cat(&self, id: &str, path: &RelPath, out: &mut dyn Write) -> Result<()> {
        let (mut bytes, chunks) = self.with_store(Access::Read, |store| {
            let checkpoint = store.history().find(id)?;
            match tree::lookup(store.db, checkpoint.tree(), path)? {
                Some(Node::File { content, .. }) if content.depth == 0 => {
                    Ok((content::read(store.db, content)?, Vec::new()))
                }
                Some(Node::File { content, .. }) => Ok((Vec::new(), content::chunks(store.db, content)?)),
                Some(Node::Symlink { target }) => Ok((target.into(), Vec::new())),
                _ => Err(Error::MissingPath { id: checkpoint.id, path: path.clone() }),
            }
        })?;
        let mut batches = chunks.chunks(CHUNKS_AT_ONCE);
        loop {
            out.write_all(&bytes).context("write out", path)?;
            let Some(batch) = batches.next() else { return Ok(()) };
            bytes.clear();
            self.with_store(Access::Read, |store| {
                batch.iter().try_for_each(|id| {
                    store.db.get(Kind::Chunk, *id).map(|chunk| bytes.extend_from_slice(&chunk))
                })
            })?;
        }
    }

    /// Writes a checkpoint into a new or empty directory.
    pub fn export(&self, id: &str, target: &Path) -> Result<()> {
        self.with_store(Access::Read, |store| {
            let tree = store.history().find(id)?.tree();
            let open = || {
                fs::create_dir_all(target)?;
                let dir = Dir::open(target)?;
                if dir.list()?.is_empty() {
                    Ok(dir)
                } else {
                    Err(io::Error::other("it is not empty; name a new or empty directory"))
                }
            };
            let dir = open().context("export into", &std::path::absolute(target).context("find", target)?)?;
            self.monitor.begin("writing", None);
            let files = Files { syncs_each: false, ..Files::new(store.db, &self.monitor, 0) };
            files.fill(&dir, &RelPath::root(), tree, None)
        })
    }
}
