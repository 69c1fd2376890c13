//! Walks, measures, compares and removes trees.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

/// Calls `visit` with the regular files of each directory, in a fixed order.
///
/// Leaves out `.git`, and directories so deep that their paths near `PATH_MAX`.
pub fn walk(directory: &Path, visit: &mut impl FnMut(Vec<PathBuf>) -> Result<()>) -> Result<()> {
    let (mut files, mut directories) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(directory).with_context(|| directory.display().to_string())? {
        let entry = entry?;
        let (kind, path) = (entry.file_type()?, entry.path());
        if kind.is_file() {
            files.push(path);
        } else if kind.is_dir() && !path.ends_with(".git") && path.as_os_str().len() < 900 {
            directories.push(path);
        }
    }
    files.sort();
    directories.sort();
    visit(files)?;
    directories.iter().try_for_each(|child| walk(child, visit))
}

/// Whether a file is source code, which no corpus ignores outside Linux's `tools/`.
pub fn is_source(root: &Path, file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "c" || extension == "js")
        && !file.starts_with(root.join("tools"))
}

/// Reads a tree into the page cache, so that the first tool to run does not pay for the others.
pub fn warm(root: &Path) -> Result<()> {
    walk(root, &mut |files| {
        files.par_iter().try_for_each(|file| {
            io::copy(&mut File::open(file)?, &mut io::sink())?;
            Ok(())
        })
    })
}

/// The bytes of the blocks allocated at and below `path`.
pub fn disk_usage(path: &Path) -> Result<u64> {
    let metadata = fs::symlink_metadata(path)?;
    let mut bytes = metadata.blocks() * 512;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            bytes += disk_usage(&entry?.path())?;
        }
    }
    Ok(bytes)
}

/// Checks that `copy` has every source file of `original`, byte for byte.
pub fn check_copy(original: &Path, copy: &Path) -> Result<()> {
    walk(original, &mut |files| {
        files.par_iter().filter(|file| is_source(original, file)).try_for_each(|file| {
            let twin = copy.join(file.strip_prefix(original)?);
            let bytes = fs::read(&twin).with_context(|| twin.display().to_string())?;
            ensure!(bytes == fs::read(file)?, "{} has the wrong bytes", twin.display());
            Ok(())
        })
    })
}

/// Removes whatever is at `path`, if anything.
pub fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        _ => fs::remove_file(path),
    }
    .with_context(|| format!("cannot remove {}", path.display()))
}
