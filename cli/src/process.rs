//! This process's own limits, signals and descriptors.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use turnback_store::Workspace;

/// A walk can hold a descriptor for each level of the deepest tree that it accepts.
const OPEN_FILES: u64 = 10_000;

pub fn prepare() {
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < OPEN_FILES) {
        let current = Some(limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES)));
        // Ordinary trees need nowhere near the usual limit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
    // The library reports a panic over a damaged file as an error, so this is only for debugging.
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if std::env::var_os("RUST_BACKTRACE").is_some() || std::thread::current().name() == Some("main") {
            print(panic);
        }
    }));
}

/// Makes Ctrl-C roll a restore back, instead of leaving that to the next command. A second
/// signal ends the process at once.
pub fn stop_gently(workspace: &Workspace) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, workspace.monitor().stop_flag())?;
        signal_hook::flag::register(signal, workspace.monitor().stop_flag())?;
    }
    Ok(())
}

/// Cuts a background process loose from the terminal and the pipes of whoever started it.
#[allow(unsafe_code)]
pub fn detach() {
    // This fails only for a process that leads its group, and so was started by hand.
    let _ = rustix::process::setsid();
    let inherited = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let inherited: Vec<i32> =
        inherited.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // The listing's own descriptor is among them, and is closed by now.
    for descriptor in inherited
        .into_iter()
        .filter(|number| *number > 2 && std::fs::symlink_metadata(format!("/dev/fd/{number}")).is_ok())
    {
        // SAFETY: this runs before the program opens anything or starts a thread, so nothing in
        // it owns the descriptor.
        unsafe { rustix::io::close(descriptor) };
    }
}
