//! Two trees in, steps out.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The files in `linked` are written anew even for a change of mode, which would otherwise
    /// reach their other names too, wherever those are.
    pub fn new(db: &Db, before: Id, after: Id, linked: &BTreeSet<RelPath>) -> Result<Self> {
        let mut plan = Self::default();
        for (number, difference) in tree::compare(db, before, after, Reach::Tops)?.into_iter().enumerate() {
            let modes = mode_change(&difference).filter(|_| !linked.contains(&difference.path));
            let Difference { path, old, new } = difference;
            match modes {
                Some((old, new)) => plan.chmods.push(Chmod { path, old, new }),
                None => plan.swaps.entry(path.split().0).or_default().push(Swap { number, path, old, new }),
            }
        }
        plan.swaps.values_mut().for_each(|swaps| swaps.sort_by_key(|swap| swap.new.is_some()));
        Ok(plan)
    }
}

/// The old and the new mode, where nothing else differs.
pub fn mode_change(Difference { old, new, .. }: &Difference) -> Option<(u16, u16)> {
    let (old, new) = (old.as_ref()?, new.as_ref()?);
    old.mode().zip(new.mode()).filter(|_| old.content() == new.content())
}
