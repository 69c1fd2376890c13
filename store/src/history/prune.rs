//! Pinning checkpoints, and taking them out of a history.

use std::collections::BTreeSet;

use super::{Checkpoint, CheckpointId, History, NEWEST, Role, Seq, Session};
use crate::db::{Access, Layout, RootId, Shelf, Tag, Writer, until};
use crate::error::{Error, Result};
use crate::state::State;

/// A root's checkpoints without their messages and git states, oldest first. It is read in steps, so
/// any of them may have changed since.
pub fn outline(layout: &Layout, root: RootId) -> Result<Vec<Checkpoint>> {
    let mut outline: Vec<Checkpoint> = Vec::new();
    layout.steps(Access::Read, |db, deadline| {
        let history = History::new(db, root);
        until(deadline, history.range(outline.last().map_or(0, |last| last.seq + 1)..)?, |checkpoint| {
            let checkpoint = checkpoint?;
            let state = State { trees: checkpoint.state.trees, ..State::default() };
            let checkpoint = Checkpoint { message: String::new(), state, ..checkpoint };
            if outline.last().is_some_and(|last| last.seq >= checkpoint.seq) {
                return Err(Error::damaged("its checkpoints are out of order"));
            }
            outline.push(checkpoint);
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

/// Deletes checkpoints in steps, oldest first, and then the sessions that this leaves empty. Passes
/// over a turn that has been pinned since the outline was read. Returns those that went.
pub fn discard(
    layout: &Layout,
    root: RootId,
    outline: &[Checkpoint],
    doomed: Vec<Seq>,
) -> Result<BTreeSet<Seq>> {
    let (mut doomed, mut spared, mut gone) = (doomed.into_iter(), BTreeSet::new(), BTreeSet::new());
    layout.steps(Access::Write, |db, deadline| {
        db.commit(|writer| {
            until(deadline, &mut doomed, |seq| {
                let get = |seq: Seq| writer.get::<Checkpoint>(root, seq.to_be_bytes());
                let Some(checkpoint) = get(seq)? else { return Ok(()) };
                let partner = checkpoint.partner().map(get).transpose()?.flatten();
                if checkpoint.is_pinned || partner.is_some_and(|it| it.is_pinned && it.partner() == Some(seq))
                {
                    spared.extend(checkpoint.with_partner());
                }
                if spared.contains(&seq) {
                    return Ok(());
                }
                gone.insert(seq);
                remove(writer, root, &checkpoint)
            })
        })
    })?;
    let sessions = |has_gone| {
        outline.iter().filter(|it| gone.contains(&it.seq) == has_gone).map(|it| &*it.session).collect()
    };
    let mut emptied: BTreeSet<&str> = &sessions(true) - &(sessions(false) as BTreeSet<_>);
    layout.step(Access::Write, |db, _| {
        for newer in History::new(db, root).range(outline.last().map_or(0, |last| last.seq + 1)..)? {
            emptied.remove(&*newer?.session);
        }
        db.commit(|writer| {
            emptied.iter().try_for_each(|name| match writer.get::<Session>(root, name)? {
                Some(session) if session.live_holder().is_none() => {
                    writer.remove(Shelf(root, Tag::Session), name)
                }
                _ => Ok(()),
            })
        })
    })?;
    Ok(gone)
}

/// Makes a root's other records agree with the checkpoints that a repair has found. Returns how
/// many checkpoints are known to have been lost.
pub fn reindex(writer: &mut Writer, root: RootId) -> Result<u64> {
    let ids = writer.all::<CheckpointId>(root)?;
    let mut newest = ids.iter().map(|(_, id)| id.0).max().unwrap_or(0);
    let mut lost: BTreeSet<_> = ids.iter().filter(|(key, _)| key != NEWEST).map(|(_, id)| id.0).collect();
    writer.remove_range::<&[u8]>(Shelf(root, Tag::CheckpointId), ..)?;
    for (_, checkpoint) in writer.all::<Checkpoint>(root)? {
        lost.remove(&checkpoint.seq);
        newest = checkpoint.with_partner().fold(newest, Seq::max);
        writer.put(root, checkpoint.id.to_string(), &CheckpointId(checkpoint.seq))?;
        if matches!(checkpoint.role, Role::Begin { end: None, .. }) {
            let session: Session = writer.get(root, &checkpoint.session)?.unwrap_or_default();
            writer.put(root, &checkpoint.session, &Session { open_turn: Some(checkpoint.seq), ..session })?;
        }
    }
    writer.put(root, NEWEST, &CheckpointId(newest))?;
    Ok(lost.len() as u64)
}
