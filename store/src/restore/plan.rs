//! Two trees in, steps out.

use std::collections::BTreeMap;

use crate::db::Db;
use crate::error::Result;
use crate::object::{Id, Node};
use crate::path::RelPath;
use crate::tree::{self, Difference, Reach};

/// Replaces whatever is at one name, with all that is in it. No swap lies inside another.
#[derive(Debug)]
pub struct Swap {
    /// Tells its temporary names from those of the other swaps.
    pub number: usize,
    pub path: RelPath,
    pub old: Option<Node>,
    pub new: Option<Node>,
}

#[derive(Debug)]
pub struct Chmod {
    pub path: RelPath,
    pub old: u16,
    pub new: u16,
}

/// The same trees always give the same plan, so a journal need only name the trees.
#[derive(Debug, Default)]
pub struct Plan {
    /// By directory. Removals come first, since where case is folded they free a name.
    pub swaps: BTreeMap<RelPath, Vec<Swap>>,
    /// Outermost first.
    pub chmods: Vec<Chmod>,
}

impl Plan {
    pub fn new(db: &Db, before: Id, after: Id) -> Result<Self> {
        let mut plan = Self::default();
        for (number, Difference { path, old, new }) in
            tree::compare(db, before, after, Reach::Tops)?.into_iter().enumerate()
        {
            match (&old, &new) {
                (Some(a), Some(b))
                    if a.content() == b.content()
                        && let (Some(old), Some(new)) = (a.mode(), b.mode()) =>
                {
                    plan.chmods.push(Chmod { path, old, new });
                }
                _ => plan.swaps.entry(path.split().0).or_default().push(Swap { number, path, old, new }),
            }
        }
        plan.swaps.values_mut().for_each(|swaps| swaps.sort_by_key(|swap| swap.new.is_some()));
        Ok(plan)
    }
}
