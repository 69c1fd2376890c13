//! The watcher process: it waits for events and for questions, and uses no CPU in between.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::journal::Journal;
use super::mounts::{MountTable, Mounts};
use super::watches::Watches;
use crate::db::create_private_dir;
use crate::error::{Context, Result};
use crate::rules::Outer;
use crate::sys::{self, Stat};
use crate::watch::endpoint::{Endpoint, PATIENCE, Request, receive, send};
use crate::watch::{Changes, Token, WatcherStatus};

/// A watcher that nobody asks for this long exits.
const IDLE_LIMIT: Duration = Duration::from_secs(4 * 3600);
/// This long after some activity, it looks whether its root and its lock are still there.
const SETTLE: Duration = Duration::from_secs(1);
/// How long it goes without watches after it failed to place them. Each attempt can use up the
/// user's share of watches for a moment, which other programs need too.
const RETRY: Duration = Duration::from_secs(600);

/// Watches `root` until told to stop. Returns at once if another watcher has it.
pub fn serve(endpoint: &Endpoint, root: &Path, rules: Outer) -> Result<()> {
    serve_until_idle(endpoint, root, rules, IDLE_LIMIT)
}

fn serve_until_idle(endpoint: &Endpoint, root: &Path, rules: Outer, idle_limit: Duration) -> Result<()> {
    create_private_dir(&endpoint.dir)?;
    let Some(lock) = endpoint.take()? else { return Ok(()) };
    let run = || {
        let (identity, mut table) = (identity(root)?, MountTable::open()?);
        let mounts = table.around(root)?.clone();
        let watches = Err((Instant::now(), String::new()));
        let mut server =
            Server { root, identity, lock: &lock, rules, table, mounts, watches, last_doubt: None };
        server.restart("the watcher had just started");
        // Bound only now, so that nobody waits for the first watches.
        let listener = endpoint.at_socket(|path| {
            sys::if_present(fs::remove_file(path))?;
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, Permissions::from_mode(0o600)).map(|()| listener)
        })?;
        let result = server.run(&listener, idle_limit);
        // With its lock deleted, the socket's name may be a newer watcher's.
        if Stat::of_file(&lock)?.links > 0 {
            endpoint.at_socket(|path| fs::remove_file(path))?;
        }
        result
    };
    run().context("watch", root)
}

fn identity(dir: &Path) -> io::Result<(u64, u64)> {
    Stat::of_path(dir).map(|stat| stat.identity())
}

/// When to try again after an error, and what to say until then.
fn outage(error: io::Error) -> (Instant, String) {
    let is_passing = sys::is_absent(&error) || error.kind() == io::ErrorKind::PermissionDenied;
    (Instant::now() + if is_passing { Duration::ZERO } else { RETRY }, error.to_string())
}

struct Server<'a> {
    root: &'a Path,
    identity: (u64, u64),
    lock: &'a File,
    rules: Outer,
    table: MountTable,
    mounts: Mounts,
    /// Or until when, and why, there are none.
    watches: Result<Watches, (Instant, String)>,
    last_doubt: Option<String>,
}

impl Server<'_> {
    fn run(&mut self, listener: &UnixListener, idle_limit: Duration) -> io::Result<()> {
        let (mut last_asked, mut is_settled) = (Instant::now(), true);
        while let Some(time_left) = idle_limit.checked_sub(last_asked.elapsed()) {
            let mut sources = vec![PollFd::new(listener, PollFlags::IN)];
            sources.extend(self.watches.iter().map(|watches| PollFd::new(&watches.inotify, PollFlags::IN)));
            let timeout =
                Timespec::try_from(if is_settled { time_left } else { SETTLE }).map_err(io::Error::other)?;
            is_settled = rustix::io::retry_on_intr(|| poll(&mut sources, Some(&timeout)))? == 0;
            let is_asked = !sources[0].revents().is_empty();
            if (is_asked || is_settled) && !self.is_wanted() {
                break;
            }
            if is_asked {
                last_asked = Instant::now();
                if !self.answer(&listener.accept()?.0)? {
                    break;
                }
            } else {
                self.catch_up(Watches::drain);
            }
        }
        Ok(())
    }

    /// Whether the root is still the directory that we watch, and our lock has not been deleted.
    fn is_wanted(&self) -> bool {
        let is_root_gone = self.watches.as_ref().is_ok_and(|watches| watches.is_root_gone);
        !is_root_gone
            && identity(self.root).is_ok_and(|found| found == self.identity)
            && Stat::of_file(self.lock).is_ok_and(|lock| lock.links > 0)
    }

    /// Returns whether to go on. A client that has gone away is no reason to stop.
    fn answer(&mut self, stream: &UnixStream) -> io::Result<bool> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        match receive(stream) {
            Ok(Request::Changes { since, rules }) => {
                let mounts = self.table.around(self.root)?.clone();
                let restart = match &self.watches {
                    _ if rules != self.rules => Some("the ignore rules or settings changed"),
                    _ if mounts != self.mounts => Some("a file system was mounted or unmounted"),
                    Err((until, _)) if Instant::now() >= *until => {
                        Some("the watcher had been unable to watch")
                    }
                    _ => None,
                };
                let changes = restart.map_or_else(|| self.changes(since), Changes::unknown);
                self.last_doubt.clone_from(&changes.doubt);
                drop(send(stream, &changes));
                // After the answer, so that the snapshot sweeps meanwhile.
                if let Some(why) = restart {
                    (self.rules, self.mounts) = (rules, mounts);
                    self.restart(why);
                }
            }
            Ok(Request::Swept) => self.catch_up(Watches::check_ignore_files),
            Ok(Request::Status) => drop(send(stream, &self.status())),
            Ok(Request::Stop) => return Ok(false),
            Err(error) => return Ok(error.kind() != io::ErrorKind::Unsupported),
        }
        Ok(true)
    }

    fn changes(&mut self, since: Option<Token>) -> Changes {
        self.catch_up(Watches::drain);
        self.catch_up(Watches::check_blind_spots);
        match &mut self.watches {
            Ok(watches) if watches.is_root_gone => Changes::unknown("the root was replaced"),
            Ok(watches) => watches.journal.since(since),
            Err((_, problem)) => Changes::unknown(&*problem),
        }
    }

    fn catch_up(&mut self, step: fn(&mut Watches) -> io::Result<()>) {
        let Ok(watches) = &mut self.watches else { return };
        match step(watches) {
            Ok(()) if watches.has_overflowed => self.restart("the kernel's event queue overflowed"),
            Ok(()) => {}
            // All else that is absent is passed over.
            Err(error) if sys::is_absent(&error) => watches.is_root_gone = true,
            Err(error) => self.watches = Err(outage(error)),
        }
    }

    fn restart(&mut self, why: &'static str) {
        // The old watches go first, since they count against the same limit.
        self.watches = Err((Instant::now(), String::new()));
        let placed = Watches::place(self.root, &self.rules, &self.mounts, Journal::new(self.identity, why));
        self.watches = placed.map_err(outage);
    }

    fn status(&self) -> WatcherStatus {
        WatcherStatus {
            pid: std::process::id(),
            directories: self.watches.as_ref().map_or(0, Watches::count) as u64,
            problem: self.watches.as_ref().err().map(|(_, problem)| problem.clone()),
            last_doubt: self.last_doubt.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Selection;
    use crate::settings::NestedRepos;

    #[test]
    fn a_watcher_that_nobody_asks_exits_however_busy_its_tree_is() {
        let (run, root) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let endpoint = Endpoint { dir: run.path().into(), name: "root".into() };
        let (exclude, include, own_dir) = Default::default();
        let selection =
            Selection { exclude, include, max_file_size: 1, nested_repos: NestedRepos::Skip, own_dir };
        let rules = Outer { files: Vec::new(), fold_case: false, selection };
        let (start, limit) = (Instant::now(), Duration::from_millis(200));
        std::thread::scope(|threads| {
            let server = threads.spawn(|| serve_until_idle(&endpoint, root.path(), rules, limit).unwrap());
            while !server.is_finished() {
                assert!(start.elapsed() < Duration::from_secs(60), "it is still running");
                fs::write(root.path().join("file"), "").unwrap();
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        assert!(start.elapsed() >= limit && !run.path().join("root.sock").exists());
    }
}
