//! Names a process in a way that outlasts the reuse of its id.

use rustix::process::Pid;
use serde::{Deserialize, Serialize};

/// A process, such as the agent that holds a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// The process id.
    pub pid: u32,
    started: u64,
}

impl Process {
    /// The process that has this id now, if any.
    pub fn find(pid: u32) -> Option<Self> {
        let started = start_time(Pid::from_raw(pid.try_into().ok()?)?)?;
        Some(Self { pid, started })
    }

    /// Whether it is still running.
    pub fn is_running(self) -> bool {
        Self::find(self.pid) == Some(self)
    }

    /// Kills it, unless it has ended and its id is free for another.
    pub(crate) fn kill(self) {
        if let Some(pid) = Pid::from_raw(self.pid as i32).filter(|_| self.is_running()) {
            let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
        }
    }
}

#[cfg(target_os = "linux")]
fn start_time(pid: Pid) -> Option<u64> {
    let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    // The program's name comes in brackets and may hold anything, so count from its end.
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    fields.nth(18)?.parse().ok()
}

#[cfg(not(target_os = "linux"))]
fn start_time(pid: Pid) -> Option<u64> {
    (rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH)).then_some(0)
}
