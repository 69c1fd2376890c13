//! The operating system. Everything that differs between platforms is in this module.

mod dir;
mod disk;
pub mod fault;
mod process;
mod stat;
mod sync;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::BString;
use parking_lot::Mutex;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

pub use dir::Dir;
pub use disk::{is_local, wait_for_writer};
pub use process::Process;
pub use stat::{FileKind, Horizon, Stamp, Stat};
pub use sync::{sync_file, sync_later};

/// Trees are walked by recursion, thousands of levels deep at most.
const DEEP_STACK: usize = 128 << 20;

/// Milliseconds since 1970.
pub fn now_ms() -> i64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_millis() as i64 + fault::clock_shift_ms()
}

/// Runs `work` where rayon's calls use turnback's own threads.
///
/// Callers never share a pool: a thread that holds a store's lock would steal the other caller's
/// job, and then wait for that same lock.
pub fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static IDLE: Mutex<Vec<ThreadPool>> = Mutex::new(Vec::new());
    let idle = IDLE.lock().pop();
    let (pool, unstarted) = idle.map_or_else(new_pool, |pool| (pool, Vec::new()));
    let mut value = None;
    // The first thread gets to work while the others are still being started, and can do without them.
    pool.in_place_scope(|jobs| {
        jobs.spawn(|_| value = Some(work()));
        unstarted.into_iter().for_each(|thread| drop(start(thread)));
    });
    IDLE.lock().push(pool);
    value.expect("a scope waits for its jobs")
}

fn new_pool() -> (ThreadPool, Vec<ThreadBuilder>) {
    // Linux stalls a threaded process for milliseconds whenever its table of descriptors grows, so
    // grow it before the threads start.
    drop(rustix::io::fcntl_dupfd_cloexec(io::stderr(), 255));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut unstarted = Vec::new();
    let builder = ThreadPoolBuilder::new().num_threads(cores.min(16)).spawn_handler(|thread| {
        match thread.index() {
            0 => start(thread)?,
            _ => unstarted.push(thread),
        }
        Ok(())
    });
    (builder.build().expect("the system lets a process start threads"), unstarted)
}

fn start(thread: ThreadBuilder) -> io::Result<()> {
    deep_thread().spawn(|| thread.run()).map(drop)
}

fn deep_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(DEEP_STACK)
}

/// Starts a thread that has room to walk the deepest tree.
pub fn spawn_deep<'s, T: Send + 's>(
    threads: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> ScopedJoinHandle<'s, T> {
    let thread = deep_thread().spawn_scoped(threads, work);
    thread.expect("the system lets a process start threads")
}

/// A thread's value, or its panic passed on.
pub fn joined<T>(result: std::thread::Result<T>) -> T {
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Turns the error for a path that is not there into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether an error says that a path is not there, or is a link that we refused to follow.
pub fn is_absent(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

/// Whether an error is about this process's resources, and so says nothing about the path.
pub fn is_exhaustion(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

/// The bytes that an ordinary user can still write on a file system, and its size.
pub fn disk_space(path: &Path) -> io::Result<(u64, u64)> {
    let stat = rustix::fs::statvfs(path)?;
    Ok((stat.f_bavail.saturating_mul(stat.f_frsize), stat.f_blocks.saturating_mul(stat.f_frsize)))
}

/// The user that this process acts as.
pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// A path in the form in which it is stored and sent.
pub fn path_bytes(path: &Path) -> BString {
    path.as_os_str().as_bytes().into()
}

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
