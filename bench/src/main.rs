//! Times turnback beside its peers. `docs/benchmarks.md` describes the method.

mod arena;
mod corpus;
mod files;
mod options;
mod report;
mod results;
mod sandbox;
mod suites;
mod tools;

use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use arena::Arena;
use corpus::Project;
use options::Options;
use results::Results;
use suites::Suite;

fn main() -> Result<()> {
    let mut options = Options::parse();
    if let Some(root) = &options.stat_floor {
        println!("{}", results::milliseconds(tools::stat_every_file(root)?));
        return Ok(());
    }
    if let Some(words) = &options.library {
        return tools::Library::serve(words);
    }
    if let Some(saved) = &options.report {
        return report::publish(&Results::load(saved)?, &options.chart);
    }

    let suites = suites::select(&options.suites, options.scale.into())?;
    if options.list {
        suites.iter().for_each(|suite| println!("{:22}{}", suite.name, suite.about));
        return Ok(());
    }

    fs::create_dir_all(&options.work)?;
    options.work = options.work.canonicalize()?;
    let lock = fs::File::create(options.work.join("lock"))?;
    lock.try_lock().context("another run is using the work directory")?;

    let groups = suites.chunk_by(|a, b| a.corpus == b.corpus);
    if options.prepare {
        for group in groups {
            Project::borrow(group[0].corpus, &options.work, &options.linux)?.give_back()?;
        }
        return Ok(());
    }

    let binary = match &options.turnback {
        Some(path) => std::path::absolute(path)?,
        None => env::current_exe()?.with_file_name("turnback"),
    };
    let mut results = Results::new(tools::versions(&binary, &options.skip)?);
    for group in groups {
        let outcome = Arena::open(group[0].corpus, &binary, &options, &mut results)
            .and_then(|arena| run_group(group, arena));
        if let Err(error) = outcome {
            results.fail(&group[0].corpus.to_string(), &error);
        }
        results.save(&options.work.join("results.json"))?;
    }
    report::publish(&results, &options.chart)?;
    ensure!(results.failures.is_empty(), "some suites failed");
    Ok(())
}

/// Runs suites that share a corpus, and so its first snapshots. A failure ends only its own suite.
fn run_group(suites: &[Suite], mut arena: Arena) -> Result<()> {
    for suite in suites {
        let start = Instant::now();
        eprintln!("running {}", suite.name);
        match (suite.run)(&mut arena) {
            Ok(()) => eprintln!("finished {} in {:.0?}", suite.name, start.elapsed()),
            Err(error) => arena.results.fail(suite.name, &error),
        }
    }
    arena.project.give_back()
}
