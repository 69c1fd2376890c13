//! The repositories that one scan meets: the root's own, and nested ones if they are included.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Scanner;
use super::spellings::Spellings;
use crate::content;
use crate::db::{Db, Shelf, Tag, Writer};
use crate::error::Result;
use crate::git::{Repo, RepoCache, Retracked};
use crate::object::{Content, Id, Node};
use crate::path::RelPath;
use crate::rules::{Outer, Rules};
use crate::settings::NestedRepos;
use crate::tree;

/// What holds throughout one repository, or a plain root.
pub struct Territory {
    dir: RelPath,
    pub outer: Outer,
    pub rules: Arc<Rules>,
    tracked: Id,
    spellings: Spellings,
}

impl Territory {
    /// Whether git tracks this file, or something in this directory.
    pub fn tracks(&self, db: &Db, path: &RelPath, is_dir: bool) -> Result<bool> {
        let path = RelPath::new(path.strip(&self.dir).unwrap_or_default());
        let fits = |node: &Node| is_dir || !node.is_dir();
        if !self.outer.fold_case {
            return Ok(tree::lookup(db, self.tracked, &path)?.as_ref().is_some_and(fits));
        }
        let found = self.spellings.along(db, self.tracked, &path)?;
        Ok(found.iter().any(|(other, node)| other.as_bytes().len() == path.as_bytes().len() && fits(node)))
    }
}

struct Met {
    /// As the store has it.
    stored: Option<RepoCache>,
    territory: Arc<Territory>,
    /// Away while it is being refreshed.
    repo: Option<Repo>,
    is_refreshed: bool,
}

pub struct Repos<'a> {
    scanner: &'a Scanner<'a>,
    met: Mutex<BTreeMap<RelPath, Met>>,
}

impl<'a> Repos<'a> {
    pub fn new(scanner: &'a Scanner) -> Self {
        Self { scanner, met: Mutex::default() }
    }

    pub fn includes_nested(&self) -> bool {
        self.scanner.selection.nested_repos == NestedRepos::Include
    }

    /// Until the repository has been refreshed, its tracked paths are those of the last scan.
    pub fn territory(&self, dir: &RelPath) -> Result<Arc<Territory>> {
        if let Some(met) = self.met.lock().get(dir) {
            return Ok(met.territory.clone());
        }
        let Scanner { db, root, path, selection, monitor } = self.scanner;
        let stored: Option<RepoCache> = db.view().records.get(*root, dir)?;
        let repo = Repo::open(path, dir.clone(), stored.clone().unwrap_or_default(), monitor)?;
        let outer = repo.outer_rules(selection)?;
        let (rules, tracked) = (Rules::top(&outer, dir), repo.cache.index.value.tracked);
        let territory =
            Arc::new(Territory { dir: dir.clone(), outer, rules, tracked, spellings: Spellings::default() });
        self.met.lock().insert(
            dir.clone(),
            Met { stored, territory: territory.clone(), repo: Some(repo), is_refreshed: false },
        );
        Ok(territory)
    }

    pub fn take_unrefreshed(&self) -> Vec<Repo> {
        self.met
            .lock()
            .values_mut()
            .filter(|met| !met.is_refreshed)
            .filter_map(|met| met.repo.take())
            .collect()
    }

    pub fn refresh(&self, mut repo: Repo) -> Result<(Repo, Retracked)> {
        let Scanner { db, root, selection, monitor, .. } = self.scanner;
        repo.refresh(db, *root, selection.max_file_size, monitor).map(|retracked| (repo, retracked))
    }

    /// Its tracked paths can be read only once the objects put so far are published.
    pub fn put_back(&self, repo: Repo) {
        if let Some(met) = self.met.lock().get_mut(&repo.dir) {
            let (old, tracked) = (&met.territory, repo.cache.index.value.tracked);
            met.territory = Arc::new(Territory {
                dir: old.dir.clone(),
                outer: old.outer.clone(),
                rules: old.rules.clone(),
                tracked,
                spellings: Spellings::default(),
            });
            (met.repo, met.is_refreshed) = (Some(repo), true);
        }
    }

    pub fn store_outer_rules(&self) -> Result<Vec<(RelPath, Content)>> {
        let territories: Vec<_> = self.met.lock().values().map(|met| met.territory.clone()).collect();
        territories
            .iter()
            .map(|each| Ok((each.dir.clone(), content::write_value(self.scanner.db, &each.outer)?)))
            .collect()
    }

    /// Saves git's answers, and drops those about repositories that have gone.
    pub fn save(&self, writer: &mut Writer) -> Result<()> {
        let (met, root) = (self.met.lock(), self.scanner.root);
        let shelf = Shelf(root, Tag::Repo);
        let saved: Vec<_> = writer.range_raw::<&[u8], _>(shelf, ..)?.collect::<Result<_>>()?;
        for (dir, _) in saved.into_iter().filter(|(dir, _)| !met.contains_key(&RelPath::new(&**dir))) {
            writer.remove(shelf, &dir)?;
            writer.remove(Shelf(root, Tag::Outline), dir)?;
        }
        for (repo, stored) in met.values().filter_map(|met| Some((met.repo.as_ref()?, &met.stored))) {
            if stored.as_ref() != Some(&repo.cache) {
                writer.put(root, &repo.dir, &repo.cache)?;
            }
            repo.outline.iter().try_for_each(|outline| writer.put(root, &repo.dir, outline))?;
        }
        Ok(())
    }

    pub fn into_repos(self) -> Vec<Repo> {
        self.met.into_inner().into_values().filter_map(|met| met.repo).collect()
    }
}
