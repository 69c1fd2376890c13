//! The least that any sweep can cost: one `stat` a file, with the names known beforehand.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;
use rustix::fs::{AtFlags, statat};

use super::{Snapshot, Tool};
use crate::files;
use crate::sandbox::{Run, Sandbox, Timed};

/// Races as a tool does, so that it meets the same moods of the machine.
pub struct Floor(pub Sandbox);

impl Tool for Floor {
    fn name(&self) -> &'static str {
        "stat"
    }

    fn store(&self) -> PathBuf {
        self.0.scratch.join("stat")
    }

    fn first_snapshot(&self, _roots: &[PathBuf]) -> Result<Run> {
        Ok(self.snapshot()?.run)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let run = self.0.command(std::env::current_exe()?).arg("--stat-floor").arg(&self.0.root).run()?;
        let time = Duration::from_secs_f64(run.output.parse::<f64>()? / 1e3);
        Ok(Snapshot { run: Run { time, ..run }, id: String::new(), state: String::new() })
    }

    /// It captures nothing that could be checked.
    fn snapshot_change(&self, _state: &mut String) -> Result<Run> {
        Ok(self.snapshot()?.run)
    }
}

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
