//! Runs git so that it takes no optional lock, and runs nothing that a repository names.

use std::ffi::OsStr;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdout, Command, ExitStatus, Stdio};

use bstr::ByteSlice;

use crate::error::{Error, Result};
use crate::path::Printable;

/// These say which configuration the user's own git reads. Every other `GIT_*` variable is
/// about some other repository or index, as it is when an agent runs inside a git hook.
const KEPT_VARIABLES: [&str; 3] = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

const OVERRIDES: [&str; 6] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "protocol.allow=never",
    // Writing a split index could expire the shared file that the user's index still needs.
    "core.splitIndex=false",
    "core.fsync=loose-object",
    "core.fsyncMethod=fsync",
];

pub struct Git {
    command: Command,
    name: &'static str,
    input: Vec<u8>,
}

impl Git {
    /// `words` is the subcommand and its fixed options.
    pub fn new(git_dir: &Path, work_tree: &Path, words: &'static str) -> Self {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_")
                && !KEPT_VARIABLES.iter().any(|kept| name == *kept)
            {
                command.env_remove(name);
            }
        }
        command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", work_tree).current_dir(work_tree);
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")]);
        // An id must stand for its own content, as it does for gitoxide.
        command.env("GIT_NO_REPLACE_OBJECTS", "1");
        command.args(OVERRIDES.iter().flat_map(|setting| ["-c", setting])).args(words.split(' '));
        // Ctrl-C is ours to handle: git may be in the midst of a roll-back.
        command.process_group(0);
        Self { command, name: words.split(' ').next().unwrap_or(words), input: Vec::new() }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    pub fn output(self) -> Result<Vec<u8>> {
        let name = self.name;
        self.answer()?.ok_or_else(|| failure(name, "it exited with code 1"))
    }

    /// The output without its final newline.
    pub fn line(self) -> Result<Vec<u8>> {
        self.output().map(without_newline)
    }

    /// The output, or `None` where git says no by exiting with code 1.
    pub fn answer(self) -> Result<Option<Vec<u8>>> {
        let name = self.name;
        let (output, status) = self.stream(|stdout| {
            let mut output = Vec::new();
            stdout.read_to_end(&mut output).map_err(|error| failure(name, error))?;
            Ok(output)
        })?;
        Ok(status.success().then_some(output))
    }

    /// Lets `read` take the output as it comes. The status is success, or a silent exit code 1.
    pub fn stream<T>(
        mut self,
        read: impl FnOnce(&mut BufReader<ChildStdout>) -> Result<T>,
    ) -> Result<(T, ExitStatus)> {
        let name = self.name;
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawned = crate::sys::fault::step().and_then(|()| self.command.spawn());
        let mut child = spawned.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => failure(name, "git is not installed"),
            _ => failure(name, error),
        })?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };
        let mut complaint = Vec::new();
        // Any of the three pipes can fill up. A failure to use one shows in git's status.
        let value = std::thread::scope(|threads| {
            if self.input.is_empty() {
                drop(stdin);
            } else {
                threads.spawn(move || stdin.write_all(&self.input));
            }
            threads.spawn(|| stderr.read_to_end(&mut complaint));
            read(&mut BufReader::with_capacity(64 << 10, stdout))
        });
        let status = child.wait().map_err(|error| failure(name, error))?;
        match (value, complaint.lines().next_back()) {
            (Err(error), _) if !matches!(error, Error::Git { .. }) => Err(error),
            (_, Some(last_line))
                if !status.success() && (status.code() != Some(1) || !last_line.starts_with(b"warning")) =>
            {
                Err(failure(name, Printable(last_line)))
            }
            (_, None) if !matches!(status.code(), Some(0 | 1)) => Err(failure(name, status)),
            (value, _) => Ok((value?, status)),
        }
    }
}

pub fn failure(command: &str, message: impl ToString) -> Error {
    Error::Git { command: command.to_owned(), message: message.to_string() }
}

pub fn without_newline(mut output: Vec<u8>) -> Vec<u8> {
    output.pop_if(|byte| *byte == b'\n');
    output
}

/// The fields of output that was asked for with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_inclusive(|byte| *byte == 0).map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}
