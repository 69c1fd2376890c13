//! The command line. Help, the manual page and completions all come from this definition.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

use crate::hosts;

const AFTER_HELP: &str = "\
An ID is any unique prefix of a checkpoint's id.

Exit codes: 0 done, 1 failed, 2 wrong usage, 3 refused for safety with nothing changed.";

/// Checkpoints a working directory before every prompt to a coding agent, and takes turns back.
///
/// Set it up in your agent with `turnback install HOST`, or wrap any command in `turnback run`. Then
/// `turnback undo` takes back the last turn, and `turnback rewind` lets you pick one. There is no
/// `init`, and checkpoints are kept outside the project.
#[derive(Debug, Parser)]
#[command(name = "turnback", version, after_help = AFTER_HELP)]
pub struct Args {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub directory: Option<PathBuf>,
    /// Take DIR as the root, instead of searching upward for one
    #[arg(long, value_name = "DIR", global = true)]
    pub root: Option<PathBuf>,
    /// The session to act in, usually one conversation with an agent
    #[arg(long, value_name = "NAME", env = "TURNBACK_SESSION", global = true, allow_hyphen_values = true)]
    pub session: Option<String>,
    /// Print results and errors as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Record a checkpoint that begins or ends a turn
    Snapshot(Snapshot),
    /// Take back what one turn changed, and only that
    Undo(Undo),
    /// Take back the latest undo or restore
    Redo(Redo),
    /// Make the worktree, or some paths, as they were at a checkpoint
    Restore(Restore),
    /// Pick a turn to go back to or to undo, with a preview of its changes
    Rewind,
    /// Show the history, newest first
    Log(Log),
    /// Show what changed since the latest checkpoint, and what is not covered
    Status,
    /// Show changes as a patch that `git apply` takes
    Diff(Diff),
    /// List the files and symlinks in a checkpoint
    Ls {
        /// The checkpoint
        id: String,
        /// End each name with a NUL and leave it unescaped
        #[arg(short = 'z')]
        nul: bool,
    },
    /// Print one file from a checkpoint
    Cat {
        /// The checkpoint
        id: String,
        /// The file, or a symlink whose target to print
        path: PathBuf,
    },
    /// Write a checkpoint into a new or empty directory
    Export {
        /// The checkpoint
        id: String,
        /// Where to write it
        dir: PathBuf,
    },
    /// Run a command as one turn
    Run(Run),
    /// Control the process that makes snapshots of a large tree instant
    #[command(subcommand)]
    Watch(Watch),
    /// Delete old checkpoints now, and give their space back
    Gc(Gc),
    /// Check every object in the store, and name what any damage affects
    Verify {
        /// Keep what is sound, and refill what the worktree still has
        #[arg(long)]
        repair: bool,
    },
    /// Keep a checkpoint and its turn, whatever their age
    Pin {
        /// The checkpoint
        id: String,
    },
    /// Let a checkpoint expire again
    Unpin {
        /// The checkpoint
        id: String,
    },
    /// Delete checkpoints, the session named with --session, or a store
    Forget(Forget),
    /// List the stores, with their roots and sessions
    Stores {
        /// Only this root's store
        #[arg(long)]
        here: bool,
    },
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man {
        /// Write it into this directory instead, with a page for each command
        dir: Option<PathBuf>,
    },
    /// Check the store, the watcher, git and the agents, and say how to mend what is wrong
    Doctor,
    /// Make an agent take a checkpoint before every prompt
    Install(hosts::install::Install),
    /// Take turnback out of an agent again
    Uninstall(hosts::install::Install),
    /// Take a checkpoint for an agent, which runs this; always exits 0
    Hook(hosts::hook::Hook),
    /// Run by the extension for Pi and omp
    #[command(hide = true, subcommand)]
    Extension(hosts::extension::Request),
    /// Started by turnback itself
    #[command(hide = true)]
    Background { task: Task },
}

#[derive(Debug, clap::Args)]
pub struct Snapshot {
    /// What the turn is about, usually the prompt; `-` reads standard input
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<OsString>,
    /// End the session's turn, instead of beginning one
    #[arg(long)]
    pub end: bool,
    /// The agent's process; while it lives, the session counts as in use
    #[arg(long)]
    pub pid: Option<u32>,
}

// What restore, undo and redo have in common. A doc comment here would replace their descriptions.
#[derive(Debug, clap::Args)]
pub struct Caution {
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// If git's HEAD has moved, change files only instead of refusing
    #[arg(long)]
    pub allow_head_mismatch: bool,
}

#[derive(Debug, clap::Args)]
pub struct Restore {
    /// The checkpoint to go back to
    pub id: String,
    /// Only these paths
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub caution: Caution,
}

#[derive(Debug, clap::Args)]
pub struct Undo {
    /// Either end of the turn [default: the newest that changed something and is not undone]
    pub id: Option<String>,
    /// Take back all of that session's turns back to this one, in one step
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    pub to: Option<String>,
    #[command(flatten)]
    pub reversal: Reversal,
}

#[derive(Debug, clap::Args)]
pub struct Redo {
    /// Either checkpoint of the undo or restore [default: the latest]
    pub id: Option<String>,
    #[command(flatten)]
    pub reversal: Reversal,
}

// What undo and redo have in common.
#[derive(Debug, clap::Args)]
pub struct Reversal {
    #[command(flatten)]
    pub caution: Caution,
    /// Take the old content where later changes conflict, or may be someone else's
    #[arg(long)]
    pub overwrite: bool,
    /// Only these paths
    #[arg(last = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct Log {
    /// Show at most N [default: 20 on a terminal, else all]
    #[arg(short = 'n', value_name = "N")]
    pub limit: Option<usize>,
    /// With --json, list turns and restores with their line counts, instead of checkpoints
    #[arg(long)]
    pub turns: bool,
}

#[derive(Debug, clap::Args)]
pub struct Diff {
    /// The older checkpoint [default: the latest]
    pub a: Option<String>,
    /// The newer checkpoint [default: the worktree]
    #[arg(conflicts_with = "turn")]
    pub b: Option<String>,
    /// Show what turn A did [default: the latest turn]
    #[arg(long)]
    pub turn: bool,
    /// Show only each file's lines added and removed
    #[arg(long)]
    pub stat: bool,
    /// Only these paths
    #[arg(last = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct Run {
    /// What the turn is about [default: the command]
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Debug, clap::Args)]
pub struct Gc {
    /// Keep this root's newest N checkpoints [default: the keep_last setting]
    #[arg(long, value_name = "N")]
    pub keep_last: Option<u64>,
    /// Also keep those younger than D days [default: the keep_days setting]
    #[arg(long, value_name = "D")]
    pub keep_days: Option<u64>,
    /// Show what would go, and delete nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Debug, clap::Args)]
pub struct Forget {
    /// The checkpoints to delete
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// Delete this store, or with --session only that session in it
    #[arg(long, value_name = "ID", conflicts_with = "ids")]
    pub store: Option<String>,
    /// Delete pinned checkpoints too
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Subcommand)]
pub enum Watch {
    /// Start the root's watcher, and return once it is ready
    Start,
    /// Stop the root's watcher
    Stop,
    /// Say whether a watcher is running
    Status,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Task {
    Watch,
    Upkeep,
}

/// For a command line that does not parse.
pub fn asks_for_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}
