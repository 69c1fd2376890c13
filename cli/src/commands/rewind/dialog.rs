//! What stands in front of the list: help, a plan to confirm, or a refusal and the ways forward.

use ratatui::crossterm::event::KeyCode;
use turnback_store::{Checkpoint, Error, LogEntry, Restored, Result};

use super::work::{Action, Request};
use crate::commands::restore;
use crate::output::{Output, local_time, plural};

const HELP: &str = "\
↑ ↓  j k    move; also PgUp, PgDn, Home and End
Tab         go from turns to files to diff
Ctrl-D, -U  scroll the diff; ← and → go sideways
/           search prompts, sessions and ids
p           show the whole prompt
d           show this turn's changes, or all since
Space, a    choose a file; choose all or none

r, Enter    restore to just before this turn
R           restore to just after it
u           undo only this turn, and keep later work
q, Esc      leave

r, R and u show their plan first, and keep to the chosen files if there are any. \
`turnback redo` takes them back.";

pub struct Dialog {
    pub title: String,
    pub text: String,
    pub choices: Vec<Choice>,
    pub row: usize,
}

pub struct Choice {
    pub key: KeyCode,
    pub label: &'static str,
    pub step: Step,
}

#[derive(Clone)]
pub enum Step {
    Ask(Request),
    ChooseFiles,
    Back,
}

impl Dialog {
    fn new(title: &str, text: String, mut choices: Vec<Choice>) -> Self {
        choices.push(Choice { key: KeyCode::Esc, label: "back", step: Step::Back });
        Self { title: title.into(), text, choices, row: 0 }
    }

    pub fn help() -> Self {
        Self::new("Keys", HELP.into(), Vec::new())
    }

    pub fn prompt(entry: &LogEntry) -> Self {
        let Checkpoint { id, time, session, message, .. } = &entry.span.begin;
        let (id, time, message) = (id.short(), local_time(*time), message.replace('\t', "    "));
        Self::new("Prompt", format!("{id} at {time} in session {session}\n\n{message}"), Vec::new())
    }

    pub fn failure(error: &Error) -> Self {
        Self::new("Failed", error.to_string(), Vec::new())
    }

    /// What follows a dry run, or a real one that failed.
    pub fn after(request: Request, result: &Result<Restored>) -> Self {
        match result {
            Ok(plan) => {
                let text = Output::text(|out| restore::print(out, plan, request.verb()));
                let step = Step::Ask(Request { is_dry_run: false, ..request });
                Self::new(
                    &format!("Plan: {}", plural(plan.changes.len(), "change")),
                    text,
                    vec![Choice { key: KeyCode::Enter, label: "go ahead", step }],
                )
            }
            Err(error) if error.is_refusal() => {
                Self::new("Refused", error.to_string(), ways_forward(request, error))
            }
            Err(error) => Self::failure(error),
        }
    }
}

/// Each leads to a plan, so that nothing is forced unseen.
fn ways_forward(request: Request, refusal: &Error) -> Vec<Choice> {
    let again = Request { is_dry_run: true, ..request };
    let choice = |key, label, step| Choice { key: KeyCode::Char(key), label, step };
    let choose_files = choice('f', "choose files", Step::ChooseFiles);
    let retry = choice('t', "try again", Step::Ask(again.clone()));
    match refusal.kind() {
        "head_mismatch" => {
            vec![
                choice('a', "change files only", Step::Ask(Request { allow_head_mismatch: true, ..again })),
                retry,
            ]
        }
        "conflict" | "overlap" if again.action != Action::Restore && !again.overwrite => {
            vec![
                choice('o', "overwrite", Step::Ask(Request { overwrite: true, ..again })),
                choose_files,
                retry,
            ]
        }
        "in_the_way" => vec![choose_files, retry],
        _ => vec![retry],
    }
}
