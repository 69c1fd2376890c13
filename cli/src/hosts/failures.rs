//! Remembers the latest failures of hooks for `doctor`, since some hosts show them nowhere.

use serde::{Deserialize, Serialize};
use turnback_store::{Home, Result};

use super::files;

const FILE: &str = "failures.json";
const KEPT: usize = 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct HookFailure {
    /// Milliseconds since 1970.
    pub time: i64,
    pub host: String,
    pub message: String,
}

/// Oldest first.
pub fn recent(home: &Home) -> Vec<HookFailure> {
    let text = files::read(&files::own(home, FILE)).ok().flatten();
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

pub fn record(host: &str, message: &str) -> Result<()> {
    let home = Home::from_env()?;
    let mut failures = recent(&home);
    let time = jiff::Timestamp::now().as_millisecond();
    failures.push(HookFailure { time, host: host.into(), message: message.into() });
    let newest = serde_json::json!(failures[failures.len().saturating_sub(KEPT)..]);
    files::create_private(&files::own(&home, ""))?;
    files::write(&files::own(&home, FILE), newest.to_string())
}
