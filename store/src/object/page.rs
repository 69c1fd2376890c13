//! The pages that trees are made of.
//!
//! A directory's entries are sorted by name, and cut into pages before each name of high
//! [`rank`]. Its shape so depends only on its names, and one edit rewrites only a few small pages.

use std::fmt;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::{Content, Id, codec};
use crate::error::{Error, Result};

/// What a name in a tree stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Node {
    File {
        mode: u16,
        content: Content,
    },
    Symlink {
        target: BString,
    },
    Dir {
        mode: u16,
        tree: Id,
    },
    /// Only in the trees that stand beside the captured one.
    LeftOut(Reason),
    /// Only in trees that are sets of paths.
    Mark,
}

impl Node {
    pub fn tree(&self) -> Option<Id> {
        match self {
            Self::Dir { tree, .. } => Some(*tree),
            _ => None,
        }
    }

    pub fn mode(&self) -> Option<u16> {
        match self {
            Self::File { mode, .. } | Self::Dir { mode, .. } => Some(*mode),
            _ => None,
        }
    }

    pub fn content(&self) -> Option<Content> {
        match self {
            Self::File { content, .. } => Some(*content),
            _ => None,
        }
    }

    pub fn is_dir(&self) -> bool {
        self.tree().is_some()
    }

    /// The node without what is in it, for comparing one path at a time.
    pub fn shallow(self) -> Self {
        match self {
            Self::Dir { mode, .. } => Self::Dir { mode, tree: Id::EMPTY },
            other => other,
        }
    }
}

/// Why a path is not in a checkpoint although something was there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    /// Ignored by git's rules or by the `exclude` setting.
    Ignored,
    /// An untracked directory with a `CACHEDIR.TAG`.
    Cache,
    /// A directory with a `.git` of its own.
    NestedRepo,
    /// Larger than `max_file_size`.
    TooLarge,
    /// It could not be opened or read.
    Unreadable,
    /// A pipe, socket or device.
    Special,
    /// It changed during every attempt to read it.
    Unstable,
    /// A directory nested more than 4,096 levels deep.
    TooDeep,
    /// Named `.git` in other letter case, which some file systems take for `.git`.
    ReservedName,
    /// A directory that must give way to a file, and has more in it than is to be removed.
    NotEmpty,
}

impl Reason {
    /// A stable name for scripts to match on.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Ignored => ("ignored", "ignored"),
            Self::Cache => ("cache", "cache directory"),
            Self::NestedRepo => ("nested_repo", "nested repository; see nested_repos = \"include\""),
            Self::TooLarge => ("too_large", "larger than max_file_size"),
            Self::Unreadable => ("unreadable", "unreadable"),
            Self::Special => ("special", "special file"),
            Self::Unstable => ("unstable", "kept changing while it was read"),
            Self::TooDeep => ("too_deep", "nested too deeply"),
            Self::ReservedName => ("reserved_name", "name reserved by git"),
            Self::NotEmpty => ("not_empty", "directory with ignored or other files in it"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words().1)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: BString,
    pub node: Node,
}

/// A page that holds a run of a large directory's entries.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Child {
    pub first: BString,
    /// The highest rank among its names after the first; 0 for a leaf.
    pub level: u8,
    pub id: Id,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Page {
    Leaf(Vec<Entry>),
    Branch(Vec<Child>),
}

impl Page {
    /// Refuses any name that could lead a restore out of its root or into a repository.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let page = codec::decode(bytes)?;
        let sound = match &page {
            Self::Leaf(entries) => {
                entries.is_sorted_by(|a, b| a.name < b.name) && entries.iter().all(Entry::is_sound)
            }
            Self::Branch(children) => children.len() > 1 && children.is_sorted_by(|a, b| a.first < b.first),
        };
        if sound { Ok(page) } else { Err(Error::damaged("a tree has names that no snapshot writes")) }
    }
}

impl Entry {
    fn is_sound(&self) -> bool {
        is_name(&self.name)
            && (!is_git_name(&self.name) || matches!(self.node, Node::LeftOut(_) | Node::Mark))
    }
}

/// Whether an entry of a directory can have this name.
pub fn is_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.contains(&b'/') && !name.contains(&0)
}

/// Whether some file system takes this name for `.git`. HFS+ passes over zero-width characters.
pub fn is_git_name(name: &[u8]) -> bool {
    if name.is_ascii() {
        return name.eq_ignore_ascii_case(b".git");
    }
    let unseen = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    String::from_utf8_lossy(name).replace(unseen, "").eq_ignore_ascii_case(".git")
}

/// One name in 64 has rank 1 or more, one in 4,096 rank 2 or more, and so on.
pub fn rank(name: &[u8]) -> u8 {
    // A CRC is linear, so without the product numbered names would get their ranks in patterns.
    (crc32fast::hash(name).wrapping_mul(0x9e37_79b1).leading_zeros() / 6) as u8
}
