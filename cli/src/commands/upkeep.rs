//! `gc` and `verify`.

use std::io::{self, Write};
use std::process::ExitCode;

use indicatif::HumanBytes;
use serde_json::{Value, json};
use turnback_store::{Collected, Error, Printable, Repaired, Verified};

use crate::context::Context;
use crate::failure::Result;
use crate::output::{Output, plural};
use crate::{args, json};

pub fn gc(args::Gc { keep_last, keep_days, dry_run }: args::Gc, context: &mut Context) -> Result<()> {
    let mut workspace = context.workspace()?;
    let settings = workspace.settings_mut();
    settings.keep_last = keep_last.unwrap_or(settings.keep_last);
    settings.keep_days = keep_days.unwrap_or(settings.keep_days);
    let Collected { removed, kept, size_before, size_after, expired } = context
        .with_progress(&workspace, || if dry_run { workspace.gc_dry_run() } else { workspace.gc() })?;
    let (out, freed) = (&mut context.out, size_before.saturating_sub(size_after));
    if context.json {
        return Ok(out.json(&json!({
            "removed": removed, "kept": kept, "freed": freed, "size": size_after,
            "expired_stores": expired, "dry_run": dry_run,
        }))?);
    }
    let [delete, keep, free, takes] = match dry_run {
        true => ["Would delete", "keep", "Would free about", "would take"],
        false => ["Deleted", "kept", "Freed", "takes"],
    };
    writeln!(out, "{delete} {} and {keep} {kept}.", plural(removed, "checkpoint"))?;
    writeln!(out, "{free} {}; the store {takes} {}.", HumanBytes(freed), HumanBytes(size_after))?;
    Ok(expired.iter().try_for_each(|id| writeln!(out, "{delete} store {id}, whose project is long gone."))?)
}

/// Damage is a failure like any other, but comes with a report.
pub fn verify(context: &mut Context) -> Result<ExitCode> {
    let workspace = context.workspace()?;
    let verified = context.with_progress(&workspace, || workspace.verify())?;
    let damage = (!verified.faults.is_empty()).then(|| Error::Damaged(verified.faults.join("; ")));
    let out = &mut context.out;
    if context.json {
        let mut report = to_json(&verified);
        if let Some(damage) = &damage {
            report["error"] = json!({ "kind": damage.kind(), "message": damage.to_string() });
            json::add_paths(&mut report["error"], "paths", &verified.paths);
        }
        out.json(&report)?;
        return Ok(ExitCode::from(u8::from(damage.is_some())));
    }
    print_incomplete(out, &verified)?;
    if let Some(damage) = damage {
        out.flush()?;
        return Err(damage.into());
    }
    print_summary(out, &verified)?;
    Ok(ExitCode::SUCCESS)
}

pub fn repair(context: &mut Context) -> Result<()> {
    let workspace = context.workspace()?;
    let Repaired { faults, verified, lost_checkpoints, is_new_store, set_aside } =
        context.with_progress(&workspace, || workspace.repair())?;
    let out = &mut context.out;
    if context.json {
        let repair = json!({
            "repaired": faults, "lost_checkpoints": lost_checkpoints, "new_store": is_new_store,
            "set_aside": set_aside.map(|dir| dir.to_string_lossy().into_owned()),
        });
        return Ok(out.json(&json::merged(to_json(&verified), repair))?);
    }
    if is_new_store {
        writeln!(out, "Nothing can be read from the store. The next snapshot begins a new history.")?;
    } else {
        faults.iter().try_for_each(|fault| writeln!(out, "Repaired: {}", Printable(fault.as_bytes())))?;
        if lost_checkpoints > 0 {
            writeln!(out, "Lost {}.", plural(lost_checkpoints, "checkpoint"))?;
        }
        print_incomplete(out, &verified)?;
        print_summary(out, &verified)?;
    }
    if let Some(dir) = set_aside {
        let id = dir.file_name().unwrap_or_default().display();
        writeln!(out, "The damaged files are set aside in {}.", Printable::path(&dir))?;
        writeln!(out, "`turnback forget --store {id}` deletes them.")?;
    }
    Ok(())
}

fn print_summary(out: &mut Output, verified: &Verified) -> io::Result<()> {
    let (checkpoints, objects) =
        (plural(verified.checkpoints, "checkpoint"), plural(verified.objects, "object"));
    let verdict = if verified.incomplete.is_empty() { "all are" } else { "the rest is" };
    writeln!(out, "Checked {checkpoints} and {objects}: {verdict} sound.")
}

fn print_incomplete(out: &mut Output, verified: &Verified) -> io::Result<()> {
    if !verified.incomplete.is_empty() {
        writeln!(out, "Checkpoints that cannot be restored in full:")?;
        out.list(verified.incomplete.iter().map(|checkpoint| out.describe(checkpoint)).collect())?;
    }
    if !verified.paths.is_empty() {
        writeln!(out, "Paths that they lack:")?;
    }
    out.list(verified.paths.iter().collect())
}

fn to_json(verified: &Verified) -> Value {
    let mut report = json!({
        "checkpoints": verified.checkpoints,
        "objects": verified.objects,
        "faults": verified.faults,
        "incomplete": Vec::from_iter(verified.incomplete.iter().map(json::checkpoint)),
    });
    json::add_paths(&mut report, "paths", &verified.paths);
    report
}
