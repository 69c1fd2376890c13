//! A checkpoint, and its part in the story of a root.

use serde::{Deserialize, Serialize};

use crate::db::{Record, Tag};
use crate::git::Head;
use crate::object::Id;
use crate::path::RelPath;
use crate::state::State;
use crate::sys::Process;

/// A checkpoint's place in its root's history. Later ones have higher numbers.
pub type Seq = u64;

/// A tree, with its time, session, message and git state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The hash of all that never changes about it.
    pub id: Id,
    pub(crate) seq: Seq,
    /// Milliseconds since 1970.
    pub time: i64,
    /// The session that took it.
    pub session: String,
    /// Usually the prompt.
    pub message: String,
    pub(crate) state: State,
    pub(crate) role: Role,
    /// Whether it is kept whatever its age.
    pub is_pinned: bool,
}

impl Record for Checkpoint {
    const TAG: Tag = Tag::Checkpoint;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// `end` is the session's next checkpoint, of whatever kind.
    Begin {
        end: Option<Seq>,
        is_undone: bool,
    },
    End {
        begin: Option<Seq>,
    },
    /// Without `restored`, the restore was rolled back.
    Safety {
        restored: Option<Seq>,
    },
    /// `flipped` are the turns that this marked as undone, or as not undone.
    Restored {
        safety: Seq,
        action: Action,
        flipped: Vec<Seq>,
        is_taken_back: bool,
    },
}

/// The commands that change the worktree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// Makes the worktree as it was.
    Restore,
    /// Takes back turns.
    Undo,
    /// Takes back a restore or an undo.
    Redo,
}

impl Action {
    /// The command's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Restore => "restore",
            Self::Undo => "undo",
            Self::Redo => "redo",
        }
    }
}

/// Why a checkpoint was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckpointKind {
    /// To begin a turn.
    Begin,
    /// To end a turn.
    End,
    /// Before a restore, undo or redo.
    Safety,
    /// After one.
    Restored,
}

impl CheckpointKind {
    /// A stable name for scripts to match on.
    pub fn name(self) -> &'static str {
        match self {
            Self::Begin => "begin",
            Self::End => "end",
            Self::Safety => "safety",
            Self::Restored => "restored",
        }
    }
}

impl Checkpoint {
    /// Why it was taken.
    pub fn kind(&self) -> CheckpointKind {
        match self.role {
            Role::Begin { .. } => CheckpointKind::Begin,
            Role::End { .. } => CheckpointKind::End,
            Role::Safety { .. } => CheckpointKind::Safety,
            Role::Restored { .. } => CheckpointKind::Restored,
        }
    }

    /// The captured tree's id, which is equal exactly when the captured content is.
    pub fn tree(&self) -> Id {
        self.state.trees.files
    }

    /// Where the root's HEAD was. `None` in a plain directory.
    pub fn head(&self) -> Option<&Head> {
        self.state.repo(&RelPath::root()).map(|repo| &repo.head)
    }

    /// Whether it begins a turn that has been taken back.
    pub fn is_undone(&self) -> bool {
        matches!(self.role, Role::Begin { is_undone: true, .. })
    }

    pub(crate) fn with_partner(&self) -> impl Iterator<Item = Seq> + use<> {
        std::iter::once(self.seq).chain(self.partner())
    }

    /// The other end of its turn or restore.
    pub(crate) fn partner(&self) -> Option<Seq> {
        match self.role {
            Role::Begin { end: other, .. }
            | Role::End { begin: other }
            | Role::Safety { restored: other } => other,
            Role::Restored { safety, .. } => Some(safety),
        }
    }
}

/// Keyed by the session's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub open_turn: Option<Seq>,
    /// The agent or command that works in it, if that was told to us.
    pub holder: Option<Process>,
}

impl Session {
    /// The process that holds it, if that is still running.
    pub fn live_holder(&self) -> Option<Process> {
        self.holder.filter(|holder| holder.is_running())
    }
}

impl Record for Session {
    const TAG: Tag = Tag::Session;
}

/// Keyed by a checkpoint's id in hex, so that a prefix finds it.
#[derive(Serialize, Deserialize)]
pub struct CheckpointId(pub Seq);

impl Record for CheckpointId {
    const TAG: Tag = Tag::CheckpointId;
}
