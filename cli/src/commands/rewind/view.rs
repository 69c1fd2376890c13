//! Draws the picker. Only rows that are on the screen are made, and all text goes through `Printable`.

use std::iter::once;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};
use turnback_store::{LineCount, LogEntry, Printable, Status};

use super::app::{App, Mode, Pane};
use super::dialog::Dialog;
use super::preview::{File, Preview};
use super::work::Extent;
use crate::output::{local_time_as, name, one_line, plural, tags};
use crate::progress;

const SIDE_BY_SIDE: u16 = 80;
const WIDEST_LIST: u16 = 72;
/// A window with fewer rows shows one pane at a time.
const ALL_PANES: u16 = 14;

pub fn draw(frame: &mut Frame, app: &mut App) {
    let [body, footer] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
    let [turns, files, diff] = panes(body, app);
    draw_turns(frame, turns, app);
    app.page = usize::from(diff.height.saturating_sub(2));
    if let Some(preview) = &mut app.preview {
        draw_files(frame, files, preview, app.focus);
        draw_diff(frame, diff, preview, app.focus);
    }
    if let Mode::Dialog(dialog) = &mut app.mode {
        app.page = draw_dialog(frame, body, dialog);
    }
    frame.render_widget(footer_line(app), footer);
}

fn panes(body: Rect, app: &App) -> [Rect; 3] {
    if body.height < ALL_PANES {
        return [Pane::Turns, Pane::Files, Pane::Diff]
            .map(|pane| if pane == app.focus { body } else { Rect::ZERO });
    }
    let [turns, rest] = match body.width {
        SIDE_BY_SIDE.. => {
            Layout::horizontal([Length((body.width / 12 * 5).min(WIDEST_LIST)), Fill(1)]).areas(body)
        }
        _ => Layout::vertical([Percentage(40), Fill(1)]).areas(body),
    };
    let count = app.preview.as_ref().map_or(0, |preview| preview.files().len());
    let rows = count.clamp(1, usize::from(rest.height / 4).max(1)) as u16;
    let [files, diff] = Layout::vertical([Length(rows + 2), Fill(1)]).areas(rest);
    [turns, files, diff]
}

/// Draws a frame with a title, and returns what is inside it.
fn boxed(frame: &mut Frame, area: Rect, title: &str, has_focus: bool) -> Rect {
    let (border, style) = match has_focus {
        true => (BorderType::Thick, Style::new().cyan()),
        false => (BorderType::Plain, Style::new().dim()),
    };
    let title = format!(" {title} ").bold().not_dim();
    let block = Block::bordered().border_type(border).border_style(style).title(title);
    let block = block.padding(Padding::right(1));
    frame.render_widget(&block, area);
    block.inner(area)
}

fn marker(is_selected: bool) -> Span<'static> {
    if is_selected { "▌".cyan() } else { " ".into() }
}

fn counts(count: Option<LineCount>) -> impl Iterator<Item = Span<'static>> {
    count.into_iter().flat_map(|it| [format!("  +{}", it.added).green(), format!(" -{}", it.removed).red()])
}

fn draw_turns(frame: &mut Frame, area: Rect, app: &mut App) {
    let (turns, more) = (&mut app.turns, if app.has_all_turns { "" } else { "+" });
    let mut title = format!("Turn {} of {}{more}", turns.len().min(turns.cursor.index + 1), turns.len());
    if !turns.query().is_empty() {
        title += &format!(" with “{}”", Printable(turns.query().as_bytes()));
    }
    let inside = boxed(frame, area, &title, app.focus == Pane::Turns);
    let window = turns.cursor.fit(usize::from(inside.height / 2), turns.len());
    let rows =
        window.filter_map(|index| Some(turn_rows(turns.get(index)?, index == turns.cursor.index, inside)));
    let mut lines: Vec<_> = rows.flatten().collect();
    if lines.is_empty() {
        lines.push(" No turn matches.".dim().into());
    }
    frame.render_widget(Paragraph::new(lines), inside);
}

fn turn_rows(LogEntry { span, count }: &LogEntry, is_selected: bool, area: Rect) -> [Line<'static>; 2] {
    let (begin, tags) = (&span.begin, tags(span));
    let prompt = match one_line(&begin.message, usize::from(area.width).saturating_sub(tags.len() + 1)) {
        text if text.is_empty() => "(no prompt)".dim(),
        text if is_selected => text.bold(),
        text => text.into(),
    };
    let time = [marker(is_selected), local_time_as(begin.time, "%b %d %H:%M").dim()];
    let mut details = Line::from_iter(time.into_iter().chain(counts(*count)));
    let room = usize::from(area.width).saturating_sub(details.width() + 2);
    details.push_span(format!("  {}", one_line(&begin.session, room)).cyan());
    [Line::from_iter([marker(is_selected), tags.yellow(), prompt]), details]
}

fn draw_files(frame: &mut Frame, area: Rect, preview: &mut Preview, focus: Pane) {
    let (id, length) = (preview.subject.turn.short(), preview.files().len());
    let mut title = match preview.subject.extent {
        Extent::Turn => format!("Changed by {id}"),
        Extent::Since => format!("Changed since {id}"),
    };
    match (preview.chosen.len(), &preview.files) {
        (_, None) => {}
        (0, _) => title += &format!(": {}", plural(length, "file")),
        (chosen, _) => title += &format!(": {chosen} of {length} chosen"),
    }
    let inside = boxed(frame, area, &title, focus == Pane::Files);
    let window = preview.cursor.fit(inside.height.into(), length);
    let rows = window.map(|index| {
        let File { change, patch } = &preview.files()[index];
        let status = match change.status {
            Status::Added => "A ".green(),
            Status::Modified => "M ".yellow(),
            Status::Deleted => "D ".red(),
        };
        let tick = if preview.chosen.contains(&change.path) { "[x] ".bold() } else { "[ ] ".dim() };
        let start = [marker(index == preview.cursor.index && focus != Pane::Turns), tick, status];
        let count = Line::from_iter(counts(patch.as_ref().and_then(|patch| patch.count)));
        let room = usize::from(inside.width).saturating_sub(7 + count.width());
        Line::from_iter(start.into_iter().chain([tail(&name(change), room).into()]).chain(count))
    });
    frame.render_widget(Paragraph::new(Vec::from_iter(rows)), inside);
}

/// As much of a path's end as fits, since that is what tells files apart.
fn tail(text: &str, room: usize) -> String {
    let width = |text: &str| Span::raw(text).width();
    if width(text) <= room {
        return text.into();
    }
    let ends = text.char_indices().rev().map(|(start, _)| &text[start..]);
    format!("…{}", ends.take_while(|end| width(end) < room).last().unwrap_or_default())
}

fn draw_diff(frame: &mut Frame, area: Rect, preview: &Preview, focus: Pane) {
    let inside = boxed(frame, area, "Diff", focus == Pane::Diff);
    let rows = preview.files().iter().skip(preview.cursor.index).flat_map(|file| {
        let lines = file.patch.iter().flat_map(|patch| &patch.lines).map(|line| match line.bytes().next() {
            Some(b'+') => line.as_str().green(),
            Some(b'-') => line.as_str().red(),
            Some(b'@') => line.as_str().cyan(),
            Some(b' ') => line.into(),
            _ => line.as_str().dim(),
        });
        once(name(&file.change).bold()).chain(lines).chain(once("".into()))
    });
    let lines: Vec<_> = match (&preview.problem, &preview.files) {
        (Some(problem), _) => wrapped(problem, inside.width).into_iter().map(Line::from).collect(),
        (_, None) => vec!["Reading…".dim().into()],
        (_, Some(files)) if files.is_empty() => vec!["No file changed.".dim().into()],
        _ => rows.skip(preview.row).take(inside.height.into()).map(Line::from).collect(),
    };
    frame.render_widget(Paragraph::new(lines).scroll((0, preview.column)), inside);
}

fn wrapped(text: &str, width: u16) -> Vec<String> {
    let wrap = |line: &str| {
        let line = Printable(line.as_bytes()).to_string();
        Vec::from_iter(textwrap::wrap(&line, usize::from(width).max(2)).into_iter().map(String::from))
    };
    text.lines().flat_map(wrap).collect()
}

/// Returns how many rows of text it has room for.
fn draw_dialog(frame: &mut Frame, body: Rect, dialog: &mut Dialog) -> usize {
    let width = body.width.min(84);
    let lines = wrapped(&dialog.text, width.saturating_sub(4));
    let height = (lines.len() + 2).min(body.height.into()) as u16;
    let (area, room) = (body.centered(Length(width), Length(height)), usize::from(height.saturating_sub(2)));
    dialog.row = dialog.row.min(lines.len().saturating_sub(room));
    let shown = lines.iter().skip(dialog.row).take(room).map(|line| Line::from(format!(" {line}")));
    let more = if dialog.row + room < lines.len() { " (↓ more)" } else { "" };
    frame.render_widget(Clear, area);
    let inside = boxed(frame, area, &format!("{}{more}", dialog.title), true);
    frame.render_widget(Paragraph::new(Vec::from_iter(shown)), inside);
    room
}

fn footer_line(app: &App) -> Line<'static> {
    let hints = |hints: &[(&str, &str)]| {
        Line::from_iter(
            hints.iter().flat_map(|(key, label)| [format!(" {key}").bold(), format!(" {label} ").dim()]),
        )
    };
    match &app.mode {
        Mode::Searching => Line::from(format!(" /{}▏", Printable(app.turns.query().as_bytes()))),
        Mode::Waiting(request) => {
            let key = if request.is_dry_run { "Esc goes back" } else { "Ctrl-C rolls back" };
            Line::from_iter([format!(" Working: {}  ", progress::describe(&app.monitor)).into(), key.dim()])
        }
        Mode::Dialog(Dialog { choices, .. }) => Line::from_iter(
            choices.iter().flat_map(|choice| hints(&[(&choice.key.to_string(), choice.label)])),
        ),
        Mode::Browsing => hints(&[
            ("?", "keys"),
            ("r", "restore"),
            ("u", "undo turn"),
            ("Space", "choose"),
            ("/", "search"),
            ("d", "turn/since"),
            ("q", "quit"),
        ]),
    }
}
