//! Putting objects into the store, and getting them out checked against their ids.

use std::collections::BTreeSet;
use std::ops::{Deref, Range};
use std::sync::Arc;

use redb::ReadableTable;
use serde::{Deserialize, Serialize};

use super::block::{self, Block, Location, MAIN, MAX_BLOCK};
use super::record::{Record, RootId, Tag};
use super::segment::Segment;
use super::{Db, contain_panic, stream};
use crate::error::{Error, Result};
use crate::object::{Id, Kind, Page};

/// What is known to be damaged. Such an object counts as missing, so it is stored again when
/// it is next met.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    pub blocks: BTreeSet<u64>,
    /// Grows with each find. A stat cache from an earlier epoch may point at what is lost.
    pub epoch: u64,
}

impl Record for Damage {
    const TAG: Tag = Tag::Damage;
}

/// Keyed by the id of an object that a repair could not bring back.
#[derive(Serialize, Deserialize)]
pub struct Lost;

impl Record for Lost {
    const TAG: Tag = Tag::Lost;
}

/// The bytes of an object, inside their block.
pub struct Object(Arc<Vec<u8>>, Range<usize>);

impl Deref for Object {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[self.1.clone()]
    }
}

impl Db {
    /// Adds an object unless the store has it. It can be read after the next commit.
    pub fn put(&self, kind: Kind, bytes: &[u8]) -> Result<Id> {
        let id = Id::of(kind, bytes);
        if self.locate(id)?.is_none_or(|location| self.damage.read().blocks.contains(&location.block())) {
            self.packer.add(id, kind, bytes)?;
        }
        Ok(id)
    }

    pub fn locate(&self, id: Id) -> Result<Option<Location>> {
        Ok(self.view().objects.get(&id.0)?.map(|location| Location(location.value())))
    }

    pub fn get(&self, kind: Kind, id: Id) -> Result<Object> {
        let location = match self.locate(id)? {
            Some(location) => location,
            None if self.was_lost(id)? => return Err(Error::Lost(id)),
            None => return Err(Error::damaged(format_args!("object {id:?} is missing"))),
        };
        let read = || {
            let plain = self.blocks.get_or_load(location.block(), || self.read_block(location.block()))?;
            match block::object_at(&plain, location.offset()) {
                Some((_, bytes, end)) if Id::of(kind, bytes) == id => {
                    Ok(Object(plain.clone(), end - bytes.len()..end))
                }
                _ => Err(Error::damaged(format_args!("object {id:?} does not match its hash"))),
            }
        };
        contain_panic(read).inspect_err(|error| {
            if matches!(error, Error::Damaged(_)) {
                let mut damage = self.damage.write();
                damage.epoch += u64::from(damage.blocks.insert(location.block()));
            }
        })
    }

    pub fn page(&self, id: Id) -> Result<Arc<Page>> {
        if id == Id::EMPTY {
            return Ok(Arc::new(Page::Leaf(Vec::new())));
        }
        self.pages.get_or_load(id, || Page::decode(&self.get(Kind::Page, id)?))
    }

    pub fn damage_epoch(&self) -> u64 {
        self.damage.read().epoch
    }

    fn read_block(&self, number: u64) -> Result<Vec<u8>> {
        let view = self.view();
        let block = view.records.get::<Block>(RootId::STORE, number.to_be_bytes())?;
        let block = block.ok_or_else(|| Error::damaged(format_args!("block {number} is missing")))?;
        let len = (block.len as usize).min(MAX_BLOCK);
        let packed = match block.segment {
            MAIN => stream::read(&view.stream, block.offset, len)?,
            segment => {
                let open = || Segment::open(&self.layout.segment(segment));
                self.segments.get_or_load(segment, open)?.read(block.offset, len)?
            }
        };
        block::decompress(&packed, block.plain_len as usize)
    }
}
