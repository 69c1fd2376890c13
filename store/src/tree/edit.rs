//! Makes a new tree from an old one and a set of edits, reusing every page that they miss.
//!
//! Invariant: the result depends only on the entries, never on the edits that led to them.

use std::collections::BTreeMap;
use std::iter::Peekable;

use bstr::{BStr, BString};

use super::{Piece, expand, open};
use crate::db::Db;
use crate::error::Result;
use crate::object::{Child, Entry, Id, Kind, Node, Page, codec, rank};
use crate::path::RelPath;

/// The mode of a directory that exists only to hold what was put below it, and goes with that.
const IMPLIED: u16 = 0o10000;

#[derive(Debug, Default)]
pub enum Edit {
    #[default]
    Keep,
    Remove,
    Put(Node),
    /// Makes it a directory with this mode. One that is there keeps its entries.
    MakeDir(u16),
}

impl From<Option<Node>> for Edit {
    fn from(node: Option<Node>) -> Self {
        match node {
            None => Self::Remove,
            Some(Node::Dir { mode, .. }) => Self::MakeDir(mode),
            Some(node) => Self::Put(node),
        }
    }
}

/// Edits by name. A name's own edit applies before those below it.
#[derive(Debug, Default)]
pub struct Edits(BTreeMap<BString, (Edit, Edits)>);

type Queue = Peekable<std::collections::btree_map::IntoIter<BString, (Edit, Edits)>>;

impl Edits {
    /// Replaces any earlier edit of the same path.
    pub fn set(&mut self, path: &RelPath, edit: Edit) {
        let (parent, name) = path.split();
        self.below(&parent).set_name(name.into(), edit);
    }

    pub fn set_name(&mut self, name: BString, edit: Edit) {
        self.0.entry(name).or_default().0 = edit;
    }

    pub fn below(&mut self, dir: &RelPath) -> &mut Self {
        dir.names().fold(self, |edits, name| &mut edits.0.entry(name.into()).or_default().1)
    }

    /// Stores the edited tree, and returns its id. It calls no rayon, so it may hold a lock.
    pub fn apply(self, db: &Db, tree: Id) -> Result<Id> {
        if self.0.is_empty() {
            return Ok(tree);
        }
        let mut editor = Editor { db, queue: self.0.into_iter().peekable(), done: Vec::new() };
        editor.edit(open(db, tree)?, None)?;
        Ok(if editor.done.is_empty() { Id::EMPTY } else { build(db, editor.done)?.id })
    }
}

struct Editor<'a> {
    db: &'a Db,
    queue: Queue,
    /// The directory so far, each piece with the rank of its first name.
    done: Vec<(u8, Piece)>,
}

impl Editor<'_> {
    /// Passes `pieces` on to `done`, with every edit of a name before `end`.
    fn edit(&mut self, pieces: Vec<Piece>, end: Option<&BStr>) -> Result<()> {
        let mut pieces = pieces.into_iter().peekable();
        while let Some(piece) = pieces.next() {
            match piece {
                Piece::Page(child) => {
                    let end = pieces.peek().map(Piece::first).or(end);
                    if self.queue.peek().is_some_and(|(name, _)| end.is_none_or(|end| name < end)) {
                        self.edit(expand(self.db, &child)?, end)?;
                    } else {
                        self.push(Piece::Page(child))?;
                    }
                }
                Piece::Entry(entry) => {
                    self.insert_before(Some(entry.name.as_ref()))?;
                    match self.queue.next_if(|(name, _)| *name == entry.name) {
                        Some((name, edits)) => self.edit_entry(name, Some(entry.node), edits)?,
                        None => self.push(Piece::Entry(entry))?,
                    }
                }
            }
        }
        self.insert_before(end)
    }

    fn insert_before(&mut self, end: Option<&BStr>) -> Result<()> {
        while let Some((name, edits)) = self.queue.next_if(|(name, _)| end.is_none_or(|end| name < end)) {
            self.edit_entry(name, None, edits)?;
        }
        Ok(())
    }

    fn edit_entry(&mut self, name: BString, old: Option<Node>, (edit, below): (Edit, Edits)) -> Result<()> {
        let node = match edit {
            Edit::Keep => old,
            Edit::Remove => None,
            Edit::Put(node) => Some(node),
            Edit::MakeDir(mode) => {
                Some(Node::Dir { mode, tree: old.and_then(|old| old.tree()).unwrap_or(Id::EMPTY) })
            }
        };
        let tree = below.apply(self.db, node.as_ref().and_then(Node::tree).unwrap_or(Id::EMPTY))?;
        let node = match node {
            Some(Node::Dir { mode, .. }) if mode != IMPLIED => Node::Dir { mode, tree },
            _ if tree != Id::EMPTY => Node::Dir { mode: IMPLIED, tree },
            Some(Node::Dir { .. }) | None => return Ok(()),
            Some(leaf) => leaf,
        };
        self.push(Piece::Entry(Entry { name, node }))
    }

    fn push(&mut self, piece: Piece) -> Result<()> {
        let own_rank = rank(piece.first());
        // A page stays whole only if the next name still makes a cut there.
        while let Some((_, Piece::Page(child))) =
            self.done.pop_if(|(_, last)| matches!(last, Piece::Page(child) if child.level >= own_rank))
        {
            self.done.extend(expand(self.db, &child)?.into_iter().map(|piece| (rank(piece.first()), piece)));
        }
        self.done.push((own_rank, piece));
        Ok(())
    }
}

/// Stores a run of pieces as one page, cut before each name of the run's highest rank.
fn build(db: &Db, mut pieces: Vec<(u8, Piece)>) -> Result<Child> {
    if let [(_, Piece::Page(child))] = &pieces[..] {
        return Ok(child.clone());
    }
    let first = pieces[0].1.first().into();
    let level = pieces[1..].iter().map(|(rank, _)| *rank).max().unwrap_or(0);
    let page = if level == 0 {
        let mut entries = Vec::with_capacity(pieces.len());
        for (_, piece) in pieces {
            match piece {
                Piece::Entry(entry) => entries.push(entry),
                Piece::Page(child) => entries.extend(super::entries(db, child.id)?),
            }
        }
        Page::Leaf(entries)
    } else {
        let mut children = Vec::new();
        while !pieces.is_empty() {
            let start = pieces.iter().rposition(|(rank, _)| *rank == level).unwrap_or(0);
            children.push(build(db, pieces.split_off(start))?);
        }
        children.reverse();
        Page::Branch(children)
    };
    Ok(Child { first, level, id: db.put(Kind::Page, &codec::encode(&page))? })
}
