//! The paths that have changed, in bounded memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::path::RelPath;
use crate::scope::Look;
use crate::watch::{Changes, Token};

/// Past this, a sweep is about as fast as looking at each path.
const MAX_BYTES: usize = 12 << 20;
const BYTES_PER_ENTRY: usize = 100;

pub struct Journal {
    id: u64,
    root: (u64, u64),
    /// How many answers have been given.
    position: u64,
    /// Tokens before this position cannot be served, for the reason given.
    floor: (u64, &'static str),
    paths: HashMap<RelPath, (u64, Look)>,
    bytes: usize,
}

impl Journal {
    /// `why` tells a snapshot with an older journal's token why it has to sweep.
    pub fn new(root: (u64, u64), why: &'static str) -> Self {
        Self {
            id: RandomState::new().hash_one(0),
            root,
            position: 0,
            floor: (0, why),
            paths: HashMap::new(),
            bytes: 0,
        }
    }

    pub fn record(&mut self, path: RelPath, look: Look) {
        if self.bytes > MAX_BYTES {
            (self.paths, self.bytes) = (HashMap::new(), 0);
            self.floor = (self.position + 1, "too many paths changed");
        }
        let cost = cost(&path);
        let entry = self.paths.entry(path).or_insert_with(|| {
            self.bytes += cost;
            (0, look)
        });
        *entry = (self.position, entry.1.and(look));
    }

    /// Paths are forgotten only when a later token comes back, since only that proves that the
    /// snapshot which asked for them was not killed.
    pub fn since(&mut self, token: Option<Token>) -> Changes {
        let token = token.filter(|token| token.journal == self.id && token.position >= self.floor.0);
        if let Some(token) = token {
            self.paths.retain(|_, (position, _)| *position >= token.position);
            self.paths.shrink_to(1024);
            self.bytes = self.paths.keys().map(cost).sum();
            self.floor = (token.position, "the store went back to an earlier scan");
        }
        self.position += 1;
        Changes {
            token: Some(Token { journal: self.id, position: self.position, root: self.root }),
            doubt: token.is_none().then(|| self.floor.1.to_owned()),
            paths: self.paths.iter().map(|(path, (_, look))| (path.clone(), *look)).collect(),
        }
    }
}

fn cost(path: &RelPath) -> usize {
    path.as_bytes().len() + BYTES_PER_ENTRY
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_that_is_full_forgets_its_paths_and_says_so() {
        let mut journal = Journal::new((0, 0), "new");
        let token = journal.since(None).token;
        for number in 0..2 * MAX_BYTES / 1000 {
            journal.record(RelPath::new(format!("{number:1000}")), Look::REREAD);
            assert!(journal.paths.len() <= MAX_BYTES / 1000);
        }
        let answer = journal.since(token);
        assert_eq!(answer.doubt.as_deref(), Some("too many paths changed"));
        let next = journal.since(answer.token);
        assert_eq!((next.doubt, next.paths), (None, Vec::new()));
    }
}
