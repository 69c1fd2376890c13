//! Faults that tests inject through the environment, described in `docs/testing.md`.
//!
//! Without the `faults` feature no variable is read, and all of this compiles to nothing.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_process};

const ENABLED: bool = cfg!(feature = "faults");

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// `TURNBACK_FAULT=KIND:STEP`.
static FAULT: LazyLock<Option<(String, u64)>> = LazyLock::new(|| {
    let text = variable("TURNBACK_FAULT")?;
    let (kind, step) = text.split_once(':')?;
    Some((kind.to_owned(), step.parse().ok()?))
});

/// The bytes that writes have replaced since each file's last sync, oldest first.
type Replaced = (Arc<File>, u64, Vec<u8>);
static UNSYNCED: Mutex<Vec<Replaced>> = Mutex::new(Vec::new());

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("injected panic while unwinding")
    }
}

/// Comes before each I/O step that can fail.
#[inline]
pub fn step() -> io::Result<()> {
    static STEPS: AtomicU64 = AtomicU64::new(0);
    let Some((kind, chosen)) = ENABLED.then(|| FAULT.as_ref()).flatten() else { return Ok(()) };
    let step = STEPS.fetch_add(1, Ordering::SeqCst);
    if kind == "count" {
        eprintln!("counted step");
        return Ok(());
    }
    if step < *chosen || (step > *chosen && kind != "errors") {
        return Ok(());
    }
    if step == *chosen {
        eprintln!("injected fault");
    }
    match kind.as_str() {
        "error" | "errors" => Err(rustix::io::Errno::IO.into()),
        "panic" => panic!("injected panic"),
        "panics" => {
            let _again = PanicsOnDrop;
            panic!("injected panic")
        }
        "interrupt" => Ok(kill_process(getpid(), Signal::INT)?),
        "pause" => Ok(kill_process(getpid(), Signal::STOP)?),
        _ => {
            // The lock stays held, so that no other thread writes after the power has gone.
            let unsynced = UNSYNCED.lock();
            for (index, (file, offset, old)) in unsynced.iter().enumerate().rev() {
                if blake3::hash(format!("{step} {index}").as_bytes()).as_bytes()[0] & 1 == 0 {
                    file.write_all_at(old, *offset)?;
                }
            }
            Ok(kill_process(getpid(), Signal::KILL)?)
        }
    }
}

/// Writes to a database file. A simulated power loss drops a random half of the unsynced pages.
pub fn write(file: &Arc<File>, offset: u64, data: &[u8]) -> io::Result<()> {
    step()?;
    if ENABLED && FAULT.as_ref().is_some_and(|(kind, _)| kind == "power") {
        let mut unsynced = UNSYNCED.lock();
        for (offset, page) in (offset..).step_by(4096).zip(data.chunks(4096)) {
            let mut old = vec![0; page.len()];
            file.read_exact_at(&mut old, offset)?;
            unsynced.push((file.clone(), offset, old));
        }
        return file.write_all_at(data, offset);
    }
    file.write_all_at(data, offset)
}

/// Makes a database file durable.
pub fn sync(file: &Arc<File>) -> io::Result<()> {
    step()?;
    if ENABLED {
        UNSYNCED.lock().retain(|(written, ..)| !Arc::ptr_eq(written, file));
    }
    super::sync::sync_data(file)
}

/// `TURNBACK_FAULT_CLOCK=SECONDS` moves the time at which checkpoints are taken and aged.
pub fn clock_shift_ms() -> i64 {
    let seconds = ENABLED.then(|| variable("TURNBACK_FAULT_CLOCK")?.parse::<i64>().ok());
    seconds.flatten().unwrap_or(0) * 1000
}

/// `TURNBACK_FAULT_COARSE` cuts file times to whole seconds, as old file systems do.
#[inline]
pub fn time_fraction(nanos: i64) -> i64 {
    static COARSE: LazyLock<bool> = LazyLock::new(|| variable("TURNBACK_FAULT_COARSE").is_some());
    if ENABLED && *COARSE { 0 } else { nanos }
}

/// `TURNBACK_FAULT_HURRY` saves a scan's progress at every chance, as if it were very slow.
pub fn hurry() -> bool {
    static HURRY: LazyLock<bool> = LazyLock::new(|| variable("TURNBACK_FAULT_HURRY").is_some());
    ENABLED && *HURRY
}
