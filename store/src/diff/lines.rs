//! Line diffs and three-way merges of text.

use std::io::Write;
use std::ops::Range;

use bstr::ByteSlice;
use similar::algorithms::IdentifyDistinct;
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag, TextMerge};

use crate::content;
use crate::db::Db;
use crate::error::Result;
use crate::object::Content;

/// Anything larger counts as binary, which bounds the memory of a diff or a merge.
const MAX_TEXT: u64 = 64 << 20;
const CONTEXT: usize = 3;

/// Git's test: text has no NUL near its start.
fn is_text(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].find_byte(0).is_none()
}

/// `None` for binary content, of which only the first chunk is read.
pub fn read_text(db: &Db, content: Content) -> Result<Option<Vec<u8>>> {
    if content.size > MAX_TEXT || (content.depth > 0 && !is_text(&content::first_chunk(db, content)?)) {
        return Ok(None);
    }
    Ok(Some(content::read(db, content)?).filter(|bytes| is_text(bytes)))
}

/// Both sides' changes to `base` together. `None` if they collide, or any side is binary.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let merge =
        [base, ours, theirs].into_iter().all(is_text).then(|| TextMerge::from_lines(base, ours, theirs))?;
    let mut merged = Vec::new();
    (!merge.is_conflicted() && merge.to_writer(&mut merged).is_ok()).then_some(merged)
}

pub struct LineDiff<'a> {
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
    steps: Vec<DiffOp>,
}

impl<'a> LineDiff<'a> {
    pub fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        // Only a line feed ends a line, as for git. The crate's own splitting takes a lone CR too.
        let [old, new]: [Vec<&[u8]>; 2] = [old, new].map(|text| text.lines_with_terminator().collect());
        let same_start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let same_end = old[same_start..]
            .iter()
            .rev()
            .zip(new[same_start..].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        // Most edits are small, and only the part that holds them is worth hashing.
        let middle = |lines: &[&[u8]]| {
            same_start.saturating_sub(CONTEXT)..lines.len() - same_end.saturating_sub(CONTEXT)
        };
        let ids = IdentifyDistinct::<u32>::new(&old[..], middle(&old), &new[..], middle(&new));
        let steps = similar::capture_diff(
            Algorithm::Myers,
            ids.old_lookup(),
            ids.old_range(),
            ids.new_lookup(),
            ids.new_range(),
        );
        Self { old, new, steps }
    }

    /// The lines added and removed.
    pub fn count(&self) -> (u64, u64) {
        let changes = self.steps.iter().filter(|step| step.tag() != DiffTag::Equal);
        changes.fold((0, 0), |(added, removed), step| {
            (added + step.new_range().len() as u64, removed + step.old_range().len() as u64)
        })
    }

    /// The hunks of a unified diff.
    pub fn hunks(self) -> Vec<u8> {
        let mut out = Vec::new();
        for hunk in similar::group_diff_ops(self.steps, CONTEXT) {
            let _ = writeln!(out, "{}", UnifiedHunkHeader::new(&hunk));
            for step in hunk {
                if step.tag() == DiffTag::Equal {
                    write_lines(&mut out, b' ', &self.old, step.old_range());
                } else {
                    write_lines(&mut out, b'-', &self.old, step.old_range());
                    write_lines(&mut out, b'+', &self.new, step.new_range());
                }
            }
        }
        out
    }
}

fn write_lines(out: &mut Vec<u8>, sign: u8, lines: &[&[u8]], range: Range<usize>) {
    for line in &lines[range] {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}
