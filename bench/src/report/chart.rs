//! Draws snapshot time against tree size as SVG, with both axes logarithmic.
//!
//! The background is transparent and every colour is a mid-tone, to suit light and dark pages.

use std::fmt::{self, Write};
use std::ops::Range;

use crate::results::{Results, Unit};
use crate::tools::TURNBACK;

const SIZES: [(u32, &str); 4] =
    [(1_000, "1,000"), (10_000, "10,000"), (100_000, "100,000"), (1_000_000, "1,000,000")];

/// Label, scenario, tool and colour. A tool is dashed when it has no watcher.
const LINES: [(&str, &str, &str, &str); 5] = [
    ("shadow git", "prompt", "git", "#d9622b"),
    ("jj", "prompt", "jj", "#a371f7"),
    ("jj with Watchman", "watched prompt", "jj+watchman", "#a371f7"),
    ("turnback, no watcher", "prompt", TURNBACK, "#1f9d8b"),
    ("turnback", "watched prompt", TURNBACK, "#1f9d8b"),
];

const INK: &str = "#7d8590";
const ACROSS: Range<f64> = 70.0..540.0;
const DOWN: Range<f64> = 50.0..340.0;
const LABEL_HEIGHT: f64 = 17.0;

struct Line {
    label: &'static str,
    colour: &'static str,
    dashed: bool,
    /// Files and milliseconds, never empty.
    points: Vec<(u32, f64)>,
}

/// Gives no chart unless turnback was measured at every size, so a partial run spoils none.
pub fn draw(results: &Results) -> Result<Option<String>, fmt::Error> {
    if SIZES.iter().any(|&(size, _)| median(results, size, "watched prompt", TURNBACK).is_none()) {
        return Ok(None);
    }
    let lines = lines(results);
    let times = lines.iter().flat_map(|line| &line.points).map(|&(_, time)| time.log10());
    let lowest = times.clone().fold(0.0, f64::min).floor();
    let decades = lowest..times.fold(1.0, f64::max).ceil();

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 400" font-family="sans-serif" font-size="13" fill="{INK}">
<text x="{}" y="26" font-size="15" font-weight="bold">One snapshot after ten files are edited (median)</text>
"#,
        ACROSS.start
    );
    axes(&mut svg, &decades)?;
    plot(&mut svg, lines, &decades)?;
    Ok(Some(svg + "</svg>\n"))
}

fn median(results: &Results, size: u32, what: &str, tool: &str) -> Option<f64> {
    Some(results.get(&format!("tree-{size}/{what}"), tool)?.median())
}

fn lines(results: &Results) -> Vec<Line> {
    let lines = LINES.map(|(label, what, tool, colour)| {
        let point = |&(size, _)| Some((size, median(results, size, what, tool)?));
        let points = SIZES.iter().filter_map(point).collect();
        Line { label, colour, dashed: what == "prompt", points }
    });
    lines.into_iter().filter(|line| !line.points.is_empty()).collect()
}

fn x(files: u32) -> f64 {
    let [first, .., last] = SIZES.map(|(size, _)| f64::from(size));
    ACROSS.start + (f64::from(files) / first).log(last / first) * (ACROSS.end - ACROSS.start)
}

fn y(time: f64, decades: &Range<f64>) -> f64 {
    let share = (time.log10() - decades.start) / (decades.end - decades.start);
    DOWN.end - share * (DOWN.end - DOWN.start)
}

fn axes(svg: &mut String, decades: &Range<f64>) -> fmt::Result {
    let Range { start: left, end: right } = ACROSS;
    for decade in decades.start as i32..=decades.end as i32 {
        let time = 10_f64.powi(decade);
        let label = if time < 1e3 { format!("{time} ms") } else { format!("{} s", time / 1e3) };
        let y = y(time, decades);
        writeln!(svg, r#"<path d="M{left} {y:.1}H{right}" stroke="{INK}" opacity="0.3"/>"#)?;
        text(svg, (left - 10.0, y), "end", INK, &label)?;
    }
    for (size, label) in SIZES {
        text(svg, (x(size), DOWN.end + 18.0), "middle", INK, label)?;
    }
    text(svg, (left.midpoint(right), DOWN.end + 42.0), "middle", INK, "files in the tree")
}

fn plot(svg: &mut String, mut lines: Vec<Line>, decades: &Range<f64>) -> fmt::Result {
    let end = |line: &Line| line.points[line.points.len() - 1];
    // From the top down, so that each label can step clear of the one above.
    lines.sort_by(|a, b| end(b).1.total_cmp(&end(a).1));
    let mut free = DOWN.start;
    for line in &lines {
        let Line { label, colour, .. } = line;
        let dashes = if line.dashed { "6 4" } else { "none" };
        let mut path = String::new();
        for &(files, time) in &line.points {
            let (x, y) = (x(files), y(time, decades));
            write!(path, "{x:.1},{y:.1} ")?;
            writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.5" fill="{colour}"/>"#)?;
        }
        writeln!(
            svg,
            r#"<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"/>"#
        )?;

        let (files, time) = end(line);
        let (x, y) = (x(files), y(time, decades));
        let label = format!("{label}: {}", Unit::Milliseconds.show(time));
        if x.round() < ACROSS.end {
            // The lines that go on would cross a label to the right.
            text(svg, (x - 8.0, y - 12.0), "end", colour, &label)?;
        } else {
            text(svg, (x + 12.0, y.max(free)), "start", colour, &label)?;
            free = y.max(free) + LABEL_HEIGHT;
        }
    }
    Ok(())
}

fn text(svg: &mut String, (x, y): (f64, f64), anchor: &str, fill: &str, text: &str) -> fmt::Result {
    writeln!(
        svg,
        r#"<text x="{x:.1}" y="{y:.1}" dy="0.35em" text-anchor="{anchor}" fill="{fill}">{text}</text>"#
    )
}
