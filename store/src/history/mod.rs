//! A root's checkpoints in order, and the turns and restores that they mark out.

mod checkpoint;
mod overlap;
mod prune;
mod select;

use std::mem::discriminant;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

pub use checkpoint::{Action, Checkpoint, CheckpointId, CheckpointKind, Role, Seq, Session};
pub use prune::{discard, outline, reindex, remove, set_pinned};

use crate::db::{Db, RootId, Shelf, Tag, View, Writer};
use crate::error::{Error, Result};
use crate::object::{Id, codec};
use crate::state::State;
use crate::sys::{self, Process};

/// The session of whoever names none.
pub const DEFAULT_SESSION: &str = "default";

/// From one checkpoint to a later one: a turn, or a restore.
#[derive(Clone, Debug)]
pub struct Span {
    /// Where it begins.
    pub begin: Checkpoint,
    /// `None` while a turn is open.
    pub end: Option<Checkpoint>,
}

impl Span {
    /// The state at its end, which is `now` while it is open.
    pub(crate) fn end_state<'a>(&'a self, now: &'a State) -> &'a State {
        self.end.as_ref().map_or(now, |end| &end.state)
    }

    /// Whether its end was marked, rather than inferred from the session's next checkpoint.
    pub fn is_finished(&self) -> bool {
        self.end
            .as_ref()
            .is_some_and(|end| end.partner() == Some(self.begin.seq) && end.kind() != CheckpointKind::Begin)
    }
}

/// One root's history as of one commit.
pub struct History<'a> {
    db: &'a Db,
    root: RootId,
    view: Arc<View>,
}

impl<'a> History<'a> {
    pub fn new(db: &'a Db, root: RootId) -> Self {
        Self { db, root, view: db.view() }
    }

    pub fn get(&self, seq: Seq) -> Result<Option<Checkpoint>> {
        self.view.records.get(self.root, seq.to_be_bytes())
    }

    /// Oldest first.
    pub fn range<B: RangeBounds<Seq>>(
        &self,
        range: B,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Checkpoint>> + use<'_, B>> {
        let key = |bound: Bound<&Seq>| bound.map(|seq| seq.to_be_bytes());
        let rows = self.view.records.range(self.root, (key(range.start_bound()), key(range.end_bound())))?;
        Ok(rows.map(|row| row.map(|(_, checkpoint)| checkpoint)))
    }

    /// The checkpoints of one session or of all, newest first.
    pub fn newest_first(&self, session: Option<&str>) -> Result<impl Iterator<Item = Result<Checkpoint>>> {
        let is_other = move |checkpoint: &Checkpoint| session.is_some_and(|name| name != checkpoint.session);
        Ok(self.range(..)?.rev().filter(move |found| !found.as_ref().is_ok_and(is_other)))
    }

    /// The turns of one session or of all, newest first.
    pub fn turns(&self, session: Option<&str>) -> Result<impl Iterator<Item = Result<Span>>> {
        let begins = self
            .newest_first(session)?
            .filter(|found| !found.as_ref().is_ok_and(|it| it.kind() != CheckpointKind::Begin));
        Ok(begins.map(|begin| self.span(begin?)))
    }

    /// The newest checkpoint, if `draft` would only say the same again.
    pub fn twin_of(&self, draft: &Draft) -> Result<Option<Checkpoint>> {
        Ok(self.range(..)?.next_back().transpose()?.filter(|newest| {
            discriminant(&newest.role) == discriminant(&draft.role)
                && (&*newest.session, &*newest.message) == (draft.session, draft.message)
                && newest.state == draft.state
        }))
    }

    pub fn find(&self, prefix: &str) -> Result<Checkpoint> {
        let (wanted, missing) =
            (prefix.trim().to_ascii_lowercase(), || Error::MissingCheckpoint(prefix.to_owned()));
        let matches = self.view.records.range(self.root, wanted.clone()..format!("{wanted}~"))?.take(2);
        match matches.collect::<Result<Vec<(_, CheckpointId)>>>()?[..] {
            _ if wanted.is_empty() => Err(missing()),
            [] => Err(missing()),
            [(_, CheckpointId(seq))] => self.get(seq)?.ok_or_else(missing),
            _ => Err(Error::AmbiguousId(prefix.to_owned())),
        }
    }

    /// The turn or restore that a checkpoint is an end of. One without a partner spans nothing.
    pub fn span(&self, checkpoint: Checkpoint) -> Result<Span> {
        let partner = checkpoint.partner().map(|seq| self.get(seq)).transpose()?.flatten();
        Ok(match (partner, &checkpoint.role) {
            (Some(partner), _) if partner.seq < checkpoint.seq => {
                Span { begin: partner, end: Some(checkpoint) }
            }
            (Some(partner), _) => Span { begin: checkpoint, end: Some(partner) },
            (None, Role::Begin { end: None, .. }) => Span { begin: checkpoint, end: None },
            (None, _) => Span { end: Some(checkpoint.clone()), begin: checkpoint },
        })
    }
}

/// A checkpoint that is about to be taken.
pub struct Draft<'a> {
    pub session: &'a str,
    pub message: &'a str,
    pub state: State,
    pub role: Role,
    pub holder: Option<Process>,
}

/// Adds a checkpoint, which ends its session's open turn.
pub fn append(writer: &mut Writer, root: RootId, draft: Draft) -> Result<Checkpoint> {
    let Draft { session: name, message, state, mut role, holder } = draft;
    // Numbers are never used twice, even after the newest checkpoint has been forgotten.
    let seq = writer.get::<CheckpointId>(root, NEWEST)?.map_or(1, |newest| newest.0 + 1);
    let mut session: Session = writer.get(root, name)?.unwrap_or_default();
    let closed = session.open_turn.take();
    change_role(writer, root, closed, |role| {
        if let Role::Begin { end, .. } = role {
            *end = Some(seq);
        }
    })?;
    match &mut role {
        Role::Begin { .. } => session.open_turn = Some(seq),
        Role::End { begin } => *begin = closed,
        Role::Safety { .. } => {}
        Role::Restored { safety, flipped, .. } => {
            change_role(writer, root, [*safety], |role| *role = Role::Safety { restored: Some(seq) })?;
            flip(writer, root, flipped)?;
        }
    }
    if holder.is_some() || session.open_turn.is_some() {
        session.holder = holder;
    }
    let time = sys::now_ms();
    let id = Id::hash(&codec::encode(&(root, seq, time, name, message, &state)));
    let checkpoint = Checkpoint {
        id,
        seq,
        time,
        session: name.into(),
        message: message.into(),
        state,
        role,
        is_pinned: false,
    };
    writer.put(root, seq.to_be_bytes(), &checkpoint)?;
    writer.put(root, id.to_string(), &CheckpointId(seq))?;
    writer.put(root, NEWEST, &CheckpointId(seq))?;
    writer.put(root, name, &session)?;
    Ok(checkpoint)
}

/// Removes the checkpoint that ends a restore, and takes back the marks that came with it.
pub fn retract(writer: &mut Writer, root: RootId, restored: &Checkpoint) -> Result<()> {
    let Role::Restored { safety, flipped, .. } = &restored.role else { return Ok(()) };
    change_role(writer, root, [*safety], |role| *role = Role::Safety { restored: None })?;
    flip(writer, root, flipped)?;
    writer.remove(Shelf(root, Tag::Checkpoint), restored.seq.to_be_bytes())?;
    writer.remove(Shelf(root, Tag::CheckpointId), restored.id.to_string())
}

/// Says of a restore whether a redo has taken it back.
pub fn mark_taken_back(writer: &mut Writer, root: RootId, restored: Option<Seq>, mark: bool) -> Result<()> {
    change_role(writer, root, restored, |role| {
        if let Role::Restored { is_taken_back, .. } = role {
            *is_taken_back = mark;
        }
    })
}

fn flip(writer: &mut Writer, root: RootId, turns: &[Seq]) -> Result<()> {
    change_role(writer, root, turns.iter().copied(), |role| {
        if let Role::Begin { is_undone, .. } = role {
            *is_undone = !*is_undone;
        }
    })
}

/// Sorts after every id and every prefix of one, next to the checkpoints themselves.
const NEWEST: &[u8] = b"\xff";

/// Passes over checkpoints that have been collected.
pub fn change_role(
    writer: &mut Writer,
    root: RootId,
    which: impl IntoIterator<Item = Seq>,
    change: impl Fn(&mut Role),
) -> Result<()> {
    for seq in which {
        if let Some(mut checkpoint) = writer.get::<Checkpoint>(root, seq.to_be_bytes())? {
            change(&mut checkpoint.role);
            writer.put(root, seq.to_be_bytes(), &checkpoint)?;
        }
    }
    Ok(())
}
