//! After each batch of random changes, the watcher's tree is that of a sweep into an empty store.
//!
//! `TURNBACK_TEST_SEED` and `TURNBACK_TEST_OPERATIONS` choose another or a longer run.

use std::process::Stdio;

use rustix::process::{Signal, kill_process};

use super::churn::Churn;
use super::{Paused, Watched, flood, wait_for_exit};
use crate::scan::tunable;

/// A new project is begun after so many changes.
const PER_PROJECT: u64 = 2500;

#[derive(Debug, Default)]
struct Tally {
    operations: u64,
    batches: u64,
    by_watcher: u64,
}

fn churn(seed: u64, operations: u64, tally: &mut Tally) {
    let project = Watched::after(if seed.is_multiple_of(4) { "" } else { "git init -q" });
    let (mut churn, mut pid) = (Churn::new(&project, seed), project.start());
    let end = tally.operations + operations;
    while tally.operations < end {
        let (count, upset) = (churn.rng.u64(1..40), churn.rng.u8(..100));
        // A watcher that lags reads its events against a tree that has moved on.
        let paused = (upset < 30).then(|| Paused::new(pid));
        (0..count).for_each(|_| churn.step());
        churn.open_ignore_files();
        let context = format!("seed {seed}, batch {}, upset {upset}", tally.batches);
        match upset {
            0 => flood(&project.root),
            1 => project.assert_exact(&project.take(), &context),
            30 => {
                kill_process(pid, Signal::KILL).unwrap();
                wait_for_exit(pid);
                pid = project.start();
            }
            31..=38 => {
                let fault = format!("kill:{}", churn.rng.u8(..40));
                let mut doomed = project.run(&["snapshot"]);
                doomed
                    .env("TURNBACK_FAULT", fault)
                    .envs((upset < 34).then_some(("TURNBACK_FAULT_HURRY", "1")));
                doomed.output().unwrap();
            }
            _ => {}
        }
        drop(paused);
        let mut other = project.run(&["--session", "other", "snapshot"]);
        let other = (upset > 94).then(|| other.stdout(Stdio::piped()).spawn().unwrap());
        let snapshot = project.take();
        if let Some(other) = other {
            let other: serde_json::Value =
                serde_json::from_slice(&other.wait_with_output().unwrap().stdout).unwrap();
            assert_eq!(other["tree"], snapshot["tree"], "{context}");
        }
        project.assert_exact(&snapshot, &context);
        tally.operations += count;
        tally.batches += 1;
        tally.by_watcher += u64::from(snapshot["scan"] == "watcher");
    }
}

#[test]
fn the_watcher_agrees_with_a_fresh_sweep() {
    let operations = tunable("TURNBACK_TEST_OPERATIONS", 1000);
    let (mut seed, mut tally) = (tunable("TURNBACK_TEST_SEED", 1), Tally::default());
    while tally.operations < operations {
        churn(seed, PER_PROJECT.min(operations - tally.operations), &mut tally);
        println!("up to seed {seed}: {tally:?}");
        seed += 1;
    }
    assert!(tally.by_watcher * 2 > tally.batches, "too many snapshots swept: {tally:?}");
}
