//! "What has changed since this token?", and the process that answers it.
//!
//! The watcher is only a journal of paths. It never opens a store, so it can be killed at any
//! time, and whenever it cannot vouch for an answer the scan sweeps instead.

#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "the serving half is not used there"))]
mod endpoint;
#[cfg(target_os = "linux")]
mod linux;

use serde::{Deserialize, Serialize};

pub use endpoint::Endpoint;
#[cfg(target_os = "linux")]
pub use linux::serve;

use crate::path::RelPath;
use crate::scope::Look;

/// Whether this platform has a watcher.
pub const IS_SUPPORTED: bool = cfg!(target_os = "linux");

#[cfg(not(target_os = "linux"))]
pub fn serve(_: &Endpoint, _: &std::path::Path, _: crate::rules::Outer) -> crate::Result<()> {
    Ok(())
}

/// A position in one watcher's journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    journal: u64,
    position: u64,
    /// The device and inode of the directory that is watched.
    pub root: (u64, u64),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    /// What to ask with next time, once a scan that began after this answer has finished.
    pub token: Option<Token>,
    /// Why `paths` may not be all.
    pub doubt: Option<String>,
    pub paths: Vec<(RelPath, Look)>,
}

impl Changes {
    pub fn unknown(why: impl Into<String>) -> Self {
        Self { doubt: Some(why.into()), ..Self::default() }
    }
}

/// What a running watcher says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatcherStatus {
    /// Its process id.
    pub pid: u32,
    /// How many directories it watches.
    pub directories: u64,
    /// Why it cannot watch, if it cannot. Snapshots then sweep.
    pub problem: Option<String>,
    /// Why the last snapshot that asked had to sweep, if it did.
    pub last_doubt: Option<String>,
}
