//! Finds every object that a store's records lead to, a step at a time.
//!
//! Invariant: when [`Marks::catch_up`] breaks off, all that the records lead to at that moment is
//! marked. So under the same lock, whatever is not marked can be deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use bstr::BString;

use crate::db::{Access, Db, Deadline, Layout, RootId, until};
use crate::error::{Error, Result};
use crate::git::{RepoCache, RepoState, Staged};
use crate::history::{History, Seq};
use crate::object::{Content, Entry, Id, Kind, Node, Page, codec};
use crate::restore::Journal;
use crate::scan::ScanRecord;
use crate::state::{State, Trees};

/// An object, and how to find those that it refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    Page(Id),
    /// A chunk at depth 0, else a list.
    Content(Id, u8),
    /// Content that encodes a staged state, and so refers to more.
    Staged(Content),
}

impl From<Content> for Link {
    fn from(content: Content) -> Self {
        Self::Content(content.id, content.depth)
    }
}

impl Link {
    /// What it refers to, each with its name if it is an entry of a directory.
    pub fn below(self, db: &Db) -> Result<Vec<(Option<BString>, Self)>> {
        let named = |Entry { name, node }| match node {
            Node::File { content, .. } => Some((Some(name), content.into())),
            Node::Dir { tree, .. } => Some((Some(name), Self::Page(tree))),
            Node::Symlink { .. } | Node::LeftOut(_) | Node::Mark => None,
        };
        Ok(match self {
            Self::Page(Id::EMPTY) | Self::Content(_, 0) => Vec::new(),
            Self::Page(id) => match Page::decode(&db.get(Kind::Page, id)?)? {
                Page::Leaf(entries) => entries.into_iter().filter_map(named).collect(),
                Page::Branch(children) => children.iter().map(|child| (None, Self::Page(child.id))).collect(),
            },
            Self::Content(id, depth) => {
                let ids: Vec<Id> = codec::decode(&db.get(Kind::List, id)?)?;
                ids.into_iter().map(|id| (None, Self::Content(id, depth - 1))).collect()
            }
            Self::Staged(content) => {
                let Staged(paths) = Staged::load(db, Some(content))?;
                let entries = paths.values().flat_map(|path| path.in_head.iter().chain(&path.in_index));
                entries.filter_map(|entry| Some((None, entry.content?.into()))).collect()
            }
        })
    }

    pub fn of_staged(staged: Option<Content>) -> impl Iterator<Item = Self> {
        staged.into_iter().flat_map(|content| [content.into(), Self::Staged(content)])
    }

    // These name every field, so that a new one cannot be added without a decision here.

    pub fn of_state(State { trees, outer_rules, repos }: &State) -> Vec<Self> {
        let staged = repos.iter().flat_map(|RepoState { dir: _, head: _, staged }| Self::of_staged(*staged));
        Self::of_trees(*trees)
            .chain(outer_rules.iter().map(|(_, rules)| (*rules).into()))
            .chain(staged)
            .collect()
    }

    fn of_trees(Trees { files, ignored, skipped, rules }: Trees) -> impl Iterator<Item = Self> {
        [files, ignored, skipped, rules].into_iter().map(Self::Page)
    }

    /// What a root needs beside its checkpoints: its caches, and a restore that is not finished.
    pub fn of_root(db: &Db, root: RootId) -> Result<Vec<Self>> {
        let (view, mut links) = (db.view(), Vec::new());
        if let Some(ScanRecord { trees, unwatched, .. }) = view.records.get(root, b"")? {
            links.extend(Self::of_trees(trees).chain([Self::Page(unwatched)]));
        }
        for (_, cache) in view.records.all::<RepoCache>(root)? {
            links.extend(
                Self::of_staged(cache.index.value.staged).chain([Self::Page(cache.index.value.tracked)]),
            );
        }
        if let Some((Journal { before, after, repos, .. }, _)) = Journal::unfinished(db, root)? {
            links.extend([before, after].map(Self::Page));
            links.extend(
                repos.iter().flat_map(|it| [it.staged_before, it.staged_after]).flat_map(Self::of_staged),
            );
        }
        Ok(links)
    }
}

/// B-trees, because a hash table would stall a step whenever it grew.
#[derive(Default)]
pub struct Marks {
    pub reached: BTreeSet<Id>,
    /// The first object that could not be read, and was not known to be lost.
    pub damage: Option<String>,
    /// What each object weighs, if the caller wants to know what those reached add up to.
    pub weights: BTreeMap<Id, u64>,
    pub weight: u64,
    /// Checkpoints, and whole roots, to take for deleted in a dry run.
    pub ignored: BTreeSet<(RootId, Option<Seq>)>,
    /// A file can have the same bytes as a staged state, so these are counted apart.
    staged: BTreeSet<Id>,
    pending: Vec<Link>,
    unreadable: Vec<Link>,
    /// For each root, the number after that of the last checkpoint seen.
    next: BTreeMap<RootId, Seq>,
}

impl Marks {
    pub fn add(&mut self, links: impl IntoIterator<Item = Link>) {
        for link in links {
            let is_new = match link {
                Link::Page(Id::EMPTY) => false,
                Link::Staged(content) => self.staged.insert(content.id),
                Link::Page(id) | Link::Content(id, _) => {
                    self.weight += self.weights.remove(&id).unwrap_or(0);
                    self.reached.insert(id)
                }
            };
            if is_new && !matches!(link, Link::Content(_, 0)) {
                self.pending.push(link);
            }
        }
    }

    /// Marks what lies below the links added so far.
    pub fn follow(&mut self, db: &Db, deadline: Deadline) -> Result<ControlFlow<()>> {
        while let Some(link) = self.pending.pop() {
            self.open(db, link)?;
            if deadline.has_passed() {
                return Ok(ControlFlow::Continue(()));
            }
        }
        Ok(ControlFlow::Break(()))
    }

    fn open(&mut self, db: &Db, link: Link) -> Result<()> {
        match link.below(db) {
            Ok(below) => self.add(below.into_iter().map(|(_, link)| link)),
            Err(Error::Lost(_)) => self.unreadable.push(link),
            Err(Error::Damaged(why)) => drop(self.damage.get_or_insert(why)),
            Err(other) => return Err(other),
        }
        Ok(())
    }

    /// Marks what has been recorded since the last call. Breaks off once there is no more.
    pub fn catch_up(&mut self, db: &Db, deadline: Deadline) -> Result<ControlFlow<()>> {
        for root in
            db.roots()?.into_iter().filter(|root| !self.ignored.contains(&(*root, None))).collect::<Vec<_>>()
        {
            self.add(Link::of_root(db, root)?);
            let history = History::new(db, root);
            let flow = until(
                deadline,
                history.range(self.next.get(&root).copied().unwrap_or(0)..)?,
                |checkpoint| {
                    let checkpoint = checkpoint?;
                    if self.next.insert(root, checkpoint.seq + 1) > Some(checkpoint.seq) {
                        return Err(Error::damaged("its checkpoints are out of order"));
                    }
                    if !self.ignored.contains(&(root, Some(checkpoint.seq))) {
                        self.add(Link::of_state(&checkpoint.state));
                    }
                    Ok(())
                },
            )?;
            if flow.is_continue() {
                return Ok(flow);
            }
        }
        if self.pending.is_empty() {
            // A snapshot may have stored a lost object again, and relied on what lies below it.
            std::mem::take(&mut self.unreadable).into_iter().try_for_each(|link| self.open(db, link))?;
            if self.pending.is_empty() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.follow(db, deadline).map(|_| ControlFlow::Continue(()))
    }

    pub fn mark_all(&mut self, layout: &Layout) -> Result<()> {
        layout.steps(Access::Read, |db, deadline| self.catch_up(db, deadline))
    }

    /// Nobody can tell what a damaged object refers to, so nothing may be deleted beside one.
    pub fn check_sound(&self) -> Result<()> {
        self.damage.clone().map_or(Ok(()), |why| Err(Error::Damaged(why)))
    }
}
