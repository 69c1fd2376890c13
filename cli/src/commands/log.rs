//! `log`.

use std::io::Write;

use serde_json::{Value, json};
use turnback_store::{LogEntry, Printable};
use unicode_width::UnicodeWidthStr;

use crate::context::Context;
use crate::failure::Result;
use crate::output::{
    CYAN, DIM, GREEN, MESSAGE_WIDTH, Output, RED, YELLOW, local_time, one_line, padding, plural, tags,
};
use crate::{args, json};

const ROWS_ON_A_TERMINAL: usize = 20;
const SESSION_WIDTH: usize = 20;
/// The spaces between a row's cells.
const GAPS: usize = 10;
const SHORTEST_MESSAGE: usize = 20;

pub fn log(args: args::Log, context: &mut Context) -> Result<()> {
    let workspace = context.workspace()?;
    let is_short = args.limit.is_none() && context.out.is_terminal && !context.json;
    let (session, limit) = (
        context.session.as_deref(),
        args.limit.unwrap_or(if is_short { ROWS_ON_A_TERMINAL } else { usize::MAX }),
    );
    if context.json && !args.turns {
        let logged = workspace.checkpoints(session, limit)?;
        let rows = logged
            .iter()
            .map(|it| json::merged(json::checkpoint(&it.checkpoint), json!({ "turn": json::id(it.turn) })));
        return Ok(context.out.json(&rows.collect())?);
    }
    let mut entries = workspace.log(session, limit)?;
    context.with_progress(&workspace, || {
        workspace.count_lines(&mut entries)?;
        workspace.count_open_turns(&mut entries)
    })?;
    let out = &mut context.out;
    if context.json {
        return Ok(out.json(&entries.iter().map(to_json).collect())?);
    }
    match session {
        _ if !entries.is_empty() || limit == 0 => {}
        Some(name) => writeln!(out, "No checkpoints in session {}.", Printable(name.as_bytes()))?,
        None => writeln!(out, "No checkpoints yet. `turnback snapshot` takes one.")?,
    }
    print_rows(out, &entries)?;
    if is_short && entries.len() == limit {
        writeln!(out, "{}", out.paint(DIM, "`turnback log -n N` shows more."))?;
    }
    Ok(())
}

fn to_json(LogEntry { span, count }: &LogEntry) -> Value {
    let end = json!({ "end": span.end.as_ref().map(json::checkpoint) });
    json::merged(json::merged(json::checkpoint(&span.begin), json::count(*count)), end)
}

fn print_rows(out: &mut Output, entries: &[LogEntry]) -> Result<()> {
    let cells = |entry: &LogEntry| {
        let (files, added, removed) = match entry.count {
            Some(count) => {
                (plural(count.files, "file"), format!("+{}", count.added), format!("-{}", count.removed))
            }
            None => Default::default(),
        };
        [one_line(&entry.span.begin.session, SESSION_WIDTH), files, added, removed]
    };
    let columns = out.columns();
    let rows: Vec<_> = entries.iter().map(cells).collect();
    let [w0, w1, w2, w3] =
        [0, 1, 2, 3].map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    for (LogEntry { span, .. }, [session, files, added, removed]) in entries.iter().zip(rows) {
        let begin = &span.begin;
        let (id, time, tags) = (begin.id.short(), local_time(begin.time), tags(span));
        let taken = id.len() + time.len() + w0 + w1 + w2 + w3 + tags.len() + GAPS;
        let room =
            columns.map_or(MESSAGE_WIDTH, |columns| columns.saturating_sub(taken).max(SHORTEST_MESSAGE));
        let line = format!(
            "{}  {time}  {}{}  {files:>w1$} {:>w2$} {:>w3$}  {}{}",
            out.paint(YELLOW, id),
            out.paint(CYAN, &session),
            padding(&session, w0),
            out.paint(GREEN, added),
            out.paint(RED, removed),
            out.paint(DIM, tags),
            one_line(&begin.message, room),
        );
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
