//! Which paths a checkpoint covers: git's ignore rules, and the `exclude` and `include` settings.
//!
//! Rules form a chain from a directory up to its repository. A link is compiled only when a name
//! has to be judged, which an ordinary prompt never needs.

use std::io;
use std::sync::{Arc, OnceLock};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::object::{Id, codec};
use crate::path::RelPath;
use crate::pattern::Matcher;
use crate::settings::NestedRepos;
use crate::sys::{self, Dir, FileKind};

pub const GIT: &[u8] = b".git";
pub const IGNORE_FILE: &[u8] = b".gitignore";
pub const CACHE_TAG: &[u8] = b"CACHEDIR.TAG";

/// What the settings say about a whole root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub exclude: Vec<String>,
    pub include: Vec<String>,
    pub max_file_size: u64,
    pub nested_repos: NestedRepos,
    /// turnback's own directory, where that lies inside the root.
    pub own_dir: Option<RelPath>,
}

/// An ignore file from outside a repository's covered directories.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OuterFile {
    /// The way from where its patterns are anchored down to where we begin.
    pub way_down: RelPath,
    pub text: BString,
}

/// Every rule for a repository or plain root that is not in one of its own `.gitignore` files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outer {
    /// The weakest first.
    pub files: Vec<OuterFile>,
    pub fold_case: bool,
    pub selection: Selection,
}

/// The verdict on a path, which what lies below it inherits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cover {
    /// Covered, subject to the rules.
    Open,
    /// Covered by the `include` setting, whatever git says.
    Included,
    /// Ignored by git, so only what is tracked is covered.
    Ignored,
    /// Left out by the settings, tracked or not.
    Excluded,
}

impl Cover {
    pub fn is_covered(self) -> bool {
        matches!(self, Self::Open | Self::Included)
    }
}

#[derive(Debug)]
struct Lazy {
    text: BString,
    matcher: OnceLock<Matcher>,
}

impl Lazy {
    fn new(text: impl Into<BString>) -> Self {
        Self { text: text.into(), matcher: OnceLock::new() }
    }

    fn verdict(&self, path: &[u8], is_dir: bool, fold_case: bool) -> Result<Option<bool>> {
        if self.text.is_empty() {
            return Ok(None);
        }
        let matcher = match self.matcher.get() {
            Some(matcher) => matcher,
            None => {
                Matcher::new(&self.text, fold_case).map(|matcher| self.matcher.get_or_init(|| matcher))?
            }
        };
        Ok(matcher.verdict(path, is_dir))
    }
}

#[derive(Debug)]
struct Shared {
    exclude: Lazy,
    include: Lazy,
    /// The directories that the `include` patterns name on their way.
    leads: Lazy,
    own_dir: Option<RelPath>,
    fold_case: bool,
}

/// The rules in force in one directory.
#[derive(Debug)]
pub struct Rules {
    weaker: Option<Arc<Self>>,
    dir: RelPath,
    way_down: RelPath,
    patterns: Lazy,
    shared: Arc<Shared>,
    /// Equal for equal chains.
    pub digest: u64,
}

impl Rules {
    /// The rules at the top of a repository or plain root, before its own `.gitignore`.
    pub fn top(outer: &Outer, dir: &RelPath) -> Arc<Self> {
        let Selection { exclude, include, own_dir, .. } = &outer.selection;
        let patterns = include.iter().filter(|pattern| !pattern.starts_with('!'));
        let ways = patterns
            .flat_map(|pattern| RelPath::new(pattern.trim_matches('/')).ancestors().collect::<Vec<_>>());
        // A leading `**` would lead into every ignored directory there is.
        let leads = ways
            .filter(|way| way.names().any(|name| name != "**"))
            .map(|way| [b"/", way.as_bytes(), b"/\n"].concat());
        let shared = Arc::new(Shared {
            exclude: Lazy::new(exclude.join("\n")),
            include: Lazy::new(include.join("\n")),
            leads: Lazy::new(leads.flatten().collect::<Vec<u8>>()),
            own_dir: own_dir.clone(),
            fold_case: outer.fold_case,
        });
        let digest = Id::hash(&codec::encode(&(dir, outer))).number();
        let link = |weaker, way_down, text| {
            Arc::new(Self {
                weaker,
                dir: dir.clone(),
                way_down,
                patterns: Lazy::new(text),
                shared: shared.clone(),
                digest,
            })
        };
        let base = link(None, RelPath::root(), BString::default());
        outer
            .files
            .iter()
            .fold(base, |weaker, file| link(Some(weaker), file.way_down.clone(), file.text.clone()))
    }

    /// These rules, overridden by the `.gitignore` of `dir`.
    pub fn with_file(self: &Arc<Self>, dir: &RelPath, text: &[u8]) -> Arc<Self> {
        let digest = Id::hash(&codec::encode(&(self.digest, dir, Id::hash(text)))).number();
        let (weaker, shared) = (Some(self.clone()), self.shared.clone());
        Arc::new(Self {
            weaker,
            dir: dir.clone(),
            way_down: RelPath::root(),
            patterns: Lazy::new(text),
            shared,
            digest,
        })
    }

    /// The verdict on `path`, in a directory whose own verdict is `parent`.
    pub fn judge(&self, path: &RelPath, is_dir: bool, parent: Cover) -> Result<Cover> {
        let shared = &self.shared;
        let says = |patterns: &Lazy| patterns.verdict(path.as_bytes(), is_dir, false);
        if self.is_own(path) {
            return Ok(Cover::Excluded);
        }
        if says(&shared.include)? == Some(true) {
            return Ok(Cover::Included);
        }
        if says(&shared.exclude)? == Some(true) {
            return Ok(Cover::Excluded);
        }
        if parent != Cover::Open {
            return Ok(parent);
        }
        for link in std::iter::successors(Some(self), |link| link.weaker.as_deref()) {
            let Some(below) = path.strip(&link.dir).filter(|_| !link.patterns.text.is_empty()) else {
                continue;
            };
            if let Some(ignored) =
                link.patterns.verdict(link.way_down.join(below).as_bytes(), is_dir, shared.fold_case)?
            {
                return Ok(if ignored { Cover::Ignored } else { Cover::Open });
            }
        }
        Ok(Cover::Open)
    }

    /// Whether an `include` pattern names something inside this directory.
    pub fn leads_to_include(&self, dir: &RelPath) -> Result<bool> {
        Ok(!self.is_own(dir) && self.shared.leads.verdict(dir.as_bytes(), true, false)?.is_some())
    }

    fn is_own(&self, path: &RelPath) -> bool {
        self.shared.own_dir.as_ref().is_some_and(|own| path.is_within(own))
    }
}

/// A directory's `.gitignore`. Like git, this passes over one that is a symlink.
pub fn read_ignore_file(dir: &Dir) -> io::Result<Option<Vec<u8>>> {
    match sys::if_present(dir.stat(IGNORE_FILE))? {
        Some(stat) if stat.kind == FileKind::File => sys::if_present(dir.read(IGNORE_FILE)),
        _ => Ok(None),
    }
}
