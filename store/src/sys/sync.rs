//! Makes what was written durable.
//!
//! On macOS, `fsync` only hands data to the drive. `F_FULLFSYNC`, which the standard library's
//! syncs use there, also empties the drive's cache, of everything that was handed to it before.

use std::fs::File;
use std::io;

use rustix::io::Errno;

use super::fault;

pub fn sync_file(file: &File) -> io::Result<()> {
    fault::step()?;
    or_plain_sync(file, file.sync_all())
}

/// Leaves out the metadata that reading the file does not depend on.
pub(super) fn sync_data(file: &File) -> io::Result<()> {
    or_plain_sync(file, file.sync_data())
}

/// Network and FUSE mounts on macOS lack the full sync, so a plain one is all that can be had.
fn or_plain_sync(file: &File, full: io::Result<()>) -> io::Result<()> {
    match full.as_ref().err().and_then(Errno::from_io_error) {
        Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) if cfg!(target_os = "macos") => {
            Ok(rustix::fs::fsync(file)?)
        }
        _ => full,
    }
}

/// Makes sure that the next [`sync_file_system`] takes this file in. Linux needs no telling.
pub fn sync_later(file: &File) -> io::Result<()> {
    if cfg!(target_os = "linux") { Ok(()) } else { Ok(rustix::fs::fsync(file)?) }
}

/// Makes durable all that [`sync_later`] was given on the file system that `file` is on.
#[cfg(target_os = "linux")]
pub(super) fn sync_file_system(file: &File) -> io::Result<()> {
    fault::step()?;
    Ok(rustix::fs::syncfs(file)?)
}

#[cfg(not(target_os = "linux"))]
pub(super) use sync_file as sync_file_system;
