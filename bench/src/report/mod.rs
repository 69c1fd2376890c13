//! Turns results into Markdown and a chart.

mod chart;
mod table;
mod targets;

use std::path::Path;

use anyhow::{Context, Result};

use crate::results::Results;

pub fn publish(results: &Results, chart_path: &Path) -> Result<()> {
    print!("{}", table::render(results, &targets::Targets::load()?)?);
    if let Some(svg) = chart::draw(results)? {
        std::fs::write(chart_path, svg).with_context(|| chart_path.display().to_string())?;
        eprintln!("drew {}", chart_path.display());
    }
    Ok(())
}
