//! `rewind`: a terminal picker over the history.
//!
//! This thread only draws and reads keys. The store is used by one job at a time on another
//! thread, so the picker never hangs on the store, and the store is never locked for the picker.

mod app;
mod dialog;
mod preview;
mod screen;
mod turns;
mod view;
mod work;

use std::io::{self, IsTerminal};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use ratatui::crossterm::event;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;
use turnback_store::{Error, Restored, Workspace};

use super::restore;
use crate::context::Context;
use crate::failure::Result;
use crate::process;
use app::{App, Wish};
use screen::Screen;
use work::{Job, Outcome};

/// The picker opens with this many turns, and reads the rest behind its first picture.
const FIRST_TURNS: usize = 100;
const WHILE_WORKING: Duration = Duration::from_millis(100);
const WHILE_IDLE: Duration = Duration::from_secs(1);

#[allow(clippy::large_enum_variant, reason = "only a few exist at a time")]
enum Event {
    Input(io::Result<event::Event>),
    Signal(i32),
    Finished(thread::Result<Outcome>),
}

struct Picker {
    app: App,
    workspace: Workspace,
    sender: Sender<Event>,
    events: Receiver<Event>,
    running: Option<Job>,
}

pub fn rewind(context: &mut Context) -> Result<()> {
    if !Screen::is_available() {
        let advice = "Without one, use `turnback log`, and then `turnback restore ID` or `turnback undo ID`.";
        return Err(Error::Usage(format!("the picker needs a terminal\n{advice}")).into());
    }
    let workspace = context.workspace()?;
    let newest =
        context.with_progress(&workspace, || workspace.log(context.session.as_deref(), FIRST_TURNS))?;
    if newest.is_empty() {
        let no_history = Error::NoCheckpoints(workspace.root().into());
        return Err(context.session.clone().map_or(no_history, Error::MissingSession).into());
    }
    let (sender, events) = mpsc::channel();
    listen(&sender)?;
    let app = App::new(newest, context.session.clone(), workspace.monitor().clone());
    let mut picker = Picker { app, workspace, sender, events, running: None };
    let mut screen = Screen::take()?;
    let signal = picker.interact(&mut screen);
    picker.workspace.monitor().stop_flag().store(true, Ordering::Relaxed);
    drop(screen);
    picker.await_restore();
    match picker.app.result {
        Some((request, result)) => Ok(restore::report(context, &result?, request.verb())?),
        None => match signal? {
            Some(signal) => Ok(emulate_default_handler(signal)?),
            None if context.json => Ok(restore::report(context, &Restored::default(), "")?),
            None => Ok(()),
        },
    }
}

fn listen(sender: &Sender<Event>) -> io::Result<()> {
    let mut signals = Signals::new(process::heeded([SIGHUP, SIGINT, SIGQUIT, SIGTERM]))?;
    let (for_signals, for_input) = (sender.clone(), sender.clone());
    thread::spawn(move || {
        signals.forever().try_for_each(|signal| for_signals.send(Event::Signal(signal)).ok())
    });
    // This makes crossterm notice resizes from before the first picture on.
    event::poll(Duration::ZERO)?;
    thread::spawn(move || while for_input.send(Event::Input(event::read())).is_ok() {});
    Ok(())
}

impl Picker {
    /// Returns the signal that ended it, if one did.
    fn interact(&mut self, screen: &mut Screen) -> io::Result<Option<i32>> {
        // crossterm does not notice that a terminal has gone, and a hang-up may be ignored.
        while io::stdin().is_terminal() {
            // Stopping with the store locked would hold up every agent's next prompt.
            if self.app.wish == Wish::Suspend && self.running.is_none() {
                screen.lend(process::suspend)?;
                self.app.wish = Wish::Stay;
            }
            screen.draw(|frame| view::draw(frame, &mut self.app))?;
            self.start_job();
            let pause = if self.running.is_some() { WHILE_WORKING } else { WHILE_IDLE };
            let mut next = self.events.recv_timeout(pause).ok();
            while let Some(event) = next {
                match event {
                    Event::Input(input) => self.app.take_input(input?),
                    Event::Signal(signal) => return Ok(Some(signal)),
                    Event::Finished(outcome) => self.finish_job(outcome),
                }
                if self.app.wish == Wish::Leave {
                    return Ok(None);
                }
                next = self.events.try_recv().ok();
            }
        }
        Ok(Some(SIGHUP))
    }

    fn start_job(&mut self) {
        if self.running.is_none()
            && let Some(job) = self.app.next_job()
        {
            self.running = Some(job.clone());
            let (workspace, session) = (self.workspace.clone(), self.app.session.clone());
            let sender = self.sender.clone();
            thread::spawn(move || {
                let outcome = catch_unwind(AssertUnwindSafe(|| job.run(&workspace, session.as_deref())));
                drop(sender.send(Event::Finished(outcome)));
            });
        }
    }

    fn finish_job(&mut self, outcome: thread::Result<Outcome>) {
        self.running = None;
        self.app.take_outcome(outcome.expect("the picker's job panicked"));
    }

    /// Lets a restore that is under way roll back. A further signal leaves that to the next command.
    fn await_restore(&mut self) {
        while matches!(&self.running, Some(Job::Act(request)) if !request.is_dry_run) {
            match self.events.recv() {
                Ok(Event::Finished(Ok(Outcome::Acted(request, result)))) => {
                    (self.running, self.app.result) = (None, Some((request, result)));
                }
                Ok(Event::Finished(outcome)) => self.finish_job(outcome),
                Ok(Event::Signal(signal)) => drop(emulate_default_handler(signal)),
                Ok(Event::Input(_)) | Err(_) => {}
            }
        }
    }
}
