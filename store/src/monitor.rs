//! What a running operation tells its caller, and how the caller stops it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use crate::error::{Error, Result};

/// Shared between a workspace and whoever shows its progress. Safe to read from any thread.
#[derive(Debug, Default)]
pub struct Monitor {
    activity: Mutex<(&'static str, Option<u64>)>,
    files: AtomicU64,
    bytes: AtomicU64,
    notices: Mutex<Vec<String>>,
    stop: Arc<AtomicBool>,
}

/// How far the current activity has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What is being done, such as `reading`.
    pub activity: &'static str,
    /// Files finished.
    pub files: u64,
    /// Bytes finished.
    pub bytes: u64,
    /// Bytes in all, where that is known beforehand.
    pub total_bytes: Option<u64>,
}

impl Monitor {
    /// How far the current activity has come.
    pub fn progress(&self) -> Progress {
        let (activity, total_bytes) = *self.activity.lock();
        Progress { activity, files: self.files.load(Relaxed), bytes: self.bytes.load(Relaxed), total_bytes }
    }

    /// Takes the warnings so far. They are meant for the user, whether the operation failed or not.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock())
    }

    /// Setting this flag, as a signal handler may, makes a restore roll back and return.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    pub(crate) fn begin(&self, activity: &'static str, total_bytes: Option<u64>) {
        *self.activity.lock() = (activity, total_bytes);
        self.files.store(0, Relaxed);
        self.bytes.store(0, Relaxed);
    }

    pub(crate) fn finished_file(&self) {
        self.files.fetch_add(1, Relaxed);
    }

    pub(crate) fn finished_bytes(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn notice(&self, text: String) {
        let mut notices = self.notices.lock();
        if !notices.contains(&text) {
            notices.push(text);
        }
    }

    pub(crate) fn check_stop(&self) -> Result<()> {
        if self.stop.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}
