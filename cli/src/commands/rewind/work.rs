//! All that the picker asks of the store. Each job opens it, and has closed it when it returns.

use turnback_store::{
    Comparison, Detail, FilePatch, Id, LogEntry, RelPath, RestoreOptions, Restored, Result, UndoTarget,
    Workspace,
};

use crate::commands::restore::{REDO, RESTORE, UNDO};

/// Which changes the preview shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subject {
    /// The checkpoint that begins a turn.
    pub turn: Id,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// What the turn did, which an undo takes back.
    Turn,
    /// All that has changed since it began, which a restore takes back.
    Since,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Restore,
    Undo,
    Redo,
}

/// A restore, undo or redo, with the flags that the command line would give it.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub action: Action,
    pub id: Id,
    pub paths: Vec<RelPath>,
    pub is_dry_run: bool,
    pub allow_head_mismatch: bool,
    pub overwrite: bool,
}

impl Request {
    pub fn verb(&self) -> &'static str {
        let (done, planned) = match self.action {
            Action::Restore => RESTORE,
            Action::Undo => UNDO,
            Action::Redo => REDO,
        };
        if self.is_dry_run { planned } else { done }
    }

    fn run(&self, workspace: &Workspace, session: Option<&str>) -> Result<Restored> {
        let options = RestoreOptions {
            session: session.map(Into::into),
            paths: self.paths.clone(),
            dry_run: self.is_dry_run,
            allow_head_mismatch: self.allow_head_mismatch,
            overwrite: self.overwrite,
        };
        let id = self.id.to_string();
        match self.action {
            Action::Restore => workspace.restore(&id, &options),
            Action::Undo => workspace.undo(UndoTarget::Turn(&id), &options),
            Action::Redo => workspace.redo(Some(&id), &options),
        }
    }
}

#[derive(Clone)]
pub enum Job {
    History,
    Count(Vec<LogEntry>),
    /// Names only, since a turn may have changed a great many files.
    Files(Subject),
    Patches(Subject, Vec<RelPath>),
    Act(Request),
}

pub enum Outcome {
    History(Result<Vec<LogEntry>>),
    Counted(Vec<LogEntry>),
    Files(Subject, Result<Vec<FilePatch>>),
    Patches(Subject, Vec<RelPath>, Result<Vec<FilePatch>>),
    Acted(Request, Result<Restored>),
}

impl Job {
    pub fn run(self, workspace: &Workspace, session: Option<&str>) -> Outcome {
        let diff = |Subject { turn, extent }, paths: &[RelPath], detail| {
            let id = turn.to_string();
            let comparison = match extent {
                Extent::Turn => Comparison::Turn(Some(&id)),
                Extent::Since => Comparison::Since(Some(&id)),
            };
            workspace.diff(comparison, session, paths, detail)
        };
        match self {
            Self::History => Outcome::History(workspace.log(session, usize::MAX)),
            Self::Count(mut entries) => {
                // A turn that cannot be counted goes without, and its preview says why.
                drop((workspace.count_lines(&mut entries), workspace.count_open_turns(&mut entries)));
                Outcome::Counted(entries)
            }
            Self::Files(subject) => Outcome::Files(subject, diff(subject, &[], Detail::Paths)),
            Self::Patches(subject, paths) => {
                let patches = diff(subject, &paths, Detail::Patch);
                Outcome::Patches(subject, paths, patches)
            }
            Self::Act(request) => {
                let result = request.run(workspace, session);
                Outcome::Acted(request, result)
            }
        }
    }
}
