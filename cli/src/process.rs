//! This process's own limits, signals and descriptors.

use std::io;
use std::sync::LazyLock;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, kill_current_process_group, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use turnback_store::Workspace;

/// A walk can hold a descriptor for each level of the deepest tree that it accepts.
const OPEN_FILES: u64 = 10_000;

static INHERITED_LIMIT: LazyLock<Rlimit> = LazyLock::new(|| getrlimit(Resource::Nofile));

fn raise_file_limit() {
    let limit = *INHERITED_LIMIT;
    if limit.current.is_some_and(|current| current < OPEN_FILES) {
        let current = Some(limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES)));
        // Ordinary trees need nowhere near the usual limit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

/// A user's program must not inherit our raised limit: `select` breaks past 1,024 descriptors.
pub fn with_inherited_limit<T>(spawn: impl FnOnce() -> T) -> T {
    let _ = setrlimit(Resource::Nofile, *INHERITED_LIMIT);
    let child = spawn();
    raise_file_limit();
    child
}

/// `last_words` stands in for an abort, and gives the exit code.
pub fn prepare(last_words: fn() -> i32) {
    raise_file_limit();
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // Over a damaged file, redb can panic again while it unwinds, which nothing can catch.
        if panic.payload_as_str().is_some_and(|text| text.contains("in a destructor during cleanup")) {
            std::process::exit(last_words());
        }
        // The library reports a panic over a damaged file as an error, so this is only for debugging.
        if std::env::var_os("RUST_BACKTRACE").is_some() || std::thread::current().name() == Some("main") {
            print(panic);
        }
    }));
}

/// Leaves out the signals that whoever started us, such as `nohup`, wants ignored.
#[allow(unsafe_code)]
pub fn heeded(signals: impl IntoIterator<Item = i32>) -> impl Iterator<Item = i32> {
    // SAFETY: all zeroes are a valid `sigaction`, and without a new action the call only fills it in.
    signals.into_iter().filter(|signal| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(*signal, std::ptr::null(), &mut action) != 0 || action.sa_sigaction != libc::SIG_IGN
    })
}

/// Does what Ctrl-Z does in a terminal that is not raw, and returns when the job is resumed.
pub fn suspend() {
    let _ = kill_current_process_group(Signal::TSTP);
}

/// Makes Ctrl-C roll a restore back, instead of leaving that to the next command. A second
/// signal ends the process at once.
pub fn stop_gently(workspace: &Workspace) -> io::Result<()> {
    for signal in heeded([SIGINT, SIGTERM, SIGHUP]) {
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
