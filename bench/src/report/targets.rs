//! Reads `targets.toml`, and judges results against it.

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::results::{Results, Series, Unit};

#[derive(Deserialize)]
pub struct Targets {
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    scenario: String,
    #[serde(flatten)]
    goal: Goal,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Goal {
    Faster { faster: f64, than: Vec<String> },
    Within { within: f64, of: String, r#in: Option<String> },
    Under { under: f64 },
    P99Under { p99_under: f64 },
}

pub struct Verdict {
    pub goal: String,
    /// `None` when the run lacks a figure that the goal needs.
    pub met: Option<bool>,
}

impl Targets {
    pub fn load() -> Result<Self> {
        toml::from_str(include_str!("../../targets.toml")).context("cannot read targets.toml")
    }

    /// One verdict for each target of turnback's series `ours`.
    pub fn judge(&self, ours: &Series, results: &Results) -> Vec<Verdict> {
        let applies = |target: &&Target| match target.scenario.split_once('*') {
            Some((start, end)) => ours.scenario.starts_with(start) && ours.scenario.ends_with(end),
            None => ours.scenario == target.scenario,
        };
        self.targets.iter().filter(applies).map(|target| target.goal.judge(ours, results)).collect()
    }
}

impl Goal {
    fn judge(&self, ours: &Series, results: &Results) -> Verdict {
        let median = |scenario: &str, tool: &str| results.get(scenario, tool).map(Series::median);
        let scale = if matches!(ours.unit, Unit::Bytes) { 1024.0 * 1024.0 } else { 1.0 };
        let (goal, met) = match self {
            Self::Faster { faster, than } => {
                let theirs: Option<Vec<_>> = than.iter().map(|tool| median(&ours.scenario, tool)).collect();
                let goal = match than.join(" and ") {
                    tools if *faster == 1.0 => format!("as fast as {tools}"),
                    tools => format!("{faster}× faster than {tools}"),
                };
                (goal, theirs.map(|all| all.iter().all(|&theirs| ours.median() * faster <= theirs)))
            }
            Self::Within { within, of, r#in } => {
                let theirs = median(r#in.as_ref().unwrap_or(&ours.scenario), of);
                let goal = format!("at most {within}× {}", r#in.as_ref().unwrap_or(of));
                (goal, theirs.map(|theirs| ours.median() <= theirs * within))
            }
            Self::Under { under } => {
                let limit = under * scale;
                (format!("under {}", ours.unit.show(limit)), Some(ours.median() < limit))
            }
            Self::P99Under { p99_under } => {
                let limit = p99_under * scale;
                (format!("p99 under {}", ours.unit.show(limit)), ours.p99().map(|p99| p99 < limit))
            }
        };
        Verdict { goal, met }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(medians: &[(&str, f64)]) -> Option<bool> {
        let mut results = Results::new(Vec::new());
        for &(tool, median) in medians {
            results.record("a/b".into(), tool, Unit::Milliseconds, median);
        }
        let text = r#"targets = [{ scenario = "a/*", faster = 3, than = ["git", "jj"] }]"#;
        toml::from_str::<Targets>(text).unwrap().judge(&results.series[0], &results)[0].met
    }

    #[test]
    fn the_fastest_peer_sets_the_bar() {
        assert_eq!(verdict(&[("turnback", 10.0), ("git", 90.0), ("jj", 30.0)]), Some(true));
        assert_eq!(verdict(&[("turnback", 10.0), ("git", 90.0), ("jj", 29.0)]), Some(false));
    }

    #[test]
    fn a_missing_peer_leaves_the_target_unjudged() {
        assert_eq!(verdict(&[("turnback", 10.0), ("git", 90.0)]), None);
    }

    #[test]
    fn the_targets_file_parses() {
        Targets::load().unwrap();
    }
}
