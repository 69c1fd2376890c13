//! Trees in the store: looking up, listing, editing and comparing them.
//!
//! Each operation reads only the pages on the way to what it needs.

mod compare;
mod edit;
#[cfg(test)]
mod tests;

pub use compare::{Difference, Reach, compare};
pub use edit::{Edit, Edits, Threads};

use bstr::BStr;

use crate::db::Db;
use crate::error::{Error, Result};
use crate::object::{Child, Entry, Id, Node, Page};
use crate::path::RelPath;

/// One entry of a directory, or a page that stands for a run of them.
enum Piece {
    Entry(Entry),
    Page(Child),
}

impl Piece {
    fn first(&self) -> &BStr {
        match self {
            Self::Entry(entry) => entry.name.as_ref(),
            Self::Page(child) => child.first.as_ref(),
        }
    }
}

/// The pieces of a directory's top page.
fn open(db: &Db, tree: Id) -> Result<Vec<Piece>> {
    Ok(match &*db.page(tree)? {
        Page::Leaf(entries) => entries.iter().cloned().map(Piece::Entry).collect(),
        Page::Branch(children) => children.iter().cloned().map(Piece::Page).collect(),
    })
}

/// The pieces of a lower page. Levels must fall, so a hand-made tree cannot nest without end.
fn expand(db: &Db, child: &Child) -> Result<Vec<Piece>> {
    let pieces = open(db, child.id)?;
    let falls = |piece: &Piece| !matches!(piece, Piece::Page(lower) if lower.level >= child.level);
    if pieces.first().is_some_and(|piece| piece.first() == child.first) && pieces.iter().all(falls) {
        Ok(pieces)
    } else {
        Err(Error::damaged("the pages of a tree do not fit together"))
    }
}

/// Everything directly in a directory, sorted by name.
pub fn entries(db: &Db, tree: Id) -> Result<Vec<Entry>> {
    let (mut stack, mut entries) = (open(db, tree)?, Vec::<Entry>::new());
    stack.reverse();
    while let Some(piece) = stack.pop() {
        match piece {
            Piece::Page(child) => stack.extend(expand(db, &child)?.into_iter().rev()),
            Piece::Entry(entry) if entries.last().is_none_or(|last| last.name < entry.name) => {
                entries.push(entry)
            }
            Piece::Entry(_) => return Err(Error::damaged("a tree is out of order")),
        }
    }
    Ok(entries)
}

fn find(db: &Db, mut tree: Id, name: &BStr) -> Result<Option<Node>> {
    loop {
        match &*db.page(tree)? {
            Page::Leaf(entries) => {
                let found = entries.binary_search_by(|entry| entry.name.as_slice().cmp(name));
                return Ok(found.ok().map(|index| entries[index].node.clone()));
            }
            Page::Branch(children) => {
                tree = children[children.partition_point(|child| child.first <= name).saturating_sub(1)].id;
            }
        }
    }
}

/// Follows `path` as far as directories lead: the node reached, and whether it is at `path` itself.
fn follow(db: &Db, tree: Id, path: &RelPath) -> Result<Option<(Node, bool)>> {
    let mut node = Node::Dir { mode: 0, tree };
    for name in path.names() {
        let Some(tree) = node.tree() else { return Ok(Some((node, false))) };
        let Some(next) = find(db, tree, name)? else { return Ok(None) };
        node = next;
    }
    Ok(Some((node, true)))
}

pub fn lookup(db: &Db, tree: Id, path: &RelPath) -> Result<Option<Node>> {
    Ok(follow(db, tree, path)?.filter(|(_, exact)| *exact).map(|(node, _)| node))
}

/// The node other than a directory that lies at `path` or on the way to it.
pub fn leaf_over(db: &Db, tree: Id, path: &RelPath) -> Result<Option<Node>> {
    Ok(follow(db, tree, path)?.map(|(node, _)| node).filter(|node| !node.is_dir()))
}

/// Everything in a tree but its directories, in path order.
pub fn leaves(db: &Db, tree: Id) -> Result<Vec<(RelPath, Node)>> {
    let all = compare(db, Id::EMPTY, tree, Reach::Everything)?;
    Ok(all
        .into_iter()
        .filter_map(|added| Some((added.path, added.new.filter(|node| !node.is_dir())?)))
        .collect())
}
