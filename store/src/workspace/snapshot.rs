//! Taking a checkpoint.

use super::{Opened, Refuse, Scan, Workspace};
use crate::db::Access;
use crate::error::{Error, Result};
use crate::git;
use crate::history::{self, Checkpoint, DEFAULT_SESSION, Draft, Role};
use crate::scan::Method;
use crate::state::Skipped;
use crate::sys::Process;

/// A prompt can be a whole pasted log. Past this many bytes, it is cut.
const MAX_MESSAGE: usize = 64 << 10;
const MAX_SESSION: usize = 1024;

/// What to record with a checkpoint.
#[derive(Clone, Debug, Default)]
pub struct SnapshotOptions {
    /// The session, or `None` for the one named `default`.
    pub session: Option<String>,
    /// Usually the prompt. Only its first 64 KiB are kept.
    pub message: String,
    /// Ends the session's turn, instead of beginning one.
    pub ends_turn: bool,
    /// The process that works in this session. While it lives, its open turn counts as running.
    pub holder: Option<Process>,
    /// For a caller that may be told of one event twice: if the root's newest checkpoint is just
    /// what this one would be, it is returned instead.
    pub may_repeat: bool,
}

/// A durable checkpoint, and how it was taken.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The checkpoint.
    pub checkpoint: Checkpoint,
    /// How the changes were found.
    pub method: Method,
    /// What it leaves out, other than ignored paths.
    pub skipped: Vec<Skipped>,
}

pub(super) fn check_session(name: &str) -> Result<&str> {
    let is_fit = (1..=MAX_SESSION).contains(&name.len());
    if is_fit {
        Ok(name)
    } else {
        Err(Error::Usage(format!("a session's name must have 1 to {MAX_SESSION} bytes")))
    }
}

impl Workspace {
    /// Records a checkpoint that begins or ends a turn. It is durable when this returns.
    pub fn snapshot(&self, options: &SnapshotOptions) -> Result<Snapshot> {
        let session = check_session(options.session.as_deref().unwrap_or(DEFAULT_SESSION))?;
        let message = &options.message[..options.message.floor_char_boundary(MAX_MESSAGE)];
        let role = if options.ends_turn {
            Role::End { begin: None }
        } else {
            Role::Begin { end: None, is_undone: false }
        };
        if self.home.registration(&self.root)?.is_none() {
            self.home.register(&self.root, &git::shared_dir(&self.root))?;
        }
        let take = |store: &Opened| {
            let scanned = store.scan(Scan::Quick)?;
            let skipped = scanned.state.skipped(store.db)?;
            let draft = Draft { session, message, state: scanned.state, role, holder: options.holder };
            let twin = if options.may_repeat { store.history().twin_of(&draft)? } else { None };
            let append = || store.db.commit(|writer| history::append(writer, store.root, draft));
            let checkpoint = twin.map_or_else(append, Ok)?;
            Ok((
                Snapshot { checkpoint, method: scanned.method, skipped },
                scanned.record,
                store.is_collection_due(),
            ))
        };
        let (snapshot, record, is_collection_due) = self
            .with_store(Access::Write, |store| store.within_margin(Refuse::Any, || take(store)))
            .inspect_err(|error| self.make_room_after(error))?;
        self.start_background_work(&snapshot.method, &record, is_collection_due);
        Ok(snapshot)
    }
}
