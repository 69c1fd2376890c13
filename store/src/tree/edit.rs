//! Makes a new tree from an old one and a set of edits, reusing every page that they miss.
//!
//! Invariant: the result depends only on the entries, never on the edits that led to them.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::mem::take;

use bstr::{BStr, BString};
use rayon::prelude::*;

use super::{Piece, expand, find, open};
use crate::db::Db;
use crate::error::{Error, Result};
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

impl Edit {
    fn applied_to(self, old: Option<Node>) -> Option<Node> {
        match self {
            Self::Keep => old,
            Self::Remove => None,
            Self::Put(node) => Some(node),
            Self::MakeDir(mode) => {
                Some(Node::Dir { mode, tree: old.and_then(|old| old.tree()).unwrap_or(Id::EMPTY) })
            }
        }
    }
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

/// Whether directories are edited side by side. Then the caller may hold no lock that a job takes.
#[derive(Clone, Copy)]
pub enum Threads {
    One,
    All,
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
        self.apply_on(Threads::One, db, tree)
    }

    pub fn apply_on(mut self, threads: Threads, db: &Db, tree: Id) -> Result<Id> {
        if self.0.is_empty() {
            return Ok(tree);
        }
        let settle = |(name, (edit, below)): (&BString, &mut (Edit, Self))| {
            let node = take(edit).applied_to(find(db, tree, name.as_ref())?);
            let inside = node.as_ref().and_then(Node::tree).unwrap_or(Id::EMPTY);
            *edit = put_with(node, take(below).apply_on(threads, db, inside)?);
            Ok::<_, Error>(())
        };
        let dirs: Vec<_> = self.0.iter_mut().filter(|(_, (_, below))| !below.0.is_empty()).collect();
        match threads {
            Threads::All if dirs.len() > 1 => dirs.into_par_iter().try_for_each(settle)?,
            _ => dirs.into_iter().try_for_each(settle)?,
        }
        let mut editor = Editor { db, queue: self.0.into_iter().peekable(), done: Vec::new() };
        editor.edit(open(db, tree)?, None)?;
        Ok(if editor.done.is_empty() { Id::EMPTY } else { build(db, editor.done)?.id })
    }
}

/// The edit that leaves `node` with `tree` below it.
fn put_with(node: Option<Node>, tree: Id) -> Edit {
    match node {
        Some(Node::Dir { mode, .. }) if mode != IMPLIED => Edit::Put(Node::Dir { mode, tree }),
        _ if tree != Id::EMPTY => Edit::Put(Node::Dir { mode: IMPLIED, tree }),
        Some(Node::Dir { .. }) | None => Edit::Remove,
        Some(leaf) => Edit::Put(leaf),
    }
}

/// Rewrites one directory, once those below it are settled.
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
                        Some((name, (edit, _))) => self.edit_entry(name, Some(entry.node), edit)?,
                        None => self.push(Piece::Entry(entry))?,
                    }
                }
            }
        }
        self.insert_before(end)
    }

    fn insert_before(&mut self, end: Option<&BStr>) -> Result<()> {
        while let Some((name, (edit, _))) = self.queue.next_if(|(name, _)| end.is_none_or(|end| name < end)) {
            self.edit_entry(name, None, edit)?;
        }
        Ok(())
    }

    fn edit_entry(&mut self, name: BString, old: Option<Node>, edit: Edit) -> Result<()> {
        edit.applied_to(old).map_or(Ok(()), |node| self.push(Piece::Entry(Entry { name, node })))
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
