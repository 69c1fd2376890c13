//! The picker's state, and how keys and finished jobs change it. Nothing here does I/O.

use std::sync::Arc;

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use turnback_store::{CheckpointKind, LogEntry, Monitor, Restored, Result, Span};

use super::dialog::{Dialog, Step};
use super::preview::Preview;
use super::turns::Turns;
use super::work::{Action, Extent, Job, Outcome, Request, Subject};

const SIDEWAYS: i16 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Pane {
    Turns,
    Files,
    Diff,
}

pub enum Mode {
    Browsing,
    Searching,
    Waiting(Request),
    Dialog(Dialog),
}

/// What the user wants of the picker as a whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Wish {
    Stay,
    Suspend,
    Leave,
}

pub struct App {
    pub session: Option<String>,
    pub monitor: Arc<Monitor>,
    pub turns: Turns,
    pub has_all_turns: bool,
    extent: Extent,
    /// `None` while no turn matches the search.
    pub preview: Option<Preview>,
    pub focus: Pane,
    pub mode: Mode,
    /// The rows of the diff or the dialog, as last drawn.
    pub page: usize,
    pub wish: Wish,
    /// How the restore, undo or redo that the picker ends with went.
    pub result: Option<(Request, Result<Restored>)>,
}

impl App {
    pub fn new(newest: Vec<LogEntry>, session: Option<String>, monitor: Arc<Monitor>) -> Self {
        let mut app = Self {
            session,
            monitor,
            turns: Turns::default(),
            has_all_turns: false,
            extent: Extent::Turn,
            preview: None,
            focus: Pane::Turns,
            mode: Mode::Browsing,
            page: 1,
            wish: Wish::Stay,
            result: None,
        };
        app.turns.extend(newest);
        app.follow_selection();
        app
    }

    /// What is most wanted now. Nothing is queued, so a turn that was only passed costs nothing.
    pub fn next_job(&self) -> Option<Job> {
        if let Mode::Waiting(request) = &self.mode {
            return Some(Job::Act(request.clone()));
        }
        (self.preview.as_ref().and_then(Preview::next_job))
            .or_else(|| (!self.has_all_turns).then_some(Job::History))
            .or_else(|| Some(self.turns.uncounted()).filter(|turns| !turns.is_empty()).map(Job::Count))
    }

    pub fn take_outcome(&mut self, outcome: Outcome) {
        let mut preview = self.preview.as_mut();
        let mut still_shown = |subject| preview.take().filter(|preview| preview.subject == subject);
        match outcome {
            Outcome::History(result) => {
                self.has_all_turns = true;
                match result {
                    Ok(entries) => self.turns.extend(entries),
                    Err(error) => self.mode = Mode::Dialog(Dialog::failure(&error)),
                }
            }
            Outcome::Counted(entries) => self.turns.take_counts(entries),
            Outcome::Files(subject, files) => {
                if let Some(preview) = still_shown(subject) {
                    preview.take_files(files);
                }
            }
            Outcome::Patches(subject, asked, patches) => {
                if let Some(preview) = still_shown(subject) {
                    preview.take_patches(&asked, patches);
                }
            }
            Outcome::Acted(request, result) => match &result {
                _ if !matches!(&self.mode, Mode::Waiting(wanted) if *wanted == request) => {}
                Err(error) if error.is_refusal() => self.mode = Mode::Dialog(Dialog::after(request, &result)),
                _ if request.is_dry_run => self.mode = Mode::Dialog(Dialog::after(request, &result)),
                // A failure too is printed outside the picker, where it stays to be read.
                _ => (self.result, self.wish) = (Some((request, result)), Wish::Leave),
            },
        }
        self.follow_selection();
    }

    pub fn take_input(&mut self, input: Event) {
        match input {
            Event::Key(KeyEvent {
                code: KeyCode::Char(letter), modifiers: KeyModifiers::CONTROL, ..
            }) => self.control(letter),
            Event::Key(KeyEvent { code, .. }) => match &mut self.mode {
                Mode::Browsing => self.browse(code),
                Mode::Searching => self.search(code),
                Mode::Waiting(request) if request.is_dry_run && code == KeyCode::Esc => {
                    self.mode = Mode::Browsing
                }
                Mode::Waiting(_) => {}
                Mode::Dialog(dialog) => {
                    dialog.row = dialog.row.saturating_add_signed(motion(code, self.page));
                    let code = if code == KeyCode::Char('q') { KeyCode::Esc } else { code };
                    if let Some(choice) = dialog.choices.iter().find(|choice| choice.key == code) {
                        let step = choice.step.clone();
                        self.take_step(step);
                    }
                }
            },
            Event::Paste(text) if matches!(self.mode, Mode::Searching) => {
                self.turns.edit_query(|query| query.push_str(&text.replace(char::is_control, " ")))
            }
            _ => {}
        }
        self.follow_selection();
    }

    fn control(&mut self, letter: char) {
        let half_page = (self.page / 2).max(1) as isize;
        match (letter, &self.mode, &mut self.preview) {
            ('c', ..) => self.wish = Wish::Leave,
            ('z', ..) => self.wish = Wish::Suspend,
            ('u', Mode::Searching, _) => self.turns.edit_query(String::clear),
            // Some terminals send this for Backspace.
            ('h', Mode::Searching, _) => self.search(KeyCode::Backspace),
            ('d', _, Some(preview)) => preview.scroll(half_page),
            ('u', _, Some(preview)) => preview.scroll(-half_page),
            _ => {}
        }
    }

    fn search(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char(letter) => self.turns.edit_query(|query| query.push(letter)),
            KeyCode::Backspace => self.turns.edit_query(|query| _ = query.pop()),
            KeyCode::Enter => self.mode = Mode::Browsing,
            KeyCode::Esc => {
                self.turns.edit_query(String::clear);
                self.mode = Mode::Browsing;
            }
            _ => self.go(code),
        }
    }

    fn browse(&mut self, code: KeyCode) {
        use KeyCode::{BackTab, Char, Enter, Esc, Left, Right, Tab};
        match (code, self.focus, &mut self.preview) {
            (Char('?'), ..) => self.mode = Mode::Dialog(Dialog::help()),
            (Char('p'), ..) => {
                self.mode = self.turns.selected().map(Dialog::prompt).map_or(Mode::Browsing, Mode::Dialog)
            }
            (Char('/'), ..) => (self.mode, self.focus) = (Mode::Searching, Pane::Turns),
            (Tab | Char(' '), Pane::Turns, _) | (BackTab, Pane::Diff, _) => self.focus = Pane::Files,
            (Tab, Pane::Files, _) | (BackTab, Pane::Turns, _) => self.focus = Pane::Diff,
            (Tab | BackTab | Esc, Pane::Files | Pane::Diff, _) => self.focus = Pane::Turns,
            (Esc, ..) if !self.turns.query().is_empty() => self.turns.edit_query(String::clear),
            (Esc | Char('q'), ..) => self.wish = Wish::Leave,
            (Char('d'), ..) => {
                self.extent = if self.extent == Extent::Turn { Extent::Since } else { Extent::Turn }
            }
            (Char(' '), _, Some(preview)) => preview.toggle_file(),
            (Char('a'), _, Some(preview)) => preview.toggle_all(),
            (Left | Right, _, Some(preview)) => {
                preview.column =
                    preview.column.saturating_add_signed(if code == Left { -SIDEWAYS } else { SIDEWAYS })
            }
            (Enter | Char('r' | 'R' | 'u'), ..) => self.plan(code),
            _ => self.go(code),
        }
    }

    fn go(&mut self, code: KeyCode) {
        match (self.focus, &mut self.preview) {
            (Pane::Turns, _) => {
                self.turns.cursor.step(motion(code, self.turns.cursor.window.len()), self.turns.len())
            }
            (Pane::Files, Some(preview)) => preview.step_file(motion(code, preview.cursor.window.len())),
            (Pane::Diff, Some(preview)) => preview.scroll(motion(code, self.page)),
            (_, None) => {}
        }
    }

    fn plan(&mut self, code: KeyCode) {
        let Some(LogEntry { span: Span { begin, end }, .. }) = self.turns.selected() else { return };
        let (action, id) = match (code, end) {
            (KeyCode::Char('u'), _) if begin.kind() == CheckpointKind::Safety => (Action::Redo, begin.id),
            (KeyCode::Char('u'), _) => (Action::Undo, begin.id),
            (KeyCode::Char('R'), Some(end)) => (Action::Restore, end.id),
            // An open turn ends now.
            (KeyCode::Char('R'), None) => return,
            _ => (Action::Restore, begin.id),
        };
        let paths = self.preview.iter().flat_map(|preview| preview.chosen.iter().cloned()).collect();
        let request =
            Request { action, id, paths, is_dry_run: true, allow_head_mismatch: false, overwrite: false };
        self.mode = Mode::Waiting(request);
    }

    fn take_step(&mut self, step: Step) {
        match step {
            Step::Ask(request) => self.mode = Mode::Waiting(request),
            Step::ChooseFiles => (self.mode, self.focus) = (Mode::Browsing, Pane::Files),
            Step::Back => self.mode = Mode::Browsing,
        }
    }

    fn follow_selection(&mut self) {
        let subject = self.turns.selected().map(|it| Subject { turn: it.span.begin.id, extent: self.extent });
        if self.preview.as_ref().map(|preview| preview.subject) != subject {
            self.preview = subject.map(Preview::new);
        }
    }
}

/// How many rows a key moves.
fn motion(code: KeyCode, page: usize) -> isize {
    match code {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -(page as isize),
        KeyCode::PageDown => page as isize,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => 0,
    }
}
