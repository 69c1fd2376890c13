//! Pinning checkpoints, and taking them out of a history.

use super::{Checkpoint, History, Session};
use crate::db::{Access, Layout, RootId, Shelf, Tag, Writer, until};
use crate::error::Result;
use crate::state::State;

/// A root's checkpoints without their messages and states, oldest first. It is read in steps, so
/// any of them may have changed since.
pub fn outline(layout: &Layout, root: RootId) -> Result<Vec<Checkpoint>> {
    let mut outline: Vec<Checkpoint> = Vec::new();
    layout.steps(Access::Read, |db, deadline| {
        let history = History::new(db, root);
        until(deadline, history.range(outline.last().map_or(0, |last| last.seq + 1)..)?, |checkpoint| {
            outline.push(Checkpoint { message: String::new(), state: State::default(), ..checkpoint? });
            Ok(())
        })
    })?;
    Ok(outline)
}

pub fn set_pinned(
    writer: &mut Writer,
    root: RootId,
    checkpoint: Checkpoint,
    is_pinned: bool,
) -> Result<Checkpoint> {
    let checkpoint = Checkpoint { is_pinned, ..checkpoint };
    writer.put(root, checkpoint.seq.to_be_bytes(), &checkpoint).map(|()| checkpoint)
}

/// Its partner, if that stays, spans nothing from now on.
pub fn remove(writer: &mut Writer, root: RootId, checkpoint: &Checkpoint) -> Result<()> {
    writer.remove(Shelf(root, Tag::Checkpoint), checkpoint.seq.to_be_bytes())?;
    writer.remove(Shelf(root, Tag::LineCount), checkpoint.seq.to_be_bytes())?;
    writer.remove(Shelf(root, Tag::CheckpointId), checkpoint.id.to_string())?;
    match writer.get::<Session>(root, &checkpoint.session)? {
        Some(session) if session.open_turn == Some(checkpoint.seq) => {
            writer.put(root, &checkpoint.session, &Session { open_turn: None, ..session })
        }
        _ => Ok(()),
    }
}
