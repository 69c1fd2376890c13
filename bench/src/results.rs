//! Every sample of a run, as it is saved in `results.json`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub versions: Vec<String>,
    pub series: Vec<Series>,
    pub failures: Vec<String>,
}

/// What one tool scored in one scenario. Less is better.
#[derive(Serialize, Deserialize)]
pub struct Series {
    /// `corpus/what`, such as `linux/prompt`.
    pub scenario: String,
    pub tool: String,
    pub unit: Unit,
    samples: Vec<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Milliseconds,
    Bytes,
    Count,
}

impl Results {
    pub fn new(versions: Vec<String>) -> Self {
        Self { versions, series: Vec::new(), failures: Vec::new() }
    }

    pub fn load(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        Ok(serde_json::from_str(&text)?)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        Ok(fs::write(path, serde_json::to_string_pretty(self)?)?)
    }

    pub fn record(&mut self, scenario: String, tool: &str, unit: Unit, sample: f64) {
        match self.series.iter_mut().find(|s| s.scenario == scenario && s.tool == tool) {
            Some(series) => series.samples.push(sample),
            None => self.series.push(Series { scenario, tool: tool.into(), unit, samples: vec![sample] }),
        }
    }

    pub fn fail(&mut self, suite: &str, error: &anyhow::Error) {
        eprintln!("{suite} failed: {error:#}");
        self.failures.push(format!("{suite}: {error:#}"));
    }

    pub fn get(&self, scenario: &str, tool: &str) -> Option<&Series> {
        self.series.iter().find(|series| series.scenario == scenario && series.tool == tool)
    }
}

impl Series {
    pub fn rounds(&self) -> usize {
        self.samples.len()
    }

    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    /// By nearest rank, and only when there are enough samples to have one.
    pub fn p99(&self) -> Option<f64> {
        (self.rounds() >= 100).then(|| self.sorted()[(self.rounds() * 99).div_ceil(100) - 1])
    }

    fn sorted(&self) -> Vec<f64> {
        let mut samples = self.samples.clone();
        samples.sort_by(f64::total_cmp);
        samples
    }
}

impl Unit {
    /// Three significant digits, in the unit that suits the size.
    pub fn show(self, value: f64) -> String {
        const KIB: f64 = 1024.0;
        let (value, suffix) = match self {
            Self::Count => return value.to_string(),
            Self::Milliseconds if value < 1000.0 => (value, "ms"),
            Self::Milliseconds => (value / 1000.0, "s"),
            Self::Bytes if value < KIB * KIB => (value / KIB, "KiB"),
            Self::Bytes => (value / KIB / KIB, "MiB"),
        };
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        format!("{value:.decimals$} {suffix}")
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(count: u32) -> Series {
        let samples = (1..=count).rev().map(f64::from).collect();
        Series { scenario: String::new(), tool: String::new(), unit: Unit::Count, samples }
    }

    #[test]
    fn median_of_odd_and_even_counts() {
        assert_eq!(series(3).median(), 2.0);
        assert_eq!(series(4).median(), 2.5);
    }

    #[test]
    fn p99_needs_a_hundred_samples() {
        assert_eq!(series(99).p99(), None);
        assert_eq!(series(200).p99(), Some(198.0));
    }
}
