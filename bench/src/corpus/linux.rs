//! The Linux source tree, from Debian's `linux-source-6.1` package.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::sandbox::{Sandbox, Timed};

pub fn unpack(sandbox: &Sandbox, archive: &Path) -> Result<()> {
    ensure!(
        archive.exists(),
        "{} is missing: install Debian's linux-source-6.1, or pass --linux",
        archive.display()
    );
    sandbox
        .command("tar")
        .args(["--strip-components=1", "--no-same-owner", "-xf"])
        .arg(std::path::absolute(archive)?)
        .run()?;

    // Debian appends rules that ignore the whole tree.
    let path = sandbox.root.join(".gitignore");
    if let Some((upstream, _)) = fs::read_to_string(&path)?.split_once("#\n# Debian packaging") {
        fs::write(&path, upstream)?;
    }
    Ok(())
}
