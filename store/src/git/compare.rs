//! Finds how the index differs from HEAD, reading only the trees that it has to.
//!
//! A directory is passed over if the index's own cache says that it is as in HEAD, or if its
//! entries have the digest that they had in the last scan.

use std::cell::OnceCell;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use bstr::ByteSlice;
use gix_index::Entry;
use gix_index::entry::Flags;
use gix_index::extension::Tree as CachedTree;
use gix_index::hash::ObjectId;
use gix_object::tree::{self, name_order};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::reader::{Reader, attempt};
use super::staged::{IndexEntry, Staged, StagedPath};
use crate::path::RelPath;

/// For each directory that had to be compared, a digest of all the entries below it.
pub type Digests = BTreeMap<RelPath, u64>;

/// `earlier` is the result for another index on the same commit. Entries may come without content.
pub fn compare(
    reader: &Reader,
    commit: Option<&str>,
    earlier: Option<(&Staged, &Digests)>,
) -> Option<(Staged, Digests)> {
    attempt(|| {
        let mut head = commit.map_or(Some(None), |commit| reader.tree_of(commit).map(Some))?;
        let mut cached = reader.index.tree();
        for name in reader.prefix.names() {
            let entries = reader.tree(head)?;
            head = entries.iter().find(|it| it.filename == name && it.mode.is_tree()).map(|it| it.oid);
            cached = cached.and_then(|cached| child(cached, name));
        }
        let (entries, way) = reader.ours();
        let (sums, staged, digests) = Default::default();
        let mut comparison = Comparison { reader, earlier, sums, staged, digests };
        comparison.directory(Directory { path: RelPath::root(), way, entries, head, cached })?;
        Some((comparison.staged, comparison.digests))
    })
}

struct Comparison<'a> {
    reader: &'a Reader<'a>,
    earlier: Option<(&'a Staged, &'a Digests)>,
    /// The sum of the hashes of the first N entries, so that any range has its digest at once.
    sums: OnceCell<Vec<u64>>,
    staged: Staged,
    digests: Digests,
}

struct Directory<'a> {
    path: RelPath,
    /// How many bytes of each entry's path lead here.
    way: usize,
    entries: Range<usize>,
    head: Option<ObjectId>,
    cached: Option<&'a CachedTree>,
}

/// A name in a directory of the index, and its entries: a file's stages, or all below a directory.
struct Named<'a> {
    name: &'a [u8],
    is_dir: bool,
    entries: Range<usize>,
}

impl<'a> Comparison<'a> {
    fn directory(&mut self, dir: Directory) -> Option<()> {
        let is_as_in_head = |cached: &CachedTree| {
            cached.num_entries == Some(dir.entries.len() as u32) && Some(cached.id) == dir.head
        };
        if dir.cached.is_some_and(is_as_in_head) {
            return Some(());
        }
        let digest = self.digest(&dir.entries);
        if let Some((staged, digests)) = self.earlier.filter(|it| it.1.get(&dir.path) == Some(&digest)) {
            // A file can be staged at the directory's own path, and is its parent's business.
            self.staged.0.extend(within(&staged.0, &dir.path).filter(|(path, _)| *path != dir.path));
            self.digests.extend(within(digests, &dir.path));
            return Some(());
        }
        self.digests.insert(dir.path.clone(), digest);

        let in_head = self.reader.tree(dir.head)?;
        let (mut in_head, mut in_index) = (in_head.iter().peekable(), self.names(&dir).peekable());
        loop {
            let order = match (in_head.peek(), in_index.peek()) {
                (None, None) => return Some(()),
                (Some(old), Some(new)) => name_order(&old.filename, old.mode.is_tree(), new.name, new.is_dir),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            self.name(&dir, in_head.next_if(|_| order.is_le()), in_index.next_if(|_| order.is_ge()))?;
        }
    }

    fn name(&mut self, dir: &Directory, old: Option<&tree::Entry>, new: Option<Named>) -> Option<()> {
        let Named { name, is_dir, entries } =
            new.or(old.map(|old| Named { name: &old.filename, is_dir: old.mode.is_tree(), entries: 0..0 }))?;
        if is_dir {
            let (path, way) = (dir.path.join(name), dir.way + name.len() + 1);
            let (head, cached) = (old.map(|old| old.oid), dir.cached.and_then(|cached| child(cached, name)));
            return self.directory(Directory { path, way, entries, head, cached });
        }
        let (old, new) =
            (old.map(|old| (old.mode.kind() as u32, old.oid)), &self.reader.index.entries()[entries]);
        if !matches!(new, [only] if Some((only.mode.bits(), only.id)) == old && state(only) == 0) {
            let in_head = Vec::from_iter(old.map(|(mode, id)| IndexEntry::new(0, mode, id.to_string())));
            let in_index = new.iter().map(|entry| IndexEntry {
                intent_to_add: entry.flags.contains(Flags::INTENT_TO_ADD),
                ..IndexEntry::new(entry.stage_raw() as u8, entry.mode.bits(), entry.id.to_string())
            });
            self.staged.0.insert(dir.path.join(name), StagedPath { in_head, in_index: in_index.collect() });
        }
        Some(())
    }

    /// In the order of git's trees, which is that of the index too.
    fn names(&self, dir: &Directory) -> impl Iterator<Item = Named<'a>> + use<'a> {
        let (index, way, mut rest) = (&self.reader.index, dir.way, dir.entries.clone());
        std::iter::from_fn(move || {
            let entries = &index.entries()[rest.clone()];
            let path = |entry: &Entry| &entry.path(index).as_bytes()[way..];
            let first = path(entries.first()?);
            let slash = first.find_byte(b'/');
            let count = match slash {
                Some(slash) => entries.partition_point(|entry| path(entry).starts_with(&first[..=slash])),
                None => entries.iter().take_while(|entry| path(entry) == first).count(),
            };
            rest.start += count;
            let name = &first[..slash.unwrap_or(first.len())];
            Some(Named { name, is_dir: slash.is_some(), entries: rest.start - count..rest.start })
        })
    }

    fn digest(&self, entries: &Range<usize>) -> u64 {
        let index = &self.reader.index;
        let sums = self.sums.get_or_init(|| {
            let mut sums = vec![0u64; index.entries().len() + 1];
            for (at, entry) in index.entries().iter().enumerate() {
                let seed = xxh3_64(entry.path(index))
                    ^ (u64::from(state(entry)) << 32 | u64::from(entry.mode.bits()));
                sums[at + 1] = sums[at].wrapping_add(xxh3_64_with_seed(entry.id.as_bytes(), seed));
            }
            sums
        });
        sums[entries.end].wrapping_sub(sums[entries.start])
    }
}

/// Zero, unless the entry is a side of a conflict or an intent to add.
fn state(entry: &Entry) -> u32 {
    (entry.flags & (Flags::STAGE_MASK | Flags::INTENT_TO_ADD)).bits()
}

fn child<'a>(cached: &'a CachedTree, name: &[u8]) -> Option<&'a CachedTree> {
    let found = cached.children.binary_search_by(|child| child.name.as_slice().cmp(name));
    found.ok().map(|at| &cached.children[at])
}

fn within<V: Clone>(map: &BTreeMap<RelPath, V>, dir: &RelPath) -> impl Iterator<Item = (RelPath, V)> {
    let found = map.range(dir..).take_while(|(path, _)| path.is_within(dir));
    found.map(|(path, value)| (path.clone(), value.clone()))
}
