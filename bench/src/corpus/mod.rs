//! The trees that are measured. Each is built once, the same every time, and kept for later runs.

mod generate;
mod linux;
mod project;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use project::{Edit, Project};

use crate::sandbox::Sandbox;

#[derive(Clone, Copy, PartialEq)]
pub enum Corpus {
    Linux,
    /// This many small files, a dozen to a directory.
    Tree(usize),
    /// This many files in one directory.
    Flat(usize),
    /// One incompressible file of this many MiB.
    BigFile(usize),
    /// An input that turnback is not tuned to, at a multiple of its usual size.
    Input(Input, usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Tiny,
    NodeModules,
    IgnoreFiles,
    Media,
    Deep,
    BranchSwitch,
    Worktrees,
}

impl Corpus {
    /// The directories to checkpoint, when the corpus is kept at `home`. Prompts edit the first.
    pub fn roots(self, home: &Path) -> Vec<PathBuf> {
        match self {
            Self::Input(Input::Worktrees, scale) => {
                (0..100 * scale).map(|n| home.join(format!("worktree-{n}"))).collect()
            }
            _ => vec![home.into()],
        }
    }

    /// Fills the sandbox's root, which is empty.
    fn build(self, sandbox: &Sandbox, linux_archive: &Path) -> Result<()> {
        let home = &sandbox.root;
        match self {
            Self::Linux => linux::unpack(sandbox, linux_archive),
            Self::Tree(files) => generate::tree(home, files),
            Self::Flat(files) => generate::flat(home, files),
            Self::BigFile(mib) => generate::noise(&home.join("big.bin"), mib, 0),
            Self::Input(input, scale) => match input {
                Input::Tiny => generate::tree(home, 24 * scale),
                Input::NodeModules => generate::node_modules(home, 800 * scale),
                Input::IgnoreFiles => generate::ignore_files(home, 3_000 * scale),
                Input::Media => generate::media(home, 50 * scale),
                Input::Deep => generate::deep(home, 200 * scale),
                Input::BranchSwitch => generate::branches(sandbox, 20_000 * scale),
                Input::Worktrees => generate::worktrees(sandbox, &self.roots(home)),
            },
        }
    }
}

/// The name of its directory, and the first part of the names of its scenarios.
impl fmt::Display for Corpus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Linux => write!(f, "linux"),
            Self::Tree(files) => write!(f, "tree-{files}"),
            Self::Flat(files) => write!(f, "flat-{files}"),
            Self::BigFile(mib) => write!(f, "file-{mib}MiB"),
            Self::Input(input, scale) => {
                let name = match input {
                    Input::Tiny => "tiny",
                    Input::NodeModules => "node-modules",
                    Input::IgnoreFiles => "ignore-files",
                    Input::Media => "media",
                    Input::Deep => "deep",
                    Input::BranchSwitch => "branch-switch",
                    Input::Worktrees => "worktrees",
                };
                write!(f, "input-{name}-x{scale}")
            }
        }
    }
}
