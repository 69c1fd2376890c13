//! Reads one file or symlink, and makes sure that it held still meanwhile.

use std::io::{self, Read};

use crate::content::{self, Sink};
use crate::error::{Context, Result};
use crate::monitor::Monitor;
use crate::object::{Node, Reason};
use crate::path::RelPath;
use crate::sys::{self, Dir, FileKind, Stat};

const ATTEMPTS: usize = 3;

pub enum Captured {
    /// The metadata was the same before and after the read.
    Held(Node, Stat),
    LeftOut(Reason),
    Absent,
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub sink: Sink<'a>,
    pub max_size: u64,
    pub monitor: &'a Monitor,
}

impl Reader<'_> {
    /// `seen` is what `name` last looked like, so that a special file is never opened.
    pub fn capture(self, dir: &Dir, name: &[u8], mut seen: Stat) -> Result<Captured> {
        for _ in 0..ATTEMPTS {
            let attempt = match seen.kind {
                FileKind::File if seen.stamp.size > self.max_size => {
                    return Ok(Captured::LeftOut(Reason::TooLarge));
                }
                FileKind::File => self.read_file(dir, name)?,
                FileKind::Symlink => read_link(dir, name, seen),
                FileKind::Special => return Ok(Captured::LeftOut(Reason::Special)),
                FileKind::Dir => break,
            };
            match attempt {
                Ok(Some((node, stat))) => {
                    self.monitor.finished_file();
                    return Ok(Captured::Held(node, stat));
                }
                Err(error) if !has_changed(&error) => return failed(error, &RelPath::new(name)),
                _ => {}
            }
            match dir.stat(name) {
                Ok(stat) => seen = stat,
                Err(error) => return failed(error, &RelPath::new(name)),
            }
        }
        Ok(Captured::LeftOut(Reason::Unstable))
    }

    fn read_file(self, dir: &Dir, name: &[u8]) -> Result<io::Result<Option<(Node, Stat)>>> {
        let (file, before) =
            match dir.open_file(name).and_then(|file| Stat::of_file(&file).map(|stat| (file, stat))) {
                Ok((_, stat)) if stat.kind != FileKind::File || stat.stamp.size > self.max_size => {
                    return Ok(Ok(None));
                }
                Ok(opened) => opened,
                Err(error) => return Ok(Err(error)),
            };
        if before.is_recent()
            && let Err(error) = sys::wait_for_writer(&file)
        {
            return Ok(Err(error));
        }
        let content = content::write(self.sink, Counted(&file, self.monitor), before.stamp.size)?;
        Ok(content.and_then(|content| {
            let held_still = Stat::of_file(&file)?.stamp == before.stamp;
            Ok(held_still.then_some((Node::File { mode: before.permissions(), content }, before)))
        }))
    }
}

fn read_link(dir: &Dir, name: &[u8], before: Stat) -> io::Result<Option<(Node, Stat)>> {
    let target = dir.read_link(name)?;
    Ok((dir.stat(name)?.stamp == before.stamp).then_some((Node::Symlink { target }, before)))
}

/// Whether an error says that the file was cut short, or replaced by something else.
fn has_changed(error: &io::Error) -> bool {
    sys::is_absent(error)
        || matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidInput)
}

/// What an error from the worktree means for the path. One bad path must not stop a snapshot.
pub fn failed(error: io::Error, path: &RelPath) -> Result<Captured> {
    match error {
        _ if sys::is_absent(&error) => Ok(Captured::Absent),
        _ if sys::is_exhaustion(&error) => Err(error).context("read", path),
        _ => Ok(Captured::LeftOut(Reason::Unreadable)),
    }
}

struct Counted<'a, R>(R, &'a Monitor);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|count| self.1.finished_bytes(*count))
    }
}
