//! Work that is done off the prompt's time, by other processes of the `turnback` program.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{Opened, Scan, Workspace};
use crate::db::{Access, Shelf, Tag};
use crate::error::{Context, Error, Result};
use crate::home;
use crate::scan::{Method, ScanRecord};
use crate::settings::Watch;
use crate::sys;
use crate::upkeep::Diary;
use crate::watch::{self, Endpoint, WatcherStatus};

/// A sweep of fewer names takes under 10 ms, which leaves a watcher little to save.
pub const WORTH_WATCHING: u64 = 10_000;

/// How often a watched tree is swept all the same, for the changes that raise no event.
const SWEEP_EVERY_MS: i64 = 10 * 60 * 1000;

const START_WAIT: Duration = Duration::from_secs(60);

impl Workspace {
    /// Names the `turnback` program, which snapshots then start for watching and for upkeep.
    /// Without it, a workspace starts no process but git.
    pub fn with_program(self, program: PathBuf) -> Self {
        Self { program: Some(program), ..self }
    }

    pub(super) fn endpoint(&self) -> Endpoint {
        Endpoint { dir: self.home.run_dir(), name: home::name_for(&self.root) }
    }

    /// The checkpoint is already durable, so a failure here is only worth a warning.
    pub(super) fn start_background_work(
        &self,
        method: &Method,
        record: &ScanRecord,
        is_collection_due: bool,
    ) {
        let wants_watcher = match self.settings.watch {
            Watch::Auto => record.name_count >= WORTH_WATCHING,
            Watch::On => true,
            Watch::Off => false,
        };
        let is_watched = *method == Method::Watcher;
        if is_collection_due || (is_watched && sys::now_ms() - record.swept_at > SWEEP_EVERY_MS) {
            self.start("upkeep");
        }
        if !is_watched && watch::IS_SUPPORTED && wants_watcher && !self.endpoint().is_taken().unwrap_or(true)
        {
            self.start("watch");
        }
    }

    /// After a snapshot that the disk had no room for, lets go of what it stored before it stopped.
    pub(super) fn make_room_after(&self, error: &Error) {
        let give_up = |store: &Opened| {
            if !store.last_scan()?.is_finished {
                store.db.commit(|writer| writer.remove(Shelf(store.root, Tag::Scan), b""))?;
            }
            Diary::make_stale(&store.db.layout)
        };
        if error.is_disk_full() && self.with_store(Access::Write, give_up).is_ok() {
            self.start("upkeep");
        }
    }

    fn start(&self, task: &str) {
        match self.program.as_ref().map(|_| self.spawn(task)) {
            Some(Ok(child)) => reap(child),
            Some(Err(error)) => self.monitor.notice(error.to_string()),
            None => {}
        }
    }

    /// The child gets none of our pipes and not our directory, so nobody waits for it.
    fn spawn(&self, task: &str) -> Result<Child> {
        let program = self
            .program
            .as_ref()
            .ok_or_else(|| Error::Usage("no program was named to run the watcher".into()))?;
        let mut command = Command::new(program);
        command.arg("--root").arg(&self.root).args(["background", task]).current_dir("/");
        self.home.pass_on(&mut command);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("start", program)
    }

    /// Does the upkeep that is due. `turnback background upkeep` calls this.
    pub fn upkeep(&self) -> Result<()> {
        let sweep = |store: &Opened| {
            let is_due = sys::now_ms() - store.last_scan()?.swept_at > SWEEP_EVERY_MS;
            if is_due { store.scan_and_keep(Scan::Sweep("one was due")).map(drop) } else { Ok(()) }
        };
        let swept = if self.endpoint().is_taken()? { self.with_store(Access::Write, sweep) } else { Ok(()) };
        self.request(|request| request.collect_due()).and(swept)
    }

    /// Watches the root in this process, until it is stopped, idle for hours or gone. Returns at
    /// once if it has a watcher already. `turnback background watch` calls this.
    pub fn serve_watcher(&self) -> Result<()> {
        crate::db::create_private_dir(&self.home.run_dir())?;
        let rules = self.repo()?.outer_rules(&self.selection()?)?;
        let serve = || watch::serve(&self.endpoint(), &self.root, rules);
        std::thread::scope(|threads| sys::joined(sys::spawn_deep(threads, serve).join()))
    }

    /// Starts a watcher unless there is one, and returns once the next snapshot can rely on it.
    pub fn start_watcher(&self) -> Result<WatcherStatus> {
        if !watch::IS_SUPPORTED {
            return Err(io::Error::from(io::ErrorKind::Unsupported))
                .context("watch, on this platform,", &self.root);
        }
        // Whatever kept it from watching may have been put right.
        if self.watcher_status().is_some_and(|status| status.problem.is_some()) {
            self.stop_watcher()?;
        }
        let status = self.wait_for_watcher()?;
        // A watcher can vouch only for what happens after a sweep that began on its watch.
        if self.home.registration(&self.root)?.is_some() {
            self.with_store(Access::Write, |store| store.scan_and_keep(Scan::Quick).map(drop))?;
        }
        Ok(status)
    }

    /// A watcher that is starting holds the lock, and one of another version exits when asked.
    fn wait_for_watcher(&self) -> Result<WatcherStatus> {
        let (endpoint, start, mut child) = (self.endpoint(), Instant::now(), None::<Child>);
        let fail = |why: String| Err(io::Error::other(why)).context("start a watcher for", &self.root);
        loop {
            if let Some(status) = endpoint.status() {
                child.into_iter().for_each(reap);
                return Ok(status);
            }
            if start.elapsed() > START_WAIT {
                return fail("it does not answer; end it with `turnback watch stop`".into());
            }
            match child
                .as_mut()
                .map(Child::try_wait)
                .transpose()
                .context("start a watcher for", &self.root)?
            {
                Some(Some(exit)) if !exit.success() => return fail(format!("it ended with {exit}")),
                // One that ended well made way for another, which may have gone again.
                None | Some(Some(_)) if !endpoint.is_taken()? => child = Some(self.spawn("watch")?),
                _ => {}
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Stops the root's watcher, and returns whether there was one.
    pub fn stop_watcher(&self) -> Result<bool> {
        self.endpoint().stop()
    }

    /// `None` unless a watcher is ready and answers.
    pub fn watcher_status(&self) -> Option<WatcherStatus> {
        self.endpoint().status()
    }
}

/// Leaves no zombie behind in a caller that lives long.
fn reap(mut child: Child) {
    std::thread::spawn(move || child.wait());
}
