//! What a snapshot captures, and what it says it left out.

mod left_out;
mod oracle;
mod patterns;
mod repositories;
mod settings;
mod stat_cache;

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use bstr::{BString, ByteSlice};

use crate::support::{Sandbox, TURNBACK};

/// A number that the environment may override, for a longer or another random run.
pub fn tunable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(std::ffi::OsStr::from_bytes(bytes))
}

/// The sorted names that a program prints, each ended by a NUL.
fn names(command: &mut Command) -> Vec<BString> {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", output.stderr.as_bstr());
    let mut names: Vec<BString> =
        output.stdout.split_str("\0").filter(|name| !name.is_empty()).map(BString::from).collect();
    names.sort();
    names
}

/// turnback, bound by permission bits even when the tests run as root.
pub fn unprivileged(sandbox: &Sandbox, args: &[&str]) -> Command {
    if !rustix::process::geteuid().is_root() {
        return sandbox.turnback(args);
    }
    let mut command = sandbox.command("setpriv");
    command.args(["--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search", TURNBACK]).args(args);
    command
}

/// Takes a snapshot, and returns its files on one line.
fn covered(sandbox: &Sandbox) -> String {
    sandbox.ok(&["ls", &sandbox.snapshot()]).trim_end().replace('\n', " ")
}

/// What a snapshot reports as left out, as `path:reason` on one line.
fn skipped(snapshot: &serde_json::Value) -> String {
    let entries = snapshot["skipped"].as_array().unwrap().iter();
    Vec::from_iter(entries.map(|each| ["path", "reason"].map(|key| each[key].as_str().unwrap()).join(":")))
        .join(" ")
}
