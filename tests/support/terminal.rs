//! A real pseudo-terminal, and the screen that a terminal would show for what is written to it.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use rustix::termios::{LocalModes, Winsize};
use rustix::{process, pty, termios};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    /// `None` after a hang-up.
    master: Option<File>,
    slave: File,
    child: Child,
    parser: vt100::Parser,
    /// Every byte that the program has written.
    pub written: Vec<u8>,
}

fn cells(count: u16) -> NonZeroU16 {
    count.try_into().unwrap()
}

impl Terminal {
    /// Starts a program in a session of its own, with this as its controlling terminal.
    #[allow(unsafe_code)]
    pub fn start(command: &mut Command, columns: u16, rows: u16) -> Self {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let master = File::from(rustix::fs::open("/dev/ptmx", flags, Mode::empty()).unwrap());
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let name = pty::ptsname(&master, Vec::new()).unwrap();
        let slave = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        set_size(&slave, columns, rows);
        let stream = || slave.try_clone().unwrap();
        command.env("TERM", "xterm-256color").stdin(stream()).stdout(stream()).stderr(stream());
        let controlling = stream();
        // SAFETY: between fork and exec this makes two system calls, and allocates nothing.
        unsafe {
            command
                .pre_exec(move || Ok(process::setsid().and_then(|_| process::ioctl_tiocsctty(&controlling))?))
        };
        let (child, parser) = (command.spawn().unwrap(), vt100::Parser::new(cells(rows), cells(columns), 0));
        Self { master: Some(master), slave, child, parser, written: Vec::new() }
    }

    pub fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    pub fn text(&self) -> String {
        Vec::from_iter(self.screen().rows(0, self.screen().size().1.get())).join("\n")
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.parser.screen_mut().set_size(cells(rows), cells(columns));
        set_size(&self.slave, columns, rows);
        self
    }

    pub fn signal(&self, signal: Signal) {
        process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes the window.
    pub fn hang_up(&mut self) {
        self.master = None;
    }

    /// Whether anything came within a moment.
    pub fn read(&mut self) -> bool {
        let mut ready = Vec::from_iter(self.master.iter().map(|master| PollFd::new(master, PollFlags::IN)));
        if poll(&mut ready, Some(&Timespec { tv_sec: 0, tv_nsec: 10_000_000 })).unwrap_or(0) == 0 {
            return false;
        }
        let mut bytes = [0; 1 << 16];
        let length = self.master.as_ref().unwrap().read(&mut bytes).unwrap_or(0);
        self.parser.process(&bytes[..length]);
        self.written.extend(&bytes[..length]);
        length > 0
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) -> &mut Self {
        let start = Instant::now();
        while !holds(self) {
            assert!(start.elapsed() < PATIENCE, "waited in vain for {what:?}:\n{}", self.text());
            self.read();
        }
        self
    }

    #[track_caller]
    pub fn see(&mut self, text: &str) -> &mut Self {
        self.until(text, |terminal| terminal.text().contains(text))
    }

    #[track_caller]
    pub fn see_no(&mut self, text: &str) -> &mut Self {
        self.until(&format!("no {text}"), |terminal| !terminal.text().contains(text))
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        self.until("the program's end", |terminal| terminal.child.try_wait().unwrap().is_some());
        while self.read() {}
        self.child.wait().unwrap()
    }

    /// Whether a shell would find the terminal as it left it.
    pub fn is_given_back(&self) -> bool {
        let (screen, modes) = (self.screen(), termios::tcgetattr(&self.slave).unwrap().local_modes);
        modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG)
            && !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
    }
}

fn set_size(slave: &File, ws_col: u16, ws_row: u16) {
    termios::tcsetwinsize(slave, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

impl Drop for Terminal {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}
