//! The least that any sweep can cost: one `stat` a file, with the names known beforehand.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;
use rustix::fs::{AtFlags, statat};

use crate::files;

/// Holds every name in memory, so the harness runs it in a process of its own.
pub fn stat_every_file(root: &Path) -> Result<Duration> {
    let mut listings = Vec::new();
    files::walk(root, &mut |files| {
        if let Some(directory) = files.first().and_then(|file| file.parent()) {
            let names = files.iter().filter_map(|file| file.file_name()).map(ToOwned::to_owned);
            listings.push((directory.to_owned(), names.collect::<Vec<_>>()));
        }
        Ok(())
    })?;

    let start = Instant::now();
    listings.par_iter().try_for_each(|(directory, names)| -> Result<()> {
        let directory = File::open(directory)?;
        for name in names {
            statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
        }
        Ok(())
    })?;
    Ok(start.elapsed())
}
