//! The list of suites. To add one, write a function of an [`Arena`] and give it a row here.

mod hosts;
mod inputs;
mod rewind;
mod storage;
mod sweep;
mod watch;

use anyhow::{Result, ensure};

use crate::arena::Arena;
use crate::corpus::{Corpus, Input};
use crate::tools::Peer;

pub struct Suite {
    pub name: &'static str,
    pub about: &'static str,
    pub corpus: Corpus,
    pub run: fn(&mut Arena) -> Result<()>,
}

/// Neighbours with the same corpus share first snapshots. The suite that drops the cache is last.
#[rustfmt::skip]
fn all(scale: usize) -> Vec<Suite> {
    use Corpus::{BigFile, Flat, Linux, Tree};
    let suite = |name, corpus, run, about| Suite { name, about, corpus, run };
    let input = |name, input, about| suite(name, Corpus::Input(input, scale), inputs::commands, about);
    vec![
        input("input-tiny",          Input::Tiny,         "every command on two dozen files"),
        input("input-node-modules",  Input::NodeModules,  "every command on a node_modules that is not ignored"),
        input("input-ignore-files",  Input::IgnoreFiles,  "every command on thousands of .gitignore files"),
        input("input-media",         Input::Media,        "every command on incompressible files"),
        input("input-deep",          Input::Deep,         "every command on nesting past PATH_MAX"),
        input("input-branch-switch", Input::BranchSwitch, "every command after a switch of branch"),
        input("input-worktrees",     Input::Worktrees,    "every command in one of many linked worktrees"),
        suite("big-file",       BigFile(500),    storage::insertion, "one byte inserted in 500 MiB"),
        suite("flat",           Flat(200_000),   watch::alone,       "one edit among 200,000 files in one directory"),
        suite("tree-1k",        Tree(1_000),     scaling,            "1,000 files, swept and watched"),
        suite("tree-10k",       Tree(10_000),    scaling,            "10,000 files, swept and watched"),
        suite("tree-100k",      Tree(100_000),   scaling,            "100,000 files, swept and watched"),
        suite("tree-1m",        Tree(1_000_000), million,            "a million files, swept and watched"),
        suite("linux-first",    Linux, sweep::first,         "first snapshot: time, memory and size"),
        suite("linux-sweep",    Linux, sweep::prompt,        "a prompt without the watcher, and its syncs"),
        suite("linux-growth",   Linux, storage::growth,      "growth of the store over 100 prompts"),
        suite("linux-restore",  Linux, rewind::ten_files,    "restore and undo of ten files"),
        suite("linux-read",     Linux, rewind::reading,      "diff and log"),
        suite("linux-watch",    Linux, watch::beside_jj,     "a prompt with the watcher, its syncs and memory"),
        suite("linux-repo",     Linux, watch::in_repository, "prompts in a git repository, with and without `git add`"),
        suite("linux-verify",   Linux, storage::verify,      "checking every object"),
        suite("linux-gc",       Linux, storage::gc,          "size after 1,000 prompts and a collection"),
        suite("linux-history",  Linux, watch::long_history,  "the 10,000th checkpoint"),
        suite("linux-drivers",  Linux, rewind::drivers,      "restoring a deleted drivers/"),
        suite("hosts",          Linux, hosts::overhead,      "what a hook and the Pi extension add, and /rewind"),
        suite("linux-cold",     Linux, sweep::cold,          "a prompt after dropping the machine's page cache"),
    ]
}

fn scaling(arena: &mut Arena) -> Result<()> {
    sweep::beside(arena, &[Peer::Git, Peer::Jj])?;
    watch::beside_jj(arena)
}

/// Leaves out git, which no target names here, and whose first snapshot takes minutes.
fn million(arena: &mut Arena) -> Result<()> {
    sweep::beside(arena, &[Peer::Jj])?;
    watch::beside_jj(arena)
}

/// The suites that `names` select: each is a whole name, or the part before a hyphen.
pub fn select(names: &[String], scale: usize) -> Result<Vec<Suite>> {
    let selects = |name: &str, suite: &Suite| {
        suite.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    };
    let mut suites = all(scale);
    for name in names {
        ensure!(suites.iter().any(|suite| selects(name, suite)), "no suite `{name}`; see --list");
    }
    suites.retain(|suite| names.is_empty() || names.iter().any(|name| selects(name, suite)));
    Ok(suites)
}
