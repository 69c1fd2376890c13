//! A set of paths to look at, arranged by name for a walk from the root.

use std::collections::BTreeMap;

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::path::RelPath;

/// How closely to look at a path. By default, its own metadata is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    /// Look at everything below it too.
    pub below: bool,
    /// Read it even if its stamp is the same.
    pub reread: bool,
}

impl Look {
    pub const BELOW: Self = Self { below: true, reread: false };
    pub const REREAD: Self = Self { below: false, reread: true };

    pub fn and(self, other: Self) -> Self {
        Self { below: self.below | other.below, reread: self.reread | other.reread }
    }
}

#[derive(Debug, Default)]
pub struct Scope {
    pub look: Look,
    pub names: BTreeMap<BString, Self>,
}

impl Scope {
    pub const NOTHING: &Self = &Self { look: Look { below: false, reread: false }, names: BTreeMap::new() };

    pub fn add(&mut self, path: &RelPath, look: Look) {
        let scope = path.names().fold(self, |scope, name| scope.names.entry(name.into()).or_default());
        scope.look = scope.look.and(look);
    }

    pub fn get(&self, name: &[u8]) -> Option<&Self> {
        self.names.get(bstr::BStr::new(name))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && !self.look.below
    }
}
