//! Finds paths in a tree whatever their letter case, as git does under `core.ignoreCase`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::db::Db;
use crate::error::Result;
use crate::object::{Entry, Id, Node};
use crate::path::RelPath;
use crate::tree;

type ByLowerCase = HashMap<Vec<u8>, Vec<Entry>>;

/// Remembers each directory that it has searched, so that many searches cost little more than one.
#[derive(Default)]
pub struct Spellings(Mutex<HashMap<Id, Arc<ByLowerCase>>>);

impl Spellings {
    /// All that `tree` has at `path` or on the way to it, in any case.
    pub fn along(&self, db: &Db, tree: Id, path: &RelPath) -> Result<Vec<(RelPath, Node)>> {
        let (mut found, mut dirs) = (Vec::new(), vec![(RelPath::root(), tree)]);
        for name in path.names() {
            for (dir, tree) in std::mem::take(&mut dirs) {
                for entry in self.entries(db, tree)?.get(&name.to_ascii_lowercase()).into_iter().flatten() {
                    dirs.extend(entry.node.tree().map(|tree| (dir.join(&entry.name), tree)));
                    found.push((dir.join(&entry.name), entry.node.clone()));
                }
            }
        }
        Ok(found)
    }

    fn entries(&self, db: &Db, tree: Id) -> Result<Arc<ByLowerCase>> {
        if let Some(known) = self.0.lock().get(&tree) {
            return Ok(known.clone());
        }
        let mut entries = ByLowerCase::new();
        for entry in tree::entries(db, tree)? {
            entries.entry(entry.name.to_ascii_lowercase()).or_default().push(entry);
        }
        Ok(self.0.lock().entry(tree).or_insert(entries.into()).clone())
    }
}
