//! Notices segments that have been deleted, before a snapshot relies on what was in them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::block::{Block, MAIN};
use super::{Db, Record, RootId, Tag};
use crate::error::Result;
use crate::object::{Id, codec};

/// The hash of the numbers of the segments on disk and of the last one made, when the blocks were
/// last held against them.
#[derive(PartialEq, Serialize, Deserialize)]
struct Checked(Id);

impl Record for Checked {
    const TAG: Tag = Tag::Segments;
}

impl Db {
    /// The blocks whose segments are not on disk.
    pub fn missing_blocks(&self) -> Result<BTreeSet<u64>> {
        self.blocks_outside(&self.layout.segment_numbers()?)
    }

    fn blocks_outside(&self, segments: &BTreeSet<u32>) -> Result<BTreeSet<u64>> {
        let mut missing = BTreeSet::new();
        for (key, block) in self.view().records.all::<Block>(RootId::STORE)? {
            if block.segment != MAIN && !segments.contains(&block.segment) {
                missing.extend(key.try_into().map(u64::from_be_bytes));
            }
        }
        Ok(missing)
    }

    /// Marks such blocks as damaged, and returns whether any was not already. This costs one
    /// listing of the store's directory, unless a segment has come or gone since the last time.
    pub fn mark_missing_blocks(&self) -> Result<bool> {
        let (segments, last) = (self.layout.segment_numbers()?, self.saved.lock().0.segment);
        let listing = Checked(Id::hash(&codec::encode(&(&segments, last))));
        if self.view().records.get(RootId::STORE, b"")?.as_ref() == Some(&listing) {
            return Ok(false);
        }
        let news = &self.blocks_outside(&segments)? - &self.damage.read().blocks;
        if !news.is_empty() {
            let mut damage = self.damage.write();
            damage.blocks.extend(&news);
            damage.epoch += 1;
        }
        self.publish(|writer| writer.put(RootId::STORE, b"", &listing)).map(|()| !news.is_empty())
    }
}
