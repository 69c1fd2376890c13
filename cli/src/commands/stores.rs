//! `stores`, `forget`, `pin` and `unpin`.

use std::io::{self, Write};

use indicatif::HumanBytes;
use serde_json::{Value, json};
use turnback_store::{Checkpoint, Error, Home, Pinned, Printable, RelPath, RootInfo, SessionInfo, StoreInfo};

use crate::context::Context;
use crate::failure::Result;
use crate::output::{Output, YELLOW, local_time, plural};
use crate::{args, json};

pub fn pin(id: &str, context: &mut Context) -> Result<()> {
    report_pin("Pinned", &context.workspace()?.pin(id)?, context)
}

pub fn unpin(id: &str, context: &mut Context) -> Result<()> {
    report_pin("Unpinned", &context.workspace()?.unpin(id)?, context)
}

fn report_pin(verb: &str, checkpoint: &Checkpoint, context: &mut Context) -> Result<()> {
    let out = &mut context.out;
    if context.json {
        return Ok(out.json(&json::checkpoint(checkpoint))?);
    }
    Ok(writeln!(out, "{verb} {}", out.describe(checkpoint))?)
}

pub fn forget(args::Forget { ids, store, force }: args::Forget, context: &mut Context) -> Result<()> {
    let pinned = if force { Pinned::Delete } else { Pinned::Refuse };
    // An agent's shell inherits TURNBACK_SESSION, which must never choose what is deleted.
    let is_typed = std::env::args_os().any(|word| word.to_string_lossy().starts_with("--session"));
    let session = context.session.clone().filter(|_| is_typed);
    let count = match (&store, &session) {
        (Some(store), Some(session)) => Home::from_env()?.forget_session(store, session, pinned)?,
        (Some(store), None) if !is_typed => Home::from_env()?.forget_store(store, pinned)?,
        (None, _) if !ids.is_empty() => context.workspace()?.forget(&ids, pinned)?,
        (None, Some(session)) => context.workspace()?.forget_session(session, pinned)?,
        _ => Err(Error::Usage("name what to forget: checkpoints, `--session NAME` or `--store ID`".into()))?,
    };
    let (out, checkpoints) = (&mut context.out, plural(count, "checkpoint"));
    Ok(match (store, session) {
        _ if context.json => out.json(&json!({ "forgotten": count })),
        (Some(_), None) => writeln!(out, "Deleted the store, with {checkpoints}."),
        _ => writeln!(out, "Forgot {checkpoints}. `turnback gc` frees the space now."),
    }?)
}

pub fn stores(is_only_here: bool, context: &mut Context) -> Result<()> {
    let stores = if is_only_here {
        Vec::from_iter(context.workspace()?.store()?)
    } else {
        Home::from_env()?.stores()?
    };
    let out = &mut context.out;
    Ok(match &stores[..] {
        _ if context.json => out.json(&stores.iter().map(store_json).collect()),
        [] => writeln!(out, "There is no store yet. The first snapshot makes one."),
        _ => stores.iter().try_for_each(|store| print_store(out, store)),
    }?)
}

/// The words that apply, each after two spaces.
fn flags<const N: usize>(flags: [(bool, &str); N]) -> String {
    flags.iter().filter(|(applies, _)| *applies).flat_map(|(_, word)| ["  ", word]).collect()
}

fn print_store(out: &mut Output, store: &StoreInfo) -> io::Result<()> {
    let last_used = store.last_used().map(|time| format!("  last used {}", local_time(time)));
    let state = flags([
        (store.is_in_use(), "in use"),
        (store.is_orphaned() && !store.is_set_aside, "orphaned"),
        (store.is_set_aside, "set aside"),
    ]);
    let (id, size) = (out.paint(YELLOW, &store.id), HumanBytes(store.size));
    writeln!(out, "{id}  {size}{}{state}", last_used.unwrap_or_default())?;
    for line in store.problem.iter().flat_map(|problem| problem.lines()) {
        writeln!(out, "  {}", Printable(line.as_bytes()))?;
    }
    for root in &store.roots {
        writeln!(out, "  {}{}", Printable::path(&root.path), flags([(root.is_missing, "missing")]))?;
        for SessionInfo { name, checkpoints, pinned, last_used, is_in_use } in &root.sessions {
            let state = flags([(*pinned > 0, &format!("{pinned} pinned")), (*is_in_use, "in use")]);
            let (name, count) = (Printable(name.as_bytes()), plural(*checkpoints, "checkpoint"));
            writeln!(out, "    {}  {name}  {count}{state}", local_time(*last_used))?;
        }
    }
    Ok(())
}

fn store_json(store: &StoreInfo) -> Value {
    json!({
        "id": store.id,
        "size": store.size,
        "last_used": store.last_used().map(json::time),
        "in_use": store.is_in_use(),
        "orphaned": store.is_orphaned(),
        "set_aside": store.is_set_aside,
        "problem": store.problem,
        "roots": Vec::from_iter(store.roots.iter().map(root_json)),
    })
}

fn root_json(root: &RootInfo) -> Value {
    let sessions = root.sessions.iter().map(|session| {
        json!({
            "name": session.name,
            "checkpoints": session.checkpoints,
            "pinned": session.pinned,
            "last_used": json::time(session.last_used),
            "in_use": session.is_in_use,
        })
    });
    let path = json::path(&RelPath::new(root.path.as_os_str().as_encoded_bytes()));
    json::merged(path, json!({ "missing": root.is_missing, "sessions": Vec::from_iter(sessions) }))
}
