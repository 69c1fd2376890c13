//! A scratch home and project, and ways to run programs in them.

mod copy;
mod terminal;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub use copy::{Copy, Item};
pub use terminal::Terminal;

pub const TURNBACK: &str = env!("CARGO_BIN_EXE_turnback");

pub struct Sandbox {
    /// Holds `home`, `root` and whatever else a test puts beside them.
    pub dir: PathBuf,
    pub home: PathBuf,
    pub root: PathBuf,
    _guard: TempDir,
}

/// How a program ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// A plain, empty project.
    pub fn new() -> Self {
        let guard = tempfile::Builder::new().prefix("turnback-test-").tempdir().unwrap();
        let dir = guard.path().canonicalize().unwrap();
        let (home, root) = (dir.join("home"), dir.join("project"));
        fs::create_dir(&home).unwrap();
        fs::create_dir(&root).unwrap();
        let config = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n\
                      [maintenance]\nauto = false\n";
        fs::write(home.join(".gitconfig"), config).unwrap();
        Self { dir, home, root, _guard: guard }
    }

    /// A project that is a repository without commits.
    pub fn with_git() -> Self {
        let sandbox = Self::new();
        sandbox.git(&["init", "-q"]);
        sandbox
    }

    /// A program in the project, with nothing of the caller's environment but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &self.home);
        command.envs([("TURNBACK_WATCH", "off"), ("GIT_CONFIG_NOSYSTEM", "1"), ("TZ", "UTC")]);
        command.current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn turnback(&self, args: &[&str]) -> Command {
        let mut command = self.command(TURNBACK);
        command.args(args);
        command
    }

    /// Runs turnback, which must succeed, and returns what it printed.
    pub fn ok(&self, args: &[&str]) -> String {
        Ran::of(&mut self.turnback(args)).ok()
    }

    /// Runs turnback with `--json`, which must succeed.
    pub fn json(&self, args: &[&str]) -> Value {
        Ran::of(self.turnback(&["--json"]).args(args)).json()
    }

    /// Runs turnback with `--json`, which must fail in this way, and returns the error.
    pub fn fails(&self, args: &[&str], code: i32, kind: &str) -> Value {
        Ran::of(self.turnback(&["--json"]).args(args)).error(code, kind)
    }

    /// Takes a checkpoint and returns its id.
    pub fn snapshot(&self) -> String {
        self.json(&["snapshot"])["id"].as_str().unwrap().to_owned()
    }

    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.command("git").args(args)).ok()
    }

    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", script])).ok()
    }

    /// Writes a file in the project, making its directories.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// The project as it is now, without any `.git`.
    pub fn copy(&self) -> Copy {
        Copy::of(&self.root)
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn error(self, code: i32, kind: &str) -> Value {
        assert_eq!(self.code, Some(code), "{self:#?}");
        let error = serde_json::from_str::<Value>(&self.stdout).unwrap()["error"].take();
        assert_eq!(error["kind"], kind, "{error:#}");
        error
    }
}
