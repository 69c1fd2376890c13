//! The Markdown report: a table for each corpus, with a row for each scenario.

use std::fmt::{self, Write};

use super::targets::{Targets, Verdict};
use crate::results::{Results, Series};
use crate::tools::TURNBACK;

const HEADER: &str = "\
| scenario | turnback | rounds | others (ratio to turnback) | target | result |
|---|--:|--:|---|---|---|";

pub fn render(results: &Results, targets: &Targets) -> Result<String, fmt::Error> {
    let mut text = format!("Medians. {}.\n", results.versions.join(", "));
    let mut verdicts = Vec::new();
    let mut heading = "";
    for ours in results.series.iter().filter(|series| series.tool == TURNBACK) {
        let (corpus, what) = ours.scenario.split_once('/').unwrap_or_default();
        if std::mem::replace(&mut heading, corpus) != corpus {
            writeln!(text, "\n### {corpus}\n\n{HEADER}")?;
        }
        let judged = targets.judge(ours, results);
        writeln!(
            text,
            "| {what} | {} | {} | {} | {} | {} |",
            figure(ours),
            ours.rounds(),
            others(ours, results),
            judged.iter().map(|verdict| &*verdict.goal).collect::<Vec<_>>().join("; "),
            judged.iter().map(outcome).collect::<Vec<_>>().join("; "),
        )?;
        verdicts.extend(judged);
    }

    let [met, missed, unjudged] = [Some(true), Some(false), None]
        .map(|met| verdicts.iter().filter(|verdict| verdict.met == met).count());
    writeln!(text, "\nTargets: {met} met, {missed} missed, {unjudged} not judged.")?;
    for failure in &results.failures {
        writeln!(text, "\n**Failed** {failure}")?;
    }
    Ok(text)
}

fn figure(series: &Series) -> String {
    let median = series.unit.show(series.median());
    match series.p99() {
        Some(p99) => format!("{median}, p99 {}", series.unit.show(p99)),
        None => median,
    }
}

fn others(ours: &Series, results: &Results) -> String {
    let others = results.series.iter().filter(|s| s.scenario == ours.scenario && s.tool != TURNBACK);
    let cells = others.map(|theirs| {
        let median = theirs.median();
        format!("{} {} ({:.2}×)", theirs.tool, theirs.unit.show(median), median / ours.median())
    });
    cells.collect::<Vec<_>>().join(", ")
}

fn outcome(verdict: &Verdict) -> &'static str {
    match verdict.met {
        Some(true) => "met",
        Some(false) => "**missed**",
        None => "not judged",
    }
}
