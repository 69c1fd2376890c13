//! Standard output, and the pieces that human-readable output is made of.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anstyle::{AnsiColor, Style};
use bstr::ByteSlice;
use turnback_store::{Change, Checkpoint, CheckpointKind, LineCount, Printable, Skipped, Span, Status};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const BOLD_RED: Style = RED.bold();

/// A terminal gets this many lines of a list, so that what matters stays on the screen.
const SHORT_LIST: usize = 20;

pub const MESSAGE_WIDTH: usize = 72;

pub fn paint(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "{style}").and_then(|()| text.fmt(f)).and_then(|()| write!(f, "{style:#}"))
    })
}

pub fn error(text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {text}", paint(BOLD_RED, "error:"));
}

pub fn warn(text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {text}", paint(YELLOW.bold(), "warning:"));
}

/// Standard output. Styles are chosen here instead of being stripped later, since a patch or a
/// file must pass through byte for byte.
pub struct Output<W = BufWriter<Stdout>> {
    stream: W,
    pub is_terminal: bool,
    has_colour: bool,
}

impl Output {
    pub fn new() -> Self {
        let stdout = io::stdout();
        let (is_terminal, has_colour) =
            (stdout.is_terminal(), anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never);
        Self { stream: BufWriter::with_capacity(64 << 10, stdout), is_terminal, has_colour }
    }

    /// The terminal's width, if this is one and it says.
    pub fn columns(&self) -> Option<usize> {
        let size = rustix::termios::tcgetwinsize(self.stream.get_ref()).ok()?;
        Some(size.ws_col.into()).filter(|columns| *columns > 0)
    }
}

impl Output<Vec<u8>> {
    /// What `print` would send down a pipe.
    pub fn text(print: impl FnOnce(&mut Self) -> io::Result<()>) -> String {
        let mut out = Self { stream: Vec::new(), is_terminal: false, has_colour: false };
        print(&mut out).expect("memory can be written to");
        out.stream.to_str_lossy().into_owned()
    }
}

impl<W: Write> Output<W> {
    pub fn style(&self, style: Style) -> Style {
        if self.has_colour { style } else { Style::new() }
    }

    pub fn paint<T: Display>(&self, style: Style, text: T) -> impl Display + use<T, W> {
        paint(self.style(style), text)
    }

    pub fn json(&mut self, value: &serde_json::Value) -> io::Result<()> {
        serde_json::to_writer(&mut self.stream, value)?;
        writeln!(self)
    }

    /// One indented line an item.
    pub fn list<T: Display>(&mut self, items: Vec<T>) -> io::Result<()> {
        let shown = if self.is_terminal && items.len() > SHORT_LIST + 1 { SHORT_LIST } else { items.len() };
        items[..shown].iter().try_for_each(|item| writeln!(self, "  {item}"))?;
        if shown < items.len() { writeln!(self, "  and {} more", items.len() - shown) } else { Ok(()) }
    }

    pub fn changes(&mut self, changes: &[Change]) -> io::Result<()> {
        let line = |change: &Change| {
            let style = match change.status {
                Status::Added => GREEN,
                Status::Modified => YELLOW,
                Status::Deleted => RED,
            };
            format!("{:<8}  {}", self.paint(style, change.status.name()), name(change))
        };
        self.list(changes.iter().map(line).collect())
    }

    pub fn not_covered(&mut self, skipped: &[Skipped]) -> io::Result<()> {
        if !skipped.is_empty() {
            writeln!(self, "Not covered:")?;
        }
        self.list(skipped.iter().map(|each| format!("{} ({})", each.path, each.reason)).collect())
    }

    /// A checkpoint's id, session and message, on one line.
    pub fn describe(&self, checkpoint: &Checkpoint) -> String {
        let (id, session) =
            (self.paint(YELLOW, checkpoint.id.short()), Printable(checkpoint.session.as_bytes()));
        match summary(&checkpoint.message) {
            message if message.is_empty() => format!("{id} in session {session}"),
            message => format!("{id} in session {session}: {message}"),
        }
    }

    pub fn lines_changed(&self, count: LineCount) -> String {
        format!(
            "{} {}",
            self.paint(GREEN, format!("+{}", count.added)),
            self.paint(RED, format!("-{}", count.removed))
        )
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// The start of a message on one line, safe to show.
pub fn summary(message: &str) -> String {
    one_line(message, MESSAGE_WIDTH)
}

/// As much of a text as fits in `width` columns of one line, safe to show.
pub fn one_line(text: &str, width: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    // Some characters take no column, so more than `width` of them may fit.
    let start: String = words.take(4 * width + 1).collect();
    let mut line = Printable(start.as_bytes()).to_string();
    let mut used = line.width();
    if used > width {
        while used >= width
            && let Some(last) = line.pop()
        {
            used = used.saturating_sub(last.width().unwrap_or(0));
        }
        line.push('…');
    }
    line
}

/// Spaces that fill `text` up to `width` columns. The formatter's own padding counts characters.
pub fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.width()))
}

/// A changed path, with a slash if it is a directory.
pub fn name(change: &Change) -> String {
    format!("{}{}", change.path, if change.is_dir { "/" } else { "" })
}

/// What sets a row of the history apart from a finished turn. Each tag ends in a space.
pub fn tags(span: &Span) -> String {
    let begin = &span.begin;
    let tags = [
        (begin.is_undone(), "[undone] "),
        (span.end.is_none(), "[open] "),
        (begin.is_pinned, "[pinned] "),
        (begin.kind() == CheckpointKind::End, "[end] "),
        (
            begin.kind() == CheckpointKind::Safety,
            if span.is_finished() { "[before] " } else { "[rolled back] " },
        ),
    ];
    tags.into_iter().filter_map(|(applies, tag)| applies.then_some(tag)).collect()
}

/// The lines of some hunks, with every control character but the tab escaped.
pub fn patch_lines(hunks: &[u8]) -> impl Iterator<Item = String> {
    let lines = move || hunks.lines_with_terminator().map(|line| line.strip_suffix(b"\n").unwrap_or(line));
    // A carriage return is worth showing only where line endings differ.
    let is_crlf =
        lines().all(|line| line.ends_with(b"\r") || line.starts_with(b"@") || line.starts_with(b"\\"));
    lines().map(move |line| {
        let line = line.strip_suffix(b"\r").filter(|_| is_crlf).unwrap_or(line);
        Vec::from_iter(line.split_str("\t").map(|piece| Printable(piece).to_string())).join("\t")
    })
}

/// "1 file", "2 files".
pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// A time in the user's zone, to the second.
pub fn local_time(milliseconds: i64) -> String {
    local_time_as(milliseconds, "%F %T")
}

pub fn local_time_as(milliseconds: i64, format: &str) -> String {
    let time = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}
