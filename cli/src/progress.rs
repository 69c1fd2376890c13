//! A progress bar for work that turns out to be long.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use turnback_store::{Monitor, Progress};

use crate::output::plural;

/// Most work is over before this, and draws nothing.
const FIRST_DRAW: Duration = Duration::from_millis(300);
const REDRAW: Duration = Duration::from_millis(100);

pub fn show<T>(monitor: &Monitor, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(move || {
            let (bar, mut pause) = (ProgressBar::no_length(), FIRST_DRAW);
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                draw(&bar, monitor);
                pause = REDRAW;
            }
            if pause == REDRAW {
                bar.finish_and_clear();
            }
        });
        let value = work();
        drop(running);
        value
    })
}

fn draw(bar: &ProgressBar, monitor: &Monitor) {
    let progress = monitor.progress();
    let template = match progress.total_bytes {
        _ if progress.activity.is_empty() => "{spinner} {msg} ({elapsed})",
        Some(_) => "{msg} [{bar:30}] {bytes} of {total_bytes}",
        None => "{spinner} {msg}, {bytes} ({elapsed})",
    };
    bar.set_style(
        ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> "),
    );
    bar.set_length(progress.total_bytes.unwrap_or(0));
    bar.set_position(progress.bytes);
    bar.set_message(describe(monitor));
    bar.tick();
}

/// What is being done, in a few words.
pub fn describe(monitor: &Monitor) -> String {
    match monitor.progress() {
        Progress { activity: "", .. } => "working, or waiting for another turnback".into(),
        Progress { activity, files, .. } => format!("{activity} {}", plural(files, "file")),
    }
}
