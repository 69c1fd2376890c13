//! Looks afresh at every path that a restore may touch, whatever the stat cache says.
//!
//! Each file found there is read into the store, and its stored copy is read back, so that the
//! safety checkpoint really holds what is about to be replaced.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BStr;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::files::Stamps;
use crate::capture::{self, Captured, Reader};
use crate::content;
use crate::db::Db;
use crate::error::{Context, Error, Result};
use crate::object::{Id, Node, Reason};
use crate::path::RelPath;
use crate::rules::{GIT, Selection};
use crate::scope::Scope;
use crate::settings::NestedRepos;
use crate::state::State;
use crate::sys::{Dir, Horizon};
use crate::tree::{self, Edit, Edits};

/// What is on disk at the paths in a scope, and on the way to them.
#[derive(Default)]
pub struct Survey {
    /// A path that is missing here is absent, or lies below one in `opaque`.
    pub held: BTreeMap<RelPath, Node>,
    /// What we cannot hold, and so must not touch.
    pub opaque: BTreeMap<RelPath, Reason>,
    /// Directories that have more in them than the scope names.
    pub crowded: BTreeSet<RelPath>,
    /// Directories in which this user can neither change names nor get leave to.
    pub locked: BTreeSet<RelPath>,
    /// Held files that have other names too.
    pub linked: BTreeSet<RelPath>,
    pub stamps: Stamps,
}

pub struct Surveyor<'a> {
    pub db: &'a Db,
    pub reader: Reader<'a>,
    pub selection: &'a Selection,
    /// What the scan found a moment ago.
    pub scanned: &'a State,
}

struct Pass<'a> {
    surveyor: &'a Surveyor<'a>,
    horizon: Horizon,
    found: Mutex<(Survey, Edits)>,
}

impl Surveyor<'_> {
    /// Returns the survey, and the scanned tree as corrected by it. Paths that the scope marks
    /// for rereading are those that may change; the rest lie on the way.
    pub fn survey(&self, root: &Dir, scope: &Scope) -> Result<(Survey, Id)> {
        let mut epoch = None;
        // A stored copy that turns out damaged is stored anew by the second round.
        loop {
            let pass = Pass { surveyor: self, horizon: Horizon::now(), found: Mutex::default() };
            pass.directory(root, &RelPath::root(), scope, self.scanned.trees.files)?;
            let (survey, corrections) = pass.found.into_inner();
            let tree = corrections.apply(self.db, self.scanned.trees.files)?;
            self.db.publish_objects()?;
            let contents: Vec<_> = survey.held.values().filter_map(Node::content).collect();
            let mut failures: Vec<_> =
                contents.par_iter().filter_map(|content| content::check(self.db, *content).err()).collect();
            match failures.pop() {
                None => return Ok((survey, tree)),
                Some(Error::Damaged(_))
                    if epoch.replace(self.db.damage_epoch()) != Some(self.db.damage_epoch()) => {}
                Some(error) => return Err(error),
            }
        }
    }
}

impl Pass<'_> {
    /// `scanned` is the tree that the scan found in this directory.
    fn directory(&self, dir: &Dir, path: &RelPath, scope: &Scope, scanned: Id) -> Result<()> {
        let mut names = Vec::new();
        for (name, scope) in &scope.names {
            names.push((
                name.as_ref(),
                scope,
                tree::lookup(self.surveyor.db, scanned, &RelPath::new(name.to_vec()))?,
            ));
        }
        // Where case is folded, only the listing tells whether a name is there as it is spelled.
        let must_list = scope.look.reread || names.iter().any(|(.., scanned)| scanned.is_none());
        let listed = must_list.then(|| dir.list()).transpose().context("list", path)?;
        if listed.iter().flatten().any(|name| scope.get(name).is_none()) {
            self.found.lock().0.crowded.insert(path.clone());
        }
        if !dir.can_be_changed() {
            self.found.lock().0.locked.insert(path.clone());
        }
        names.into_par_iter().with_min_len(4).try_for_each(|(name, scope, scanned): (&BStr, _, _)| {
            let is_listed = listed
                .as_ref()
                .is_none_or(|listed| listed.binary_search_by(|other| other.as_slice().cmp(name)).is_ok());
            let path = path.join(name);
            let below = scanned.as_ref().and_then(Node::tree).unwrap_or(Id::EMPTY);
            let found = if is_listed { self.entry(dir, name, &path, scope, below)? } else { None };
            let (survey, corrections) = &mut *self.found.lock();
            // What cannot be read just now is not absent, and the restore will not touch it.
            if found != scanned.map(Node::shallow) && !survey.opaque.contains_key(&path) {
                corrections.set(&path, Edit::from(found.clone()));
            }
            survey.held.extend(found.map(|node| (path, node)));
            Ok(())
        })
    }

    fn entry(
        &self,
        dir: &Dir,
        name: &[u8],
        path: &RelPath,
        scope: &Scope,
        scanned: Id,
    ) -> Result<Option<Node>> {
        let Surveyor { reader, selection, .. } = self.surveyor;
        reader.monitor.check_stop()?;
        let captured = match dir.stat(name) {
            _ if selection.own_dir.as_ref() == Some(path) => Captured::LeftOut(Reason::Ignored),
            Ok(stat) if stat.is_dir() => {
                match dir.child(name).and_then(|child| child.has(GIT).map(|is_repo| (child, is_repo))) {
                    Ok((_, true)) if selection.nested_repos == NestedRepos::Skip => {
                        Captured::LeftOut(Reason::NestedRepo)
                    }
                    Ok((child, _)) => match self.directory(&child, path, scope, scanned) {
                        Err(Error::Io { path: failed, source, .. }) if failed == path.as_path() => {
                            capture::failed(source, path)?
                        }
                        result => {
                            return result
                                .map(|()| Some(Node::Dir { mode: stat.permissions(), tree: Id::EMPTY }));
                        }
                    },
                    Err(error) => capture::failed(error, path)?,
                }
            }
            Ok(stat) => reader.capture(dir, name, stat)?,
            Err(error) => capture::failed(error, path)?,
        };
        let survey = &mut self.found.lock().0;
        match captured {
            Captured::Held(node, stat) => {
                let vouched = self.horizon.trust(stat.stamp).zip(node.content());
                survey.stamps.extend(vouched.map(|(stamp, content)| (path.clone(), (stamp, content.id))));
                survey.linked.extend((stat.links > 1).then(|| path.clone()));
                return Ok(Some(node));
            }
            Captured::LeftOut(reason) => drop(survey.opaque.insert(path.clone(), reason)),
            Captured::Absent => {}
        }
        Ok(None)
    }
}

impl Survey {
    /// The thing that we do not hold at `path` or on the way to it.
    pub fn obstacle(&self, path: &RelPath) -> Option<(RelPath, Reason)> {
        let (nearest, reason) = self.opaque.range(..=path).next_back()?;
        path.is_within(nearest).then(|| (nearest.clone(), *reason))
    }
}
