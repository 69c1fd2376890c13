//! Streams bytes into the store as chunks, and out again, in bounded memory.

use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::db::Db;
use crate::error::{Error, Result};
use crate::object::chunk::{self, MAX_CHUNK, MIN_CHUNK};
use crate::object::{Content, Id, Kind, codec};

/// How much of a file is cut at a time.
const WINDOW: usize = 2 << 20;

/// Whether some file has all the threads. A thread that waits for others starts on other files
/// meanwhile, so without this limit each could come to hold any number of windows.
static SPREAD: AtomicBool = AtomicBool::new(false);

struct SpreadTurn;

impl SpreadTurn {
    fn take() -> Option<Self> {
        (!SPREAD.swap(true, SeqCst)).then(|| Self)
    }
}

impl Drop for SpreadTurn {
    fn drop(&mut self) {
        SPREAD.store(false, SeqCst);
    }
}

/// What takes the objects that content is cut into.
#[derive(Clone, Copy)]
pub enum Sink<'a> {
    Store(&'a Db),
    /// Only the ids are wanted.
    Nowhere,
}

impl Sink<'_> {
    fn put(self, kind: Kind, bytes: &[u8]) -> Result<Id> {
        match self {
            Self::Store(db) => db.put(kind, bytes),
            Self::Nowhere => Ok(Id::of(kind, bytes)),
        }
    }
}

/// A part of the source, and the lengths of the whole chunks that it starts with.
#[derive(Default)]
struct Window {
    bytes: Vec<u8>,
    lengths: Vec<usize>,
}

impl Window {
    /// Goes on where `previous` left off, with up to `unread` more bytes.
    fn fill(&mut self, previous: &Self, source: &mut impl Read, unread: &mut u64) -> io::Result<()> {
        let tail = &previous.bytes[previous.lengths.iter().sum()..];
        let fresh = (*unread).min(WINDOW as u64) as usize;
        self.bytes.resize(tail.len() + fresh, 0);
        self.bytes[..tail.len()].copy_from_slice(tail);
        source.read_exact(&mut self.bytes[tail.len()..])?;
        *unread -= fresh as u64;
        self.lengths = chunk::cut(&self.bytes, *unread == 0).iter().map(|chunk| chunk.len()).collect();
        Ok(())
    }

    fn chunks(&self) -> Vec<&[u8]> {
        let mut rest = &self.bytes[..];
        self.lengths.iter().filter_map(|length| rest.split_off(..*length)).collect()
    }
}

/// Takes in the next `size` bytes of `source`. The inner error is the source's, the outer the store's.
pub fn write(sink: Sink, mut source: impl Read + Send, size: u64) -> Result<io::Result<Content>> {
    let (mut current, mut next) = (Window::default(), Window::default());
    let (mut ids, mut unread) = (Vec::new(), size);
    let mut filled = current.fill(&next, &mut source, &mut unread);
    while filled.is_ok() && !current.lengths.is_empty() {
        let chunks = current.chunks();
        let put = |chunk: &&[u8]| sink.put(Kind::Chunk, chunk);
        let mut read_on = || next.fill(&current, &mut source, &mut unread);
        let turn = if size > 4 * MAX_CHUNK as u64 { SpreadTurn::take() } else { None };
        let stored: Result<Vec<Id>>;
        (filled, stored) = match turn {
            Some(_) => rayon::join(read_on, || chunks.par_iter().with_min_len(4).map(put).collect()),
            None => (read_on(), chunks.iter().map(put).collect()),
        };
        ids.extend(stored?);
        std::mem::swap(&mut current, &mut next);
    }
    if let Err(error) = filled {
        return Ok(Err(error));
    }
    if ids.is_empty() {
        ids.push(sink.put(Kind::Chunk, b"")?);
    }
    let mut depth = 0;
    while ids.len() > 1 {
        ids = chunk::group(&ids)
            .map(|list| sink.put(Kind::List, &codec::encode(&list)))
            .collect::<Result<_>>()?;
        depth += 1;
    }
    Ok(Ok(Content { size, depth, id: ids[0] }))
}

pub fn write_bytes(db: &Db, bytes: &[u8]) -> Result<Content> {
    write(Sink::Store(db), bytes, bytes.len() as u64)?.map_err(Error::Storage)
}

pub fn write_value(db: &Db, value: &impl Serialize) -> Result<Content> {
    write_bytes(db, &codec::encode(value))
}

/// The ids of the chunks, in order.
pub fn chunks(db: &Db, content: Content) -> Result<Vec<Id>> {
    let mut ids = vec![content.id];
    for _ in 0..content.depth {
        let mut lower = Vec::new();
        for list in ids {
            lower.extend(codec::decode::<Vec<Id>>(&db.get(Kind::List, list)?)?);
            if lower.len() as u64 > content.size / MIN_CHUNK as u64 + 1 {
                return Err(wrong_size());
            }
        }
        ids = lower;
    }
    Ok(ids)
}

/// Hands over the bytes a chunk at a time, each checked against its hash.
pub fn stream(db: &Db, content: Content, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut left = content.size;
    for id in chunks(db, content)? {
        let chunk = db.get(Kind::Chunk, id)?;
        left = left.checked_sub(chunk.len() as u64).ok_or_else(wrong_size)?;
        take(&chunk)?;
    }
    if left == 0 { Ok(()) } else { Err(wrong_size()) }
}

pub fn read(db: &Db, content: Content) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream(db, content, |chunk| {
        bytes.extend_from_slice(chunk);
        Ok(())
    })?;
    Ok(bytes)
}

pub fn first_chunk(db: &Db, content: Content) -> Result<Vec<u8>> {
    let first = chunks(db, content)?.first().copied().ok_or_else(wrong_size)?;
    Ok(db.get(Kind::Chunk, first)?.to_vec())
}

pub fn read_value<T: DeserializeOwned>(db: &Db, content: Content) -> Result<T> {
    codec::decode(&read(db, content)?)
}

/// Proves that the store can give these bytes back.
pub fn check(db: &Db, content: Content) -> Result<()> {
    if content.depth == 0 {
        return stream(db, content, |_| Ok(()));
    }
    let lengths = chunks(db, content)?
        .into_par_iter()
        .with_min_len(16)
        .map(|id| Ok(db.get(Kind::Chunk, id)?.len() as u64));
    if lengths.sum::<Result<u64>>()? == content.size { Ok(()) } else { Err(wrong_size()) }
}

fn wrong_size() -> Error {
    Error::damaged("a file's chunks do not add up to its size")
}
