//! Retention, collection, damage and a full disk.

mod corruption;
mod damage;
#[cfg(target_os = "linux")]
mod full_disk;
mod gc;
mod retention;
mod stores;

use std::path::PathBuf;

use crate::support::Sandbox;

/// The root's checkpoints, newest first.
fn ids(sandbox: &Sandbox) -> Vec<String> {
    let log = sandbox.json(&["log"]);
    log.as_array().unwrap().iter().map(|checkpoint| checkpoint["id"].as_str().unwrap().to_owned()).collect()
}

fn store_id(sandbox: &Sandbox) -> String {
    sandbox.json(&["stores", "--here"])[0]["id"].as_str().unwrap().to_owned()
}

fn store_dir(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join(".local/share/turnback/stores").join(store_id(sandbox))
}

/// Bytes that do not compress.
fn noise(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The bytes that a store takes, as `du` counts them.
fn disk_usage(sandbox: &Sandbox) -> u64 {
    let kib = sandbox.sh("du -sk ../home/.local/share/turnback");
    kib.split_whitespace().next().unwrap().parse::<u64>().unwrap() << 10
}

const KEEP_ONE: [&str; 5] = ["gc", "--keep-last", "1", "--keep-days", "0"];
