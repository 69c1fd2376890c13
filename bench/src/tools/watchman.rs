//! A private Watchman server for jj.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::sandbox::{Sandbox, Timed};

const START_TIMEOUT: Duration = Duration::from_secs(10);

/// Killed on drop.
pub struct Watchman {
    sandbox: Sandbox,
    server: Child,
}

impl Watchman {
    /// Returns once the server has crawled the root.
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let server = command(sandbox)
            .args(["--foreground", "--no-save-state"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let watchman = Self { sandbox: sandbox.clone(), server };

        let ask = |args| command(sandbox).args(["--no-spawn", "--no-local"]).args(args).run();
        let start = Instant::now();
        while ask(&["version"][..]).is_err() {
            ensure!(start.elapsed() < START_TIMEOUT, "Watchman did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        let answer = ask(&["watch", "."])?.json()?;
        ensure!(answer["error"].is_null(), "Watchman cannot watch: {answer}");
        Ok(watchman)
    }

    pub fn socket(&self) -> PathBuf {
        file(&self.sandbox, "sock")
    }

    pub fn peak_bytes(&self) -> Result<u64> {
        super::peak_bytes(self.server.id().into())
    }
}

impl Drop for Watchman {
    fn drop(&mut self) {
        // These fail only if the server is gone already.
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn command(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command("watchman");
    for (flag, kind) in
        [("--sockname", "sock"), ("--logfile", "log"), ("--pidfile", "pid"), ("--statefile", "state")]
    {
        command.arg(flag).arg(file(sandbox, kind));
    }
    command.env("WATCHMAN_CONFIG_FILE", file(sandbox, "json"));
    command
}

fn file(sandbox: &Sandbox, kind: &str) -> PathBuf {
    sandbox.scratch.join("watchman").with_extension(kind)
}
