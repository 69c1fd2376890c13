//! The differences between two trees, found without reading the pages that they share.

use std::cmp::Ordering;

use super::{Piece, expand, open};
use crate::db::Db;
use crate::error::{Error, Result};
use crate::object::{Id, MAX_DEPTH, Node};
use crate::path::RelPath;

/// One path that differs. A directory that is on both sides differs only by its mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub path: RelPath,
    pub old: Option<Node>,
    pub new: Option<Node>,
}

/// What to report of a directory that only one side has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The directory and all that is in it.
    Everything,
    /// Only the directory.
    Tops,
}

/// The differences in path order.
pub fn compare(db: &Db, old: Id, new: Id, reach: Reach) -> Result<Vec<Difference>> {
    let mut comparison = Comparison { db, reach, found: Vec::new() };
    comparison.directory(&RelPath::root(), 0, old, new)?;
    Ok(comparison.found)
}

struct Comparison<'a> {
    db: &'a Db,
    reach: Reach,
    found: Vec<Difference>,
}

impl Comparison<'_> {
    fn directory(&mut self, path: &RelPath, depth: usize, old: Id, new: Id) -> Result<()> {
        if old == new {
            return Ok(());
        }
        if depth > MAX_DEPTH {
            return Err(Error::damaged("a tree is nested too deeply"));
        }
        // Each side is a stack with its first name on top.
        let mut sides = [open(self.db, old)?, open(self.db, new)?];
        sides.iter_mut().for_each(|side| side.reverse());
        loop {
            let order = match (sides[0].last(), sides[1].last()) {
                (None, None) => return Ok(()),
                (Some(Piece::Page(a)), Some(Piece::Page(b))) if a.id == b.id => {
                    sides.iter_mut().for_each(|side| drop(side.pop()));
                    continue;
                }
                // On equal names the larger piece goes first, to be broken up.
                (Some(a), Some(b)) => a.first().cmp(b.first()).then(height(b).cmp(&height(a))),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            let mut pair = [None, None];
            for (index, is_next) in [order.is_le(), order.is_ge()].into_iter().enumerate() {
                match sides[index].pop_if(|_| is_next) {
                    Some(Piece::Page(child)) => {
                        sides[index].extend(expand(self.db, &child)?.into_iter().rev())
                    }
                    Some(Piece::Entry(entry)) => pair[index] = Some(entry),
                    None => {}
                }
            }
            if let [Some(entry), _] | [None, Some(entry)] = &pair
                && pair[0] != pair[1]
            {
                let path = path.join(&entry.name);
                let [old, new] = pair.map(|entry| entry.map(|entry| entry.node));
                self.entry(Difference { path, old, new }, depth)?;
            }
        }
    }

    fn entry(&mut self, difference: Difference, depth: usize) -> Result<()> {
        let sides = [&difference.old, &difference.new].map(Option::as_ref);
        let [old, new] = sides.map(|node| node.and_then(Node::tree));
        let both_dirs = old.is_some() && new.is_some();
        let enter = both_dirs || (self.reach == Reach::Everything && old.or(new).is_some());
        let inside = enter.then(|| difference.path.clone());
        if !both_dirs || sides[0].and_then(Node::mode) != sides[1].and_then(Node::mode) {
            self.found.push(difference);
        }
        let Some(path) = inside else { return Ok(()) };
        self.directory(&path, depth + 1, old.unwrap_or(Id::EMPTY), new.unwrap_or(Id::EMPTY))
    }
}

fn height(piece: &Piece) -> Option<u8> {
    match piece {
        Piece::Entry(_) => None,
        Piece::Page(child) => Some(child.level),
    }
}
