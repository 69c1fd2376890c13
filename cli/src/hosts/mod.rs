//! The coding agents that turnback works with: setting each up, and answering its calls.

pub mod extension;
pub mod hook;
pub mod install;

mod hook_file;
mod package;
mod report;

pub mod failures;
mod files;
pub mod version;

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Host {
    Pi,
    Omp,
    Claude,
    Codex,
    Gemini,
    Cursor,
    Opencode,
}

impl Host {
    /// As typed on the command line, which is also the name of its program.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub fn title(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Pi => ("pi", "Pi"),
            Self::Omp => ("omp", "omp"),
            Self::Claude => ("claude", "Claude Code"),
            Self::Codex => ("codex", "Codex"),
            Self::Gemini => ("gemini", "Gemini CLI"),
            Self::Cursor => ("cursor", "Cursor"),
            Self::Opencode => ("opencode", "OpenCode"),
        }
    }

    /// The events that run `turnback hook`: before a prompt, and at the end of its turn.
    fn events(self) -> Option<[&'static str; 2]> {
        match self {
            Self::Pi | Self::Omp => None,
            Self::Claude | Self::Codex => Some(["UserPromptSubmit", "Stop"]),
            Self::Gemini => Some(["BeforeAgent", "AfterAgent"]),
            Self::Cursor => Some(["beforeSubmitPrompt", "stop"]),
            Self::Opencode => Some(["chat.message", "session.idle"]),
        }
    }
}
