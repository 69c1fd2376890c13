//! Borrows the terminal, and gives it back however the picker ends.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::sync::Once;

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use ratatui::style::Color;
use ratatui::{Frame, Terminal};

type Backend = CrosstermBackend<BufWriter<Box<dyn Write>>>;

pub struct Screen {
    /// Its own clean-up panics if the terminal has gone.
    terminal: ManuallyDrop<Terminal<Backend>>,
    has_colour: bool,
}

/// Standard error stands in while the result goes to a pipe.
fn stream() -> Box<dyn Write> {
    if io::stdout().is_terminal() { Box::new(io::stdout()) } else { Box::new(io::stderr()) }
}

impl Screen {
    pub fn is_available() -> bool {
        io::stdin().is_terminal()
            && (io::stdout().is_terminal() || io::stderr().is_terminal())
            && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    pub fn take() -> io::Result<Self> {
        static ON_PANIC: Once = Once::new();
        ON_PANIC.call_once(|| {
            let (print, owner) = (std::panic::take_hook(), std::thread::current().id());
            // First, or the message would vanish with the alternate screen.
            std::panic::set_hook(Box::new(move |panic| {
                if std::thread::current().id() == owner {
                    give_back();
                }
                print(panic);
            }));
        });
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let screen = Self { terminal: blank_terminal()?, has_colour };
        enter().map(|()| screen)
    }

    /// Gives the terminal back while `work` runs.
    pub fn lend(&mut self, work: impl FnOnce()) -> io::Result<()> {
        give_back();
        work();
        self.terminal = blank_terminal()?;
        enter()
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        self.terminal.draw(|frame| {
            draw(frame);
            if !self.has_colour {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        })?;
        if cfg!(debug_assertions) && std::env::var_os("TURNBACK_FAULT_PANIC").is_some() {
            panic!("injected fault");
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn blank_terminal() -> io::Result<ManuallyDrop<Terminal<Backend>>> {
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(64 << 10, stream()))).map(ManuallyDrop::new)
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    // Without brackets, pasted text would be taken for keys.
    execute!(stream(), EnterAlternateScreen, Clear(ClearType::All), EnableBracketedPaste)
}

/// Either step fails only if the terminal has gone.
fn give_back() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = execute!(stream(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}
