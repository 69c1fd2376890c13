//! Gathers new objects into blocks, and blocks into segments, until the next commit.
//!
//! Each thread fills its own blocks, so files that are read together are compressed together.
//! Nothing here calls rayon, because a stolen job could wait on a lock that its own thread holds.

use std::collections::HashSet;
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::block::{self, Block, Location, MAIN, MAX_BLOCK};
use super::layout::{Layout, private_file};
use super::record::{Record, Tag};
use super::segment::{self, SEGMENT_SIZE};
use crate::error::{Context, Error, Result};
use crate::object::{Id, Kind};

/// Reading one object decompresses its whole block. Pages are read far more often than chunks.
const CHUNK_BLOCK: usize = 256 << 10;
const PAGE_BLOCK: usize = 8 << 10;

/// Less than this goes into the main database, which spares an ordinary prompt a second file.
const MIN_SEGMENT: usize = 2 << 20;

/// The last numbers given out, and the length of the main stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub block: u64,
    pub segment: u32,
    pub stream_end: u64,
}

impl Record for Counters {
    const TAG: Tag = Tag::Counters;
}

#[derive(Default)]
struct OpenBlock {
    plain: Vec<u8>,
    objects: Vec<(Id, usize)>,
}

/// What a commit has to record.
#[derive(Default)]
pub struct Packed {
    pub objects: Vec<(Id, Location)>,
    pub blocks: Vec<(u64, Block)>,
    /// The blocks that are in no segment. Their offsets count from the start of these bytes.
    pub loose: Vec<u8>,
    pub last_segment: u32,
}

struct Output {
    packed: Packed,
    writer: Option<JoinHandle<Result<()>>>,
    made_segments: bool,
}

/// Is asked before so many bytes are written, and may refuse.
pub type Gate = Box<dyn Fn(u64) -> Result<()> + Send + Sync>;

pub struct Packer {
    layout: Layout,
    pub gate: OnceLock<Gate>,
    /// For each thread, a block of chunks and a block of everything else.
    open: Vec<[Mutex<OpenBlock>; 2]>,
    pending: Mutex<HashSet<Id>>,
    output: Mutex<Output>,
    last_block: AtomicU64,
    /// Set once objects were lost that callers may have taken for stored.
    broken: AtomicBool,
}

impl Packer {
    pub fn new(layout: Layout, counters: Counters) -> Self {
        let packed = Packed { last_segment: counters.segment, ..Packed::default() };
        Self {
            layout,
            gate: OnceLock::new(),
            open: (0..rayon::current_num_threads()).map(|_| Default::default()).collect(),
            pending: Mutex::default(),
            output: Mutex::new(Output { packed, writer: None, made_segments: false }),
            last_block: counters.block.into(),
            broken: false.into(),
        }
    }

    pub fn add(&self, id: Id, kind: Kind, object: &[u8]) -> Result<()> {
        if object.len() > MAX_BLOCK / 2 {
            return Err(Error::Storage(std::io::ErrorKind::FileTooLarge.into()));
        }
        let [chunks, others] = &self.open[rayon::current_thread_index().unwrap_or(0) % self.open.len()];
        let (open, limit) = if kind == Kind::Chunk { (chunks, CHUNK_BLOCK) } else { (others, PAGE_BLOCK) };
        // Locked before the id becomes pending, so that `finish` cannot miss an object which
        // another thread has already passed over as a duplicate.
        let open = &mut *open.lock();
        if !self.pending.lock().insert(id) {
            return Ok(());
        }
        open.objects.push((id, open.plain.len()));
        block::push(&mut open.plain, kind, object);
        if open.plain.len() >= limit { self.guarded(|| self.close(open)) } else { Ok(()) }
    }

    /// Compresses the chunks so far, which spares [`Self::finish`] most of its work.
    pub fn close_chunks(&self) -> Result<()> {
        self.open.iter().try_for_each(|[chunks, _]| self.guarded(|| self.close(&mut chunks.lock())))
    }

    /// Closes every block, and returns once the new segments are durable.
    pub fn finish(&self) -> Result<Packed> {
        self.guarded(|| {
            self.open.iter().flatten().try_for_each(|open| self.close(&mut open.lock()))?;
            let mut output = self.output.lock();
            if output.packed.loose.len() >= MIN_SEGMENT {
                self.start_segment(&mut output)?;
            }
            output.wait()?;
            self.admit(&output.packed.loose)?;
            if mem::take(&mut output.made_segments) {
                self.layout.sync()?;
            }
            if self.broken.load(SeqCst) {
                return Err(Error::Storage(std::io::Error::other("an earlier write failed")));
            }
            let next = Packed { last_segment: output.packed.last_segment, ..Packed::default() };
            Ok(mem::replace(&mut output.packed, next))
        })
    }

    pub fn last_block(&self) -> u64 {
        self.last_block.load(SeqCst)
    }

    /// Forgets objects that the index now has.
    pub fn committed(&self, packed: &Packed) {
        let mut pending = self.pending.lock();
        for (id, _) in &packed.objects {
            pending.remove(id);
        }
    }

    /// Runs a step whose failure loses objects, after which nothing more may be committed.
    pub fn guarded<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        step().inspect_err(|_| self.broken.store(true, SeqCst))
    }

    fn close(&self, open: &mut OpenBlock) -> Result<()> {
        if open.objects.is_empty() {
            return Ok(());
        }
        let bytes = block::compress(&open.plain)?;
        let number = self.last_block.fetch_add(1, SeqCst) + 1;
        let mut output = self.output.lock();
        let packed = &mut output.packed;
        let [len, plain_len, objects] =
            [bytes.len(), open.plain.len(), open.objects.len()].map(|it| it as u32);
        packed.blocks.push((
            number,
            Block { segment: MAIN, offset: packed.loose.len() as u64, len, plain_len, objects },
        ));
        packed.objects.extend(open.objects.drain(..).map(|(id, offset)| (id, Location::new(number, offset))));
        packed.loose.extend(bytes);
        open.plain.clear();
        if packed.loose.len() >= SEGMENT_SIZE { self.start_segment(&mut output) } else { Ok(()) }
    }

    fn admit(&self, bytes: &[u8]) -> Result<()> {
        self.gate.get().filter(|_| !bytes.is_empty()).map_or(Ok(()), |gate| gate(bytes.len() as u64))
    }

    /// Writes the loose blocks on a thread of their own, so that no worker waits for the disk.
    fn start_segment(&self, output: &mut Output) -> Result<()> {
        output.wait()?;
        let packed = &mut output.packed;
        self.admit(&packed.loose)?;
        packed.last_segment += 1;
        let path = self.layout.segment(packed.last_segment);
        let file = private_file().create(true).truncate(true).open(&path).context("create", &path)?;
        for (_, block) in packed.blocks.iter_mut().rev().take_while(|(_, block)| block.segment == MAIN) {
            block.segment = packed.last_segment;
        }
        let bytes = mem::take(&mut packed.loose);
        output.writer = Some(std::thread::spawn(move || segment::write(file, &bytes)));
        output.made_segments = true;
        Ok(())
    }
}

impl Output {
    fn wait(&mut self) -> Result<()> {
        let Some(writer) = self.writer.take() else { return Ok(()) };
        crate::sys::joined(writer.join())
    }
}

impl Drop for Output {
    /// The next holder of the store's lock may reuse the segment's number.
    fn drop(&mut self) {
        drop(self.writer.take().map(JoinHandle::join));
    }
}
