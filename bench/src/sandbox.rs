//! Runs and times whole processes, cut off from the user's home directory and configuration.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wait4::Wait4;

/// Background maintenance would run during another tool's time.
const GIT_CONFIG: &str = "\
[user]\nname = Bench\nemail = bench@example.invalid
[init]\ndefaultBranch = main
[gc]\nauto = 0
[maintenance]\nauto = false
";

/// A child's peak memory counts from the harness's own, so the harness must stay small.
const OUTPUT_KEPT: u64 = 1 << 20;

/// The tree that commands run in, and a scratch directory for all that they write elsewhere.
#[derive(Clone)]
pub struct Sandbox {
    pub root: PathBuf,
    pub scratch: PathBuf,
}

impl Sandbox {
    /// Empties `scratch` first.
    pub fn new(root: &Path, scratch: &Path) -> Result<Self> {
        crate::files::remove(scratch)?;
        fs::create_dir_all(scratch.join("home"))?;
        fs::write(scratch.join("home/.gitconfig"), GIT_CONFIG)?;
        Ok(Self { root: root.into(), scratch: scratch.into() })
    }

    /// The same scratch directory, for another tree.
    pub fn at(&self, root: &Path) -> Self {
        Self { root: root.into(), scratch: self.scratch.clone() }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // A program that has to be searched for is started by a slower call, which would favour turnback.
        let mut command = Command::new(which::which(&program).unwrap_or_else(|_| program.as_ref().into()));
        command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.scratch.join("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    /// Runs git on the tree's own repository.
    pub fn git(&self, args: &[&str]) -> Result<Run> {
        self.command("git").args(args).run()
    }

    /// Flushes earlier writes, so that the next timed command does not pay for them.
    pub fn flush(&self) -> Result<()> {
        Ok(rustix::fs::syncfs(fs::File::open(&self.scratch)?)?)
    }
}

/// A process that succeeded.
pub struct Run {
    pub time: Duration,
    pub peak_bytes: u64,
    /// The start of its standard output, trimmed.
    pub output: String,
}

impl Run {
    /// Counts two processes as one step, with the output of the second.
    pub fn then(self, next: Run) -> Run {
        Run {
            time: self.time + next.time,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
            output: next.output,
        }
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.output).with_context(|| format!("not JSON: {:.200}", self.output))
    }
}

pub trait Timed {
    /// Times the command from spawn to exit. Any exit code but 0 is an error.
    fn run(&mut self) -> Result<Run>;
}

impl Timed for Command {
    fn run(&mut self) -> Result<Run> {
        // With pipes, the time would depend on how fast the harness reads.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        self.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);

        let start = Instant::now();
        let exit = self.spawn().and_then(|child| child.wait4());
        let time = start.elapsed();

        let exit = exit.with_context(|| format!("cannot run {}", describe(self)))?;
        let output = read_start(stdout)?;
        ensure!(
            exit.status.success(),
            "{}: {}: {:.300} {output:.300}",
            describe(self),
            exit.status,
            read_start(stderr)?
        );
        Ok(Run { time, peak_bytes: exit.rusage.maxrss, output })
    }
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    format!("`{}`", words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" "))
}

fn read_start(mut file: fs::File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(OUTPUT_KEPT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
