//! `restore`, `undo` and `redo`.

use std::io::{self, Write};

use serde_json::{Value, json};
use turnback_store::{RestoreOptions, Restored, UndoTarget, Workspace};

use crate::args::{Redo, Restore, Reversal, Undo};
use crate::context::Context;
use crate::failure::Result;
use crate::output::{DIM, Output};
use crate::{json, process};

/// How to say that something was done, and that it would be.
type Verbs = (&'static str, &'static str);

pub const RESTORE: Verbs = ("Restored", "Would restore");
pub const UNDO: Verbs = ("Undid turn", "Would undo turn");
pub const REDO: Verbs = ("Took back", "Would take back");

pub fn restore(Restore { id, paths, caution }: Restore, context: &mut Context) -> Result<()> {
    let reversal = Reversal { caution, overwrite: false, paths };
    act(reversal, RESTORE, context, |workspace, options| workspace.restore(&id, options))
}

pub fn undo(Undo { id, to, reversal }: Undo, context: &mut Context) -> Result<()> {
    let target = to
        .as_deref()
        .map(UndoTarget::BackTo)
        .or(id.as_deref().map(UndoTarget::Turn))
        .unwrap_or(UndoTarget::Latest);
    act(reversal, UNDO, context, |workspace, options| workspace.undo(target, options))
}

pub fn redo(Redo { id, reversal }: Redo, context: &mut Context) -> Result<()> {
    act(reversal, REDO, context, |workspace, options| workspace.redo(id.as_deref(), options))
}

fn act(
    Reversal { caution, overwrite, paths }: Reversal,
    verbs: Verbs,
    context: &mut Context,
    work: impl FnOnce(&Workspace, &RestoreOptions) -> turnback_store::Result<Restored>,
) -> Result<()> {
    let workspace = context.workspace()?;
    let options = RestoreOptions {
        session: context.session.clone(),
        paths: context.paths(&workspace, &paths)?,
        dry_run: caution.dry_run,
        allow_head_mismatch: caution.allow_head_mismatch,
        overwrite,
    };
    process::stop_gently(&workspace)?;
    let done = context.with_progress(&workspace, || work(&workspace, &options))?;
    Ok(report(context, &done, if options.dry_run { verbs.1 } else { verbs.0 })?)
}

pub fn report(context: &mut Context, done: &Restored, verb: &str) -> io::Result<()> {
    if context.json { context.out.json(&to_json(done)) } else { print(&mut context.out, done, verb) }
}

pub fn to_json(done: &Restored) -> Value {
    let mut object = json!({
        "safety": json::id(done.safety),
        "restored": json::id(done.restored),
        "tree": done.tree.to_string(),
        "changes": json::changes(&done.changes),
        "skipped": json::skipped(&done.not_covered),
        "subjects": done.subjects.iter().map(json::checkpoint).collect::<Value>(),
        "passed_over": done.passed_over.iter().map(json::checkpoint).collect::<Value>(),
    });
    json::add_paths(&mut object, "staged", &done.restaged);
    json::add_paths(&mut object, "merged", &done.merged);
    object
}

pub fn print(out: &mut Output<impl Write>, done: &Restored, verb: &str) -> io::Result<()> {
    if !done.passed_over.is_empty() {
        writeln!(out, "Passed over newer turns that changed nothing covered:")?;
        out.list(done.passed_over.iter().map(|turn| out.describe(turn)).collect())?;
    }
    done.subjects.iter().try_for_each(|subject| writeln!(out, "{verb} {}", out.describe(subject)))?;
    out.changes(&done.changes)?;
    if done.changes.is_empty() {
        writeln!(out, "  no file differs")?;
    }
    for (title, paths) in
        [("Later edits kept by a merge:", &done.merged), ("Staged state follows:", &done.restaged)]
    {
        if !paths.is_empty() {
            writeln!(out, "{title}")?;
            out.list(paths.iter().collect())?;
        }
    }
    out.not_covered(&done.not_covered)?;
    let Some(safety) = done.safety else { return Ok(()) };
    writeln!(
        out,
        "{}",
        out.paint(
            DIM,
            format_args!(
                "Checkpoint {0} holds what was here. To take this back: turnback redo {0}",
                safety.short()
            )
        )
    )
}
