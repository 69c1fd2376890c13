//! An answer from git, kept until one of the files that it depends on changes.

use std::path::{Path, PathBuf};

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::sys::{Horizon, Stamp, Stat, path_bytes, path_of};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cached<T> {
    pub value: T,
    /// `None` if an input was too new to vouch for.
    inputs: Option<Vec<(BString, Option<Stamp>)>>,
}

impl<T> Cached<T> {
    /// `asked` is a moment before git was run.
    pub fn new(value: T, asked: Horizon, mut inputs: Vec<PathBuf>) -> Self {
        inputs.sort();
        inputs.dedup();
        let vouch = |path: PathBuf| match stamp(&path) {
            Some(stamp) => Some((path_bytes(&path), Some(asked.trust(stamp)?))),
            None => Some((path_bytes(&path), None)),
        };
        Self { value, inputs: inputs.into_iter().map(vouch).collect() }
    }

    pub fn expire(&mut self) {
        self.inputs = None;
    }

    pub fn is_fresh(&self) -> bool {
        self.inputs
            .as_ref()
            .is_some_and(|inputs| inputs.iter().all(|(path, old)| stamp(path_of(path)) == *old))
    }
}

/// Of a directory it matters only that it is there, and is the same one.
fn stamp(path: &Path) -> Option<Stamp> {
    let stat = Stat::of_path(path).ok()?;
    Some(if stat.is_dir() { Stamp { inode: stat.stamp.inode, ..Stamp::default() } } else { stat.stamp })
}
