//! Every way in which an operation fails. Each message names the cause and the next step.

use std::fmt::{Display, Write};
use std::io;
use std::path::{Path, PathBuf};

use crate::object::{Id, Reason};
use crate::path::{Printable, RelPath};

/// The result of a turnback operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed or was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("cannot {action} {}: {source}{}", Printable::path(.path), remedy(.source))]
    Io { action: &'static str, path: PathBuf, source: io::Error },

    #[error("cannot use the store: {0}{remedy}", remedy = remedy(.0))]
    Storage(io::Error),

    #[error(
        "the store is damaged: {0}\n\
         Run `turnback verify --repair` to keep what is sound and go on."
    )]
    Damaged(String),

    #[error(
        "a part of this checkpoint was lost when the store was damaged (object {0:?})\n\
         `turnback verify` names the paths. The others can be had with `turnback restore ID PATH`."
    )]
    Lost(Id),

    #[error(
        "storing the changes would leave the disk nearly full: {} are free\n{}", Size(*.free), exclusion_advice(.largest)
    )]
    DiskFull { free: u64, largest: Vec<(RelPath, u64)> },

    #[error(
        "the store at {} has format {found}, and this turnback reads up to {supported}\n\
         Update turnback to use it.", Printable::path(.store)
    )]
    NewerFormat { store: PathBuf, found: u32, supported: u32 },

    #[error("another turnback has held the store for {0} s\nTry again when it has finished.")]
    StoreBusy(u64),

    #[error(
        "git's index is locked by {}\n\
         Let the running git command finish, or delete that file if none is running.",
        Printable::path(.0)
    )]
    IndexLocked(PathBuf),

    #[error("{place}: {message}")]
    Settings { place: String, message: String },

    #[error(
        "{0} is too broad a place to checkpoint by accident\n\
         Run turnback inside a project, or insist with `--root {0}`."
    )]
    BroadRoot(String),

    #[error("{0}")]
    Usage(String),

    #[error("{} has no checkpoints yet\nTake one with `turnback snapshot`.", Printable::path(.0))]
    NoCheckpoints(PathBuf),

    #[error("no checkpoint here has the id {0:?}\n`turnback log` lists them.{hint}", hint = id_hint(.0))]
    MissingCheckpoint(String),

    #[error("several checkpoints have an id that starts with {0:?}\nGive more of it.")]
    AmbiguousId(String),

    #[error("checkpoint {} has no file {path}\n`turnback ls {0}` lists its files.", .id.short())]
    MissingPath { id: Id, path: RelPath },

    #[error("{0}")]
    NothingToUndo(String),

    #[error("{0}")]
    HeadMismatch(String),

    #[error(
        "these paths were changed again, and the changes do not merge:{}\n\
         Nothing was changed. `--overwrite` takes the old content, and `turnback redo` can take \
         that back.", list(.0)
    )]
    Conflict(Vec<RelPath>),

    #[error(
        "{0} changed while turnback was working\n\
         Nothing was changed. Stop what writes to it, and try again."
    )]
    ChangedMeanwhile(RelPath),

    #[error(
        "{why}, so these changes may be someone else's:{}\n\
         Nothing was changed. Name the paths to take back (`turnback undo {} -- PATH`), or take \
         back all with `--overwrite`.", list(.paths), .turn.short()
    )]
    Overlap { why: String, turn: Id, paths: Vec<RelPath> },

    #[error(
        "something that no checkpoint holds is in the way:{}\n\
         Nothing was changed. Move it aside, or name the other paths.",
        list(.0.iter().map(|(path, reason)| format!("{path} ({reason})")))
    )]
    InTheWay(Vec<(RelPath, Reason)>),

    #[error(
        "session {} is in use by process {pid}\nNothing was deleted. End that process first.",
        Printable(.session.as_bytes())
    )]
    InUse { session: String, pid: u32 },

    #[error(
        "checkpoint {} is pinned\nNothing was deleted. Unpin it, or insist with `--force`.", .0.short()
    )]
    Pinned(Id),

    #[error("there is no session {0:?}\n`turnback stores` lists them.")]
    MissingSession(String),

    #[error("no single store has an id that starts with {0:?}\n`turnback stores` lists them.")]
    MissingStore(String),

    #[error(
        "{0} cannot be made: this file system takes it for a name that is there in another spelling\n\
         Move that aside, or name the other paths."
    )]
    NameTaken(RelPath),

    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },

    #[error("interrupted")]
    Interrupted,

    #[error("an earlier {0} was interrupted")]
    Unfinished(&'static str),

    #[error("{0}\nThe restore was rolled back, so nothing has changed.")]
    RolledBack(Box<Error>),

    #[error(
        "{cause}\nRolling back failed too: {rollback}\n\
         The next turnback command tries again. Checkpoint {} holds everything as it was.",
        .safety.short()
    )]
    RollbackFailed { cause: Box<Error>, rollback: Box<Error>, safety: Id },
}

impl Error {
    /// A stable name for scripts to match on.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Io { .. } | Self::Storage(_) => "io",
            Self::Damaged(_) | Self::Lost(_) => "damaged",
            Self::DiskFull { .. } => "disk_full",
            Self::NewerFormat { .. } => "newer_format",
            Self::StoreBusy(_) | Self::IndexLocked(_) => "busy",
            Self::Settings { .. } => "settings",
            Self::BroadRoot(_) => "broad_root",
            Self::Usage(_) => "usage",
            Self::NoCheckpoints(_) | Self::MissingCheckpoint(_) => "missing_checkpoint",
            Self::AmbiguousId(_) => "ambiguous_id",
            Self::MissingPath { .. } => "missing_path",
            Self::NothingToUndo(_) => "nothing_to_undo",
            Self::HeadMismatch(_) => "head_mismatch",
            Self::Conflict(_) | Self::ChangedMeanwhile(_) => "conflict",
            Self::Overlap { .. } => "overlap",
            Self::InUse { .. } => "in_use",
            Self::Pinned(_) => "pinned",
            Self::MissingSession(_) => "missing_session",
            Self::MissingStore(_) => "missing_store",
            Self::InTheWay(_) | Self::NameTaken(_) => "in_the_way",
            Self::Git { .. } => "git",
            Self::Interrupted | Self::Unfinished(_) => "interrupted",
            Self::RolledBack(cause) => cause.kind(),
            Self::RollbackFailed { .. } => "rollback_failed",
        }
    }

    /// Whether turnback refused for safety, with nothing changed.
    pub fn is_refusal(&self) -> bool {
        let refusals = [
            "busy",
            "broad_root",
            "head_mismatch",
            "conflict",
            "overlap",
            "in_the_way",
            "in_use",
            "pinned",
            "disk_full",
        ];
        refusals.contains(&self.kind())
    }

    /// The paths at fault, relative to the root.
    pub fn paths(&self) -> Vec<RelPath> {
        match self {
            Self::Io { path, .. } if path.is_relative() => {
                vec![RelPath::new(path.as_os_str().as_encoded_bytes())]
            }
            Self::MissingPath { path, .. } | Self::ChangedMeanwhile(path) | Self::NameTaken(path) => {
                vec![path.clone()]
            }
            Self::Conflict(paths) | Self::Overlap { paths, .. } => paths.clone(),
            Self::DiskFull { largest, .. } => largest.iter().map(|(path, _)| path.clone()).collect(),
            Self::InTheWay(obstacles) => obstacles.iter().map(|(path, _)| path.clone()).collect(),
            Self::RolledBack(cause) | Self::RollbackFailed { cause, .. } => cause.paths(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        match self {
            Self::Io { source, .. } | Self::Storage(source) => {
                matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            other => matches!(other, Self::DiskFull { .. }),
        }
    }

    pub(crate) fn damaged(what: impl Display) -> Self {
        Self::Damaged(what.to_string())
    }
}

/// What is not hexadecimal was most likely meant as a path.
fn id_hint(typed: &str) -> &'static str {
    let is_hex = typed.trim().chars().all(|c| c.is_ascii_hexdigit());
    if is_hex { "" } else { " Paths come after the id; for diff, undo and redo, after `--`." }
}

struct Size(u64);

impl Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let power = (self.0.max(1).ilog(1024) as usize).clamp(1, 4);
        write!(
            f,
            "{:.1} {}iB",
            self.0 as f64 / (1u64 << (10 * power)) as f64,
            ["K", "M", "G", "T"][power - 1]
        )
    }
}

fn exclusion_advice(largest: &[(RelPath, u64)]) -> String {
    let relief = "Free some space, as `turnback gc` may";
    let Some((first, _)) = largest.first() else { return format!("{relief}.") };
    let literal = |c: char| "*?[\\".contains(c).then_some('\\').into_iter().chain([c]);
    let pattern: String = format!("/{first}").chars().flat_map(literal).collect();
    format!(
        "The largest paths are:{}\n{relief}, or leave paths out in .turnback.toml: exclude = [\"{}\"]",
        list(largest.iter().map(|(path, size)| format!("{path} ({})", Size(*size)))),
        pattern.replace('\\', r"\\").replace('"', "\\\"")
    )
}

fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "\nFree some space and try again.",
        io::ErrorKind::PermissionDenied => "\nCheck its owner and permissions.",
        _ => "",
    }
}

/// One indented line an item, cut short so that the advice after it stays on the screen.
pub(crate) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut text = String::new();
    for item in items.by_ref().take(20) {
        let _ = write!(text, "\n  {item}");
    }
    match items.count() {
        0 => text,
        more => format!("{text}\n  and {more} more"),
    }
}

/// Adds the operation and the path to an I/O error.
pub(crate) trait Context<T> {
    fn context(self, action: &'static str, path: &(impl AsRef<Path> + ?Sized)) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context(self, action: &'static str, path: &(impl AsRef<Path> + ?Sized)) -> Result<T> {
        self.map_err(|source| Error::Io { action, path: path.as_ref().into(), source: source.into() })
    }
}

impl AsRef<Path> for RelPath {
    fn as_ref(&self) -> &Path {
        if self.is_root() { Path::new(".") } else { self.as_path() }
    }
}
