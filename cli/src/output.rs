//! Standard output, and the pieces that human-readable output is made of.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anstyle::{AnsiColor, Style};
use turnback_store::{Change, Checkpoint, LineCount, Printable, Skipped, Status};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const BOLD_RED: Style = RED.bold();

/// A terminal gets this many lines of a list, so that what matters stays on the screen.
const SHORT_LIST: usize = 20;

pub fn paint(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "{style}").and_then(|()| text.fmt(f)).and_then(|()| write!(f, "{style:#}"))
    })
}

pub fn warn(text: &str) {
    let _ = writeln!(anstream::stderr(), "{} {text}", paint(YELLOW.bold(), "warning:"));
}

/// Standard output. Styles are chosen here instead of being stripped later, since a patch or a
/// file must pass through byte for byte.
pub struct Output {
    stream: BufWriter<Stdout>,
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

    pub fn style(&self, style: Style) -> Style {
        if self.has_colour { style } else { Style::new() }
    }

    pub fn paint<T: Display>(&self, style: Style, text: T) -> impl Display + use<T> {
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
        if shown < items.len() {
            writeln!(self, "  and {} more (pipe the output to see all)", items.len() - shown)
        } else {
            Ok(())
        }
    }

    pub fn changes(&mut self, changes: &[Change]) -> io::Result<()> {
        let line = |change: &Change| {
            let style = match change.status {
                Status::Added => GREEN,
                Status::Modified => YELLOW,
                Status::Deleted => RED,
            };
            format!(
                "{:<8}  {}{}",
                self.paint(style, change.status.name()),
                change.path,
                if change.is_dir { "/" } else { "" }
            )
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

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// The start of a message on one line, safe to show.
pub fn summary(message: &str) -> String {
    const LENGTH: usize = 72;
    let words = message.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut line: Vec<char> = words.take(LENGTH + 1).collect();
    if line.len() > LENGTH {
        line.splice(LENGTH - 1.., ['…']);
    }
    Printable(String::from_iter(line).as_bytes()).to_string()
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
    let time = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}
