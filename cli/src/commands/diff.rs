//! `status` and `diff`.

use std::io::{self, Write};

use anstyle::Style;
use serde_json::{Value, json};
use turnback_store::{Comparison, Detail, FilePatch, LineCount};
use unicode_width::UnicodeWidthStr;

use crate::context::Context;
use crate::failure::Result;
use crate::output::{BOLD, CYAN, GREEN, Output, RED, name, padding, patch_lines, plural};
use crate::{args, json};

pub fn status(context: &mut Context) -> Result<()> {
    let workspace = context.workspace()?;
    let status = context.with_progress(&workspace, || workspace.status(context.session.as_deref()))?;
    let out = &mut context.out;
    if context.json {
        let (changes, skipped) = (json::changes(&status.changes), json::skipped(&status.skipped));
        let (root, since) = (workspace.root().to_string_lossy(), json::checkpoint(&status.since));
        return Ok(
            out.json(&json!({ "root": root, "since": since, "changes": changes, "skipped": skipped }))?
        );
    }
    let amount =
        if status.changes.is_empty() { "No changes".into() } else { plural(status.changes.len(), "change") };
    writeln!(out, "{amount} since {}", out.describe(&status.since))?;
    out.changes(&status.changes)?;
    Ok(out.not_covered(&status.skipped)?)
}

pub fn diff(args: args::Diff, context: &mut Context) -> Result<()> {
    let workspace = context.workspace()?;
    let comparison = match (args.a.as_deref(), args.b.as_deref()) {
        (id, _) if args.turn => Comparison::Turn(id),
        (Some(old), Some(new)) => Comparison::Between(old, new),
        (id, _) => Comparison::Since(id),
    };
    let detail = match (args.stat, context.json) {
        (true, _) => Detail::Counts,
        (false, true) => Detail::Paths,
        (false, false) => Detail::Patch,
    };
    let paths = context.paths(&workspace, &args.paths)?;
    let patches = context.with_progress(&workspace, || {
        workspace.diff(comparison, context.session.as_deref(), &paths, detail)
    })?;
    let out = &mut context.out;
    match detail {
        _ if context.json => out.json(
            &json!({ "changes": patches.iter().map(|patch| to_json(patch, detail)).collect::<Value>() }),
        )?,
        Detail::Counts => print_counts(out, &patches)?,
        _ => print_patches(out, &patches)?,
    }
    Ok(())
}

fn to_json(patch: &FilePatch, detail: Detail) -> Value {
    let counts =
        json!({ "added": patch.count.added, "removed": patch.count.removed, "binary": patch.is_binary });
    json::merged(json::change(&patch.change), if detail == Detail::Counts { counts } else { Value::Null })
}

fn print_counts(out: &mut Output, patches: &[FilePatch]) -> io::Result<()> {
    let names: Vec<_> = patches.iter().map(|patch| name(&patch.change)).collect();
    let width = names.iter().map(|name| name.width()).max().unwrap_or(0).min(60);
    for (name, patch) in names.iter().zip(patches) {
        let amount = if patch.is_binary { "binary".into() } else { out.lines_changed(patch.count) };
        writeln!(out, " {name}{} | {amount}", padding(name, width))?;
    }
    let total: LineCount = patches.iter().map(|patch| patch.count).sum();
    if patches.is_empty() {
        Ok(())
    } else {
        writeln!(out, " {} changed, {}", plural(total.files, "file"), out.lines_changed(total))
    }
}

fn print_patches(out: &mut Output, patches: &[FilePatch]) -> io::Result<()> {
    let is_verbatim = !out.is_terminal && out.style(BOLD).is_plain();
    for part in patches.iter().flat_map(|patch| &patch.parts) {
        part.header.lines().try_for_each(|line| writeln!(out, "{}", out.paint(BOLD, line)))?;
        if is_verbatim {
            out.write_all(&part.hunks)?;
            continue;
        }
        patch_lines(&part.hunks)
            .try_for_each(|line| writeln!(out, "{}", out.paint(line_style(&line), &line)))?;
    }
    Ok(())
}

fn line_style(line: &str) -> Style {
    match line.bytes().next() {
        Some(b'+') => GREEN,
        Some(b'-') => RED,
        Some(b'@') => CYAN,
        _ => Style::new(),
    }
}
