//! Settings: the user's `config.toml`, then the root's `.turnback.toml`, then the environment.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::error::{Context, Error, Result};
use crate::monitor::Monitor;
use crate::path::Printable;
use crate::sys;

const PROJECT_FILE: &str = ".turnback.toml";

/// The settings in force for one root. `docs/settings.md` describes each.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Settings {
    /// Gitignore patterns for paths to leave out, tracked or not.
    pub exclude: Vec<String>,
    /// Gitignore patterns for paths to capture, ignored or not.
    pub include: Vec<String>,
    /// Files with more bytes than this are left out.
    pub max_file_size: u64,
    /// What to do at a directory with a `.git` of its own.
    pub nested_repos: NestedRepos,
    /// When to start a watcher.
    pub watch: Watch,
    /// Checkpoints younger than this are kept.
    pub keep_days: u64,
    /// So many of a root's newest checkpoints are kept, whatever their age.
    pub keep_last: u64,
    /// Past this many bytes, the oldest checkpoints go.
    pub max_store_size: u64,
    /// Whether files follow a jump in an agent's conversation tree.
    pub restore_on_tree: RestoreOnTree,
    /// Whether resuming a conversation brings its files back.
    pub restore_on_resume: bool,
}

/// What to do at a directory with a `.git` of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NestedRepos {
    /// Report it, and stay out.
    Skip,
    /// Capture its working files, HEAD and staged state.
    Include,
}

/// When to start a watcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Watch {
    /// For a tree large enough to gain.
    Auto,
    /// For any tree.
    On,
    /// Never, and one that runs is not asked.
    Off,
}

/// Whether files follow a jump in an agent's conversation tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RestoreOnTree {
    /// Ask when they differ.
    Ask,
    /// Bring them along.
    Always,
    /// Leave them.
    Never,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            exclude: Vec::new(),
            include: Vec::new(),
            max_file_size: 1 << 30,
            nested_repos: NestedRepos::Skip,
            watch: Watch::Auto,
            keep_days: 30,
            keep_last: 100,
            max_store_size: 10 << 30,
            restore_on_tree: RestoreOnTree::Ask,
            restore_on_resume: false,
        }
    }
}

impl Settings {
    pub(crate) fn load(user_file: &Path, root: &Path, monitor: &Monitor) -> Result<Self> {
        let mut settings = Self::default();
        settings.merge_file(user_file, None, monitor)?;
        let floor = settings.retention();
        settings.merge_file(&root.join(PROJECT_FILE), Some(floor), monitor)?;
        if let Some(value) = std::env::var_os("TURNBACK_WATCH").filter(|value| !value.is_empty()) {
            let value = Spanned::new(0..0, DeValue::String(value.to_string_lossy()));
            let fail = |message| Error::Settings { place: "TURNBACK_WATCH".into(), message };
            settings.watch = parse(value).map_err(fail)?;
        }
        Ok(settings)
    }

    fn retention(&self) -> [u64; 3] {
        [self.keep_days, self.keep_last, self.max_store_size]
    }

    /// Whoever wrote a project's file need not be the user, so it gets a `floor` for retention.
    fn merge_file(&mut self, path: &Path, floor: Option<[u64; 3]>, monitor: &Monitor) -> Result<()> {
        // Anything but a file could be a pipe that never ends.
        if !sys::if_present(fs::metadata(path)).context("read", path)?.is_some_and(|found| found.is_file()) {
            return Ok(());
        }
        let text = fs::read_to_string(path).context("read", path)?;
        let place = |offset: usize| {
            let line = 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
            format!("{}:{line}", Printable::path(path))
        };
        let fail = |offset, message: &str| Error::Settings {
            place: place(offset),
            message: Printable(message.as_bytes()).to_string(),
        };
        let table = DeTable::parse(&text)
            .map_err(|error| fail(error.span().map_or(0, |span| span.start), error.message()))?;
        for (key, value) in table.into_inner() {
            let (offset, key) = (key.span().start, key.get_ref());
            let mut changed = self.clone();
            if !changed
                .set(key, value)
                .map_err(|message| fail(offset, &format!("bad value for {key}: {message}")))?
            {
                monitor.notice(format!("{}: unknown setting {key:?}", place(offset)));
            } else if floor
                .is_some_and(|floor| changed.retention().iter().zip(floor).any(|(new, floor)| *new < floor))
            {
                monitor.notice(format!(
                    "{}: a project cannot lower {key}; set it in your config.toml",
                    place(offset)
                ));
            } else {
                *self = changed;
            }
        }
        Ok(())
    }

    /// Returns whether the key is known.
    fn set(&mut self, key: &str, value: Spanned<DeValue>) -> Result<bool, String> {
        match key {
            "exclude" => self.exclude = parse(value)?,
            "include" => self.include = parse(value)?,
            "max_file_size" => self.max_file_size = size(value)?,
            "nested_repos" => self.nested_repos = parse(value)?,
            "watch" => self.watch = parse(value)?,
            "keep_days" => self.keep_days = parse(value)?,
            "keep_last" => self.keep_last = parse(value)?,
            "max_store_size" => self.max_store_size = size(value)?,
            "restore_on_tree" => self.restore_on_tree = parse(value)?,
            "restore_on_resume" => self.restore_on_resume = parse(value)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn parse<'a, T: Deserialize<'a>>(value: Spanned<DeValue<'a>>) -> Result<T, String> {
    T::deserialize(ValueDeserializer::from(value)).map_err(|error| error.message().to_owned())
}

fn size(value: Spanned<DeValue>) -> Result<u64, String> {
    let bytes = match value.get_ref().as_str() {
        Some(text) => parse_size::parse_size(text.trim()).ok(),
        None => parse(value).ok(),
    };
    bytes.ok_or_else(|| "expected a size such as \"500MiB\", or a number of bytes".to_owned())
}
