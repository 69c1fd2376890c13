//! The differences between two trees, found without reading the pages that they share.

use std::cmp::Ordering;

use rayon::prelude::*;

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

/// The differences in path order. The caller may hold no lock that one of rayon's jobs takes.
pub fn compare(db: &Db, old: Id, new: Id, reach: Reach) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    Comparison { db, reach }.directory(&RelPath::root(), 0, [old, new], &mut found)?;
    Ok(found)
}

#[derive(Clone, Copy)]
struct Comparison<'a> {
    db: &'a Db,
    reach: Reach,
}

impl Comparison<'_> {
    fn directory(
        self,
        path: &RelPath,
        depth: usize,
        trees: [Id; 2],
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        if trees[0] == trees[1] {
            return Ok(());
        }
        if depth > MAX_DEPTH {
            return Err(Error::damaged("a tree is nested too deeply"));
        }
        let differences = self.directly_in(path, trees)?;
        if differences.iter().filter_map(|difference| self.inside(difference)).count() < 2 {
            return differences.into_iter().try_for_each(|difference| self.entry(difference, depth, found));
        }
        let gather = |mut part, difference| self.entry(difference, depth, &mut part).map(|()| part);
        let parts: Vec<_> = differences.into_par_iter().try_fold(Vec::new, gather).collect::<Result<_>>()?;
        parts.into_iter().for_each(|part| found.extend(part));
        Ok(())
    }

    /// The entries of one directory that differ, be it only in what is below them.
    fn directly_in(self, path: &RelPath, [old, new]: [Id; 2]) -> Result<Vec<Difference>> {
        // Each side is a stack with its first name on top.
        let (mut sides, mut found) = ([open(self.db, old)?, open(self.db, new)?], Vec::new());
        sides.iter_mut().for_each(|side| side.reverse());
        loop {
            let order = match (sides[0].last(), sides[1].last()) {
                (None, None) => return Ok(found),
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
                found.push(Difference { path, old, new });
            }
        }
    }

    /// The two trees to compare below a path, if any.
    fn inside(self, difference: &Difference) -> Option<[Id; 2]> {
        match [&difference.old, &difference.new].map(|node| node.as_ref().and_then(Node::tree)) {
            [Some(old), Some(new)] => Some([old, new]),
            [None, None] => None,
            one => (self.reach == Reach::Everything).then(|| one.map(|tree| tree.unwrap_or(Id::EMPTY))),
        }
    }

    fn entry(self, difference: Difference, depth: usize, found: &mut Vec<Difference>) -> Result<()> {
        let inside = self.inside(&difference).map(|trees| (difference.path.clone(), trees));
        match (&difference.old, &difference.new) {
            (Some(Node::Dir { mode: old, .. }), Some(Node::Dir { mode: new, .. })) if old == new => {}
            _ => found.push(difference),
        }
        inside.map_or(Ok(()), |(path, trees)| self.directory(&path, depth + 1, trees, found))
    }
}

fn height(piece: &Piece) -> Option<u8> {
    match piece {
        Piece::Entry(_) => None,
        Piece::Page(child) => Some(child.level),
    }
}
