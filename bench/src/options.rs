//! The harness's command line.

use std::path::{Path, PathBuf};

use clap::{Parser, value_parser};

use crate::tools::Peer;

/// Times turnback beside the peers that are installed, and prints a Markdown report.
#[derive(Parser)]
#[command(bin_name = "bench/run")]
pub struct Options {
    /// Suites to run; `linux` also selects every `linux-*` [default: all]
    pub suites: Vec<String>,
    /// List the selected suites and exit
    #[arg(long)]
    pub list: bool,
    /// Build the corpora of the selected suites and exit
    #[arg(long)]
    pub prepare: bool,
    /// Print the report and draw the chart from saved results, and exit
    #[arg(long, value_name = "JSON")]
    pub report: Option<PathBuf>,

    /// The binary to measure [default: the one beside the harness]
    #[arg(long, value_name = "PATH")]
    pub turnback: Option<PathBuf>,
    /// Peers to leave out
    #[arg(long, value_name = "PEERS", value_delimiter = ',')]
    pub skip: Vec<Peer>,
    /// Rounds of an ordinary scenario
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// Rounds of a scenario with the watcher
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(1..))]
    pub watched_rounds: u32,
    /// Rounds of a scenario that takes seconds
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    pub long_rounds: u32,
    /// Multiplies the size of the `input-*` corpora
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub scale: u16,

    /// Holds the corpora, the tools' stores and results.json
    #[arg(long, value_name = "DIR", default_value_os_t = in_repository("target/bench"))]
    pub work: PathBuf,
    /// Where to draw the chart, if the run measured every `tree-*` suite
    #[arg(long, value_name = "SVG", default_value_os_t = in_repository("docs/scaling.svg"))]
    pub chart: PathBuf,
    /// The Linux source archive
    #[arg(long, value_name = "TAR", default_value = "/usr/src/linux-source-6.1.tar.xz")]
    pub linux: PathBuf,

    /// Print the milliseconds that it takes to stat every file below a directory
    #[arg(long, hide = true)]
    pub stat_floor: Option<PathBuf>,
    /// Time one call of the library in the current directory
    #[arg(long, hide = true, num_args = 1..)]
    pub library: Option<Vec<String>>,
}

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}
