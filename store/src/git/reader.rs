//! Reads a repository's index and objects through gitoxide, which spares a prompt starting git.
//!
//! Every answer is optional. Whatever gitoxide cannot read is left to the `git` program.

use std::ops::Range;

use bstr::ByteSlice;
use gix_index::hash::{Kind, ObjectId};
use gix_index::{File, decode};
use gix_object::FindExt;
use gix_object::tree::Entry;
use gix_odb::pack::data::DecodeLimits;
use gix_odb::store::init::Options;

use super::setup::Location;
use crate::db::contain_panic;
use crate::path::RelPath;

/// gitoxide holds a whole object in memory, and believes the size that a damaged one claims.
const LIMITS: DecodeLimits =
    DecodeLimits { max_entry_bytes: Some(16 << 20), max_decode_workspace_bytes: Some(16 << 20) };

pub struct Reader<'a> {
    pub prefix: &'a RelPath,
    pub index: File,
    objects: gix_odb::Handle,
}

impl<'a> Reader<'a> {
    pub fn open(location: &'a Location) -> Option<Self> {
        let hash = if location.sha256 { Kind::Sha256 } else { Kind::Sha1 };
        // Its own threads would lack the stack for the deepest trees.
        let options = decode::Options { thread_limit: Some(1), ..Default::default() };
        // Git does not check the index's hash either, which would take longer than all the rest.
        let skip_hash = true;
        attempt(|| {
            let index =
                File::at_or_default(location.git_dir().join("index"), hash, skip_hash, options).ok()?;
            let limited = Options { decode_limits: LIMITS, ..Options::default() };
            let objects = gix_odb::at_opts(location.common_dir().join("objects"), hash, [], limited).ok()?;
            // A sparse index lists only some of the tracked paths.
            (!index.is_sparse()).then_some(Self { prefix: &location.prefix, index, objects })
        })
    }

    /// The index's entries in our directory, and how many bytes of each path lead there.
    pub fn ours(&self) -> (Range<usize>, usize) {
        let way = if self.prefix.is_root() { Vec::new() } else { [self.prefix.as_bytes(), b"/"].concat() };
        (self.index.prefixed_entries_range(way.as_bstr()).unwrap_or_default(), way.len())
    }

    /// The tracked paths, relative to our directory.
    pub fn paths(&self) -> impl Iterator<Item = RelPath> {
        let (ours, way) = self.ours();
        let entries = self.index.entries()[ours].iter();
        entries.filter_map(move |entry| entry.path(&self.index).as_bytes().get(way..)).map(RelPath::new)
    }

    pub fn tree_of(&self, commit: &str) -> Option<ObjectId> {
        let id = ObjectId::from_hex(commit.as_bytes()).ok()?;
        self.objects.find_commit_iter(&id, &mut Vec::new()).ok()?.tree_id().ok()
    }

    /// A directory that the commit lacks has no id, and no entries.
    pub fn tree(&self, id: Option<ObjectId>) -> Option<Vec<Entry>> {
        let Some(id) = id else { return Some(Vec::new()) };
        Some(self.objects.find_tree(&id, &mut Vec::new()).ok()?.into_owned().entries)
    }

    pub fn small_blob(&self, id: &str) -> Option<Vec<u8>> {
        attempt(|| {
            let id = ObjectId::from_hex(id.as_bytes()).ok()?;
            Some(self.objects.find_blob(&id, &mut Vec::new()).ok()?.data.to_vec())
        })
    }
}

/// A panic over a damaged repository must not pass for damage to the store.
pub fn attempt<T>(read: impl FnOnce() -> Option<T>) -> Option<T> {
    contain_panic(|| Ok(read())).ok().flatten()
}
