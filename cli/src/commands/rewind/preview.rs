//! The selected turn's files and their patches, which are read as they come into view.

use std::collections::BTreeSet;

use turnback_store::{Change, FilePatch, LineCount, RelPath, Result};

use super::turns::Cursor;
use super::work::{Job, Subject};
use crate::output::patch_lines;

const FILES_AT_ONCE: usize = 64;
const MAX_LINES: usize = 10_000;
/// Minified code has lines of megabytes.
const MAX_LINE_BYTES: usize = 4096;

pub struct File {
    pub change: Change,
    pub patch: Option<Patch>,
}

#[derive(Default)]
pub struct Patch {
    /// `None` unless it is text.
    pub count: Option<LineCount>,
    /// Safe to show.
    pub lines: Vec<String>,
}

impl From<&FilePatch> for Patch {
    fn from(patch: &FilePatch) -> Self {
        let lines = patch.parts.iter().flat_map(|part| {
            let notes = part
                .header
                .lines()
                .filter(|line| line.starts_with("old mode") || line.starts_with("new mode"));
            notes.map(String::from).chain(patch_lines(&part.hunks))
        });
        let fit = |line: String| line[..line.floor_char_boundary(MAX_LINE_BYTES)].replace('\t', "    ");
        let mut lines: Vec<_> = lines.map(fit).take(MAX_LINES + 1).collect();
        if lines.len() > MAX_LINES {
            lines[MAX_LINES] = "… `turnback diff` shows the rest".into();
        } else if patch.is_binary {
            lines.push("(binary)".into());
        }
        Self { count: Some(patch.count).filter(|_| !patch.is_binary && !patch.change.is_dir), lines }
    }
}

impl File {
    /// Its rows in the diff: its name, its lines and a blank one.
    fn height(&self) -> usize {
        self.patch.as_ref().map_or(0, |patch| patch.lines.len()) + 2
    }
}

pub struct Preview {
    pub subject: Subject,
    /// `None` until they have been read.
    pub files: Option<Vec<File>>,
    pub problem: Option<String>,
    pub chosen: BTreeSet<RelPath>,
    /// The diff starts in this file, at `row`.
    pub cursor: Cursor,
    pub row: usize,
    pub column: u16,
}

impl Preview {
    pub fn new(subject: Subject) -> Self {
        let (files, problem, chosen, cursor) = Default::default();
        Self { subject, files, problem, chosen, cursor, row: 0, column: 0 }
    }

    pub fn files(&self) -> &[File] {
        self.files.as_deref().unwrap_or_default()
    }

    pub fn next_job(&self) -> Option<Job> {
        let Some(files) = &self.files else { return Some(Job::Files(self.subject)) };
        let near = || files.iter().skip(self.cursor.index.saturating_sub(FILES_AT_ONCE / 4));
        let is_missing = |file: &&File| file.patch.is_none();
        near().take(FILES_AT_ONCE).find(is_missing)?;
        let paths = near().filter(is_missing).take(FILES_AT_ONCE).map(|file| file.change.path.clone());
        Some(Job::Patches(self.subject, paths.collect()))
    }

    pub fn take_files(&mut self, result: Result<Vec<FilePatch>>) {
        let files = self.or_note(result).into_iter().map(|found| File { change: found.change, patch: None });
        self.files = Some(files.collect());
    }

    /// A file that has been changed back meanwhile gets an empty patch.
    pub fn take_patches(&mut self, asked: &[RelPath], result: Result<Vec<FilePatch>>) {
        let patches = self.or_note(result);
        for file in self.files.iter_mut().flatten().filter(|file| asked.contains(&file.change.path)) {
            let found = patches.iter().find(|patch| patch.change.path == file.change.path);
            file.patch = Some(found.map(Patch::from).unwrap_or_default());
        }
    }

    fn or_note(&mut self, result: Result<Vec<FilePatch>>) -> Vec<FilePatch> {
        result.inspect_err(|error| self.problem = Some(error.to_string())).unwrap_or_default()
    }

    pub fn step_file(&mut self, by: isize) {
        self.cursor.step(by, self.files().len());
        self.row = 0;
    }

    /// Scrolls the diff, from one file on into the next.
    pub fn scroll(&mut self, by: isize) {
        let heights = || self.files().iter().map(File::height);
        let top = heights().take(self.cursor.index).sum::<usize>() + self.row;
        let mut row = top.saturating_add_signed(by).min(heights().sum::<usize>().saturating_sub(2));
        let passed = heights().map_while(|height| row.checked_sub(height).map(|rest| row = rest)).count();
        (self.cursor.index, self.row) = (passed, row);
    }

    pub fn toggle_file(&mut self) {
        if let Some(path) = self.files().get(self.cursor.index).map(|file| file.change.path.clone())
            && !self.chosen.remove(&path)
        {
            self.chosen.insert(path);
        }
    }

    pub fn toggle_all(&mut self) {
        let paths = self.files().iter().map(|file| file.change.path.clone());
        self.chosen = if self.chosen.is_empty() { paths.collect() } else { BTreeSet::new() };
    }
}
