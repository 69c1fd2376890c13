//! Which version of a host is on `PATH`.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::Host;

const PATIENCE: Duration = Duration::from_secs(20);

/// The first word of `--version` that looks like one.
pub fn of(host: Host) -> Option<String> {
    let mut command = Command::new(host.name());
    command.arg("--version").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, start) = (command.spawn().ok()?, Instant::now());
    while child.try_wait().ok()?.is_none() {
        if start.elapsed() > PATIENCE {
            let _ = child.kill().and_then(|()| child.wait());
            return None;
        }
        thread::sleep(Duration::from_millis(10));
    }
    let text = io::read_to_string(child.stdout?).ok()?;
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && !".-+".contains(c));
    words.find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(str::to_owned)
}

/// What to do about a version that the extension cannot work with.
pub fn objection(host: Host, version: &str) -> Option<&'static str> {
    (host == Host::Pi && version.starts_with("0."))
        .then_some("The extension needs Pi 1. Update Pi, under Node 22.19 or later.")
}
