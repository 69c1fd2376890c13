//! How a command's failure becomes a message and an exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::json;
use turnback_store::Error;

use crate::{json, output};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Store(Error),
    Usage(clap::Error),
    /// Standard input or output failed.
    Stream(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Stream(error)
    }
}

impl Failure {
    /// Only our own output counts. A pipe to git that broke is a failure like any other.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Stream(error) if error.kind() == io::ErrorKind::BrokenPipe)
    }

    pub fn report(self, as_json: bool) -> ExitCode {
        let (kind, message, paths, code) = match &self {
            // The reader has all that it wanted.
            _ if self.is_closed_pipe() => return ExitCode::SUCCESS,
            Self::Usage(error) if !as_json || !error.use_stderr() => error.exit(),
            Self::Usage(error) => {
                ("usage", error.to_string().trim_start_matches("error: ").trim_end().into(), Vec::new(), 2)
            }
            Self::Store(error @ Error::Usage(_)) => (error.kind(), error.to_string(), Vec::new(), 2),
            Self::Store(error) => {
                (error.kind(), error.to_string(), error.paths(), if error.is_refusal() { 3 } else { 1 })
            }
            Self::Stream(error) => {
                ("io", format!("cannot use standard input or output: {error}"), Vec::new(), 1)
            }
        };
        if as_json {
            let mut error = json!({ "kind": kind, "message": message });
            json::add_paths(&mut error, "paths", &paths);
            // If even this cannot be written, the exit code still tells.
            let _ = writeln!(io::stdout(), "{}", json!({ "error": error }));
        } else {
            output::error(&message);
        }
        ExitCode::from(code)
    }
}
