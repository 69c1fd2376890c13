//! The list of turns, narrowed by a search.

use std::collections::HashSet;
use std::ops::Range;

use turnback_store::{Id, LogEntry};

/// A place in a list, and the part of the list that is on the screen.
#[derive(Default)]
pub struct Cursor {
    pub index: usize,
    pub window: Range<usize>,
}

impl Cursor {
    pub fn step(&mut self, by: isize, length: usize) {
        self.index = self.index.saturating_add_signed(by).min(length.saturating_sub(1));
    }

    /// Moves the window as little as will keep the place in it.
    pub fn fit(&mut self, height: usize, length: usize) -> Range<usize> {
        let height = height.max(1);
        let start = self.window.start.min(length.saturating_sub(height));
        let start = start.clamp(self.index.saturating_sub(height - 1), self.index);
        self.window = start..length.min(start + height);
        self.window.clone()
    }
}

#[derive(Default)]
pub struct Turns {
    all: Vec<LogEntry>,
    /// The turns that match, as places in `all`.
    shown: Vec<usize>,
    query: String,
    /// A count may be out of reach, and is asked for only once.
    counted: HashSet<Id>,
    pub cursor: Cursor,
}

impl Turns {
    /// Adds those of `entries` that are older than all which it has.
    pub fn extend(&mut self, entries: Vec<LogEntry>) {
        let known: HashSet<_> = self.all.iter().map(|entry| entry.span.begin.id).collect();
        let older = entries.iter().rposition(|entry| known.contains(&entry.span.begin.id));
        self.all.extend(entries.into_iter().skip(older.map_or(0, |place| place + 1)));
        self.edit_query(|_| {});
    }

    pub fn query(&self) -> &str {
        &self.query
    }

    /// A turn matches if each word is in its prompt or session, or starts its id.
    pub fn edit_query(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.query);
        let (query, selected) = (self.query.to_lowercase(), self.shown.get(self.cursor.index).copied());
        let matches = |place: &usize| {
            let begin = &self.all[*place].span.begin;
            query.split_whitespace().all(|word| {
                [&begin.message, &begin.session].iter().any(|text| text.to_lowercase().contains(word))
                    // A shorter word would match ids by chance.
                    || (word.len() >= 6 && begin.id.to_string().starts_with(word))
            })
        };
        self.shown = (0..self.all.len()).filter(matches).collect();
        self.cursor.index = selected.and_then(|place| self.shown.binary_search(&place).ok()).unwrap_or(0);
    }

    pub fn len(&self) -> usize {
        self.shown.len()
    }

    pub fn get(&self, index: usize) -> Option<&LogEntry> {
        self.shown.get(index).map(|place| &self.all[*place])
    }

    pub fn selected(&self) -> Option<&LogEntry> {
        self.get(self.cursor.index)
    }

    /// The turns on the screen whose lines are yet to be counted.
    pub fn uncounted(&self) -> Vec<LogEntry> {
        let visible = self.cursor.window.clone().filter_map(|index| self.get(index));
        visible
            .filter(|entry| entry.count.is_none() && !self.counted.contains(&entry.span.begin.id))
            .cloned()
            .collect()
    }

    pub fn take_counts(&mut self, counted: Vec<LogEntry>) {
        for LogEntry { span, count } in counted {
            self.counted.insert(span.begin.id);
            if let Some(entry) = self.all.iter_mut().find(|entry| entry.span.begin.id == span.begin.id) {
                entry.count = count;
            }
        }
    }
}
