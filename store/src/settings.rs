//! Settings: the user's `config.toml`, then the root's `.turnback.toml`, then the environment.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::error::{Context, Error, Result};
use crate::monitor::Monitor;
use crate::path::Printable;
use crate::pattern;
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
    /// What holds wherever no project says otherwise.
    pub(crate) fn of_user(user_file: &Path) -> Result<Self> {
        let mut settings = Self::default();
        settings.merge_file(user_file, None, &Monitor::default()).map(|()| settings)
    }

    pub(crate) fn load(user_file: &Path, root: &Path, monitor: &Monitor) -> Result<Self> {
        let mut settings = Self::default();
        settings.merge_file(user_file, None, monitor)?;
        let floor = settings.retention();
        settings.merge_file(&root.join(PROJECT_FILE), Some(floor), monitor)?;
        if let Some(value) = std::env::var_os("TURNBACK_WATCH").filter(|value| !value.is_empty()) {
            let value =
                Spanned::new(0..0, DeValue::String(value.to_string_lossy().trim().to_lowercase().into()));
            let fail = |message| Error::Settings { place: "TURNBACK_WATCH".into(), message };
            settings.set("watch", value).map_err(fail)?;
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
        let bytes = fs::read(path).context("read", path)?;
        let place = |offset: usize| {
            let line = 1 + bytes.iter().take(offset).filter(|byte| **byte == b'\n').count();
            format!("{}:{line}", Printable::path(path))
        };
        let fail = |offset, message: &str| Error::Settings {
            place: place(offset),
            message: Printable(message.as_bytes()).to_string(),
        };
        let text = str::from_utf8(&bytes).map_err(|error| {
            fail(error.valid_up_to(), "this is not UTF-8; save the file in that encoding")
        })?;
        let table = DeTable::parse(text)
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
            "exclude" => self.exclude = patterns(value)?,
            "include" => self.include = patterns(value)?,
            "max_file_size" => self.max_file_size = size(value)?,
            "nested_repos" => self.nested_repos = parse(value, r#""skip" or "include""#)?,
            "watch" => self.watch = parse(value, r#""auto", "on" or "off""#)?,
            "keep_days" => self.keep_days = parse(value, "a whole number, without quotes")?,
            "keep_last" => self.keep_last = parse(value, "a whole number, without quotes")?,
            "max_store_size" => self.max_store_size = size(value)?,
            "restore_on_tree" => self.restore_on_tree = parse(value, r#""ask", "always" or "never""#)?,
            "restore_on_resume" => self.restore_on_resume = parse(value, "true or false, without quotes")?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn parse<'a, T: Deserialize<'a>>(value: Spanned<DeValue<'a>>, expected: &str) -> Result<T, String> {
    T::deserialize(ValueDeserializer::from(value)).map_err(|_| format!("expected {expected}"))
}

fn size(value: Spanned<DeValue>) -> Result<u64, String> {
    const EXPECTED: &str = r#"a size such as "500MiB", or a number of bytes"#;
    match value.get_ref().as_str() {
        Some(text) => parse_size::parse_size(text.trim()).map_err(|_| format!("expected {EXPECTED}")),
        None => parse(value, EXPECTED),
    }
}

/// A pattern that matches nothing would capture a secret, or leave out work, without a word.
fn patterns(value: Spanned<DeValue>) -> Result<Vec<String>, String> {
    let typed: Vec<String> = parse(value, r#"a list of patterns, such as ["dist/", "*.log"]"#)?;
    let lines = typed.iter().map(|line| line.trim_start());
    let check = |line: &str| {
        let (negation, rest) = line.strip_prefix('!').map_or(("", line), |rest| ("!", rest));
        let pattern = rest.strip_prefix("./").map_or(line.to_owned(), |rest| format!("{negation}/{rest}"));
        if pattern.contains(['\n', '\r']) {
            Err(format!("{line:?} is not on one line; give each pattern by itself"))
        } else if !pattern::can_match(&pattern) {
            Err(format!("{line:?} matches nothing; write it as in a .gitignore at the root"))
        } else {
            Ok(pattern)
        }
    };
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(check).collect()
}
