//! How a watcher is reached: one request and one reply on a socket that is its owner's alone.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::net::{AddressFamily, SocketAddrUnix, SocketType, sockopt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Changes, Token, WatcherStatus};
use crate::db::private_file;
use crate::error::{Context, Result};
use crate::object::codec;
use crate::rules::Outer;
use crate::sys::{self, Dir, Process};

/// Starts every message. A watcher that is greeted otherwise exits, to make way for a new one.
pub const GREETING: &[u8] = concat!("turnback watch 2 ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();

/// How long a snapshot waits for an answer before it sweeps.
pub const PATIENCE: Duration = Duration::from_millis(250);
/// A watcher that has not obeyed after this long is killed, which it loses nothing by.
const KILL_AFTER: Duration = Duration::from_secs(1);
const STOP_WAIT: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub enum Request {
    Changes {
        since: Option<Token>,
        rules: Outer,
    },
    /// A sweep has seen what raises no event, so the watches must catch up with it. Has no reply.
    Swept,
    Status,
    Stop,
}

/// One root's socket, and the lock that its watcher holds for life.
pub struct Endpoint {
    pub dir: PathBuf,
    pub name: String,
}

impl Endpoint {
    pub(super) fn lock_path(&self) -> PathBuf {
        self.dir.join(format!("{}.lock", self.name))
    }

    /// A socket's path is limited to about 100 bytes, so it is reached through its open directory.
    pub(super) fn at_socket<T>(&self, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let dir = Dir::open(&self.dir)?;
        act(format!("/proc/self/fd/{}/{}.sock", dir.as_fd().as_raw_fd(), self.name).as_ref())
    }

    /// Whether a watcher is running or starting.
    pub fn is_taken(&self) -> Result<bool> {
        let path = self.lock_path();
        let file = sys::if_present(File::open(&path)).context("open", &path)?;
        Ok(file.is_some_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))))
    }

    /// `None` if another watcher has the root.
    pub(super) fn take(&self) -> Result<Option<File>> {
        let path = self.lock_path();
        let file = private_file().create(true).open(&path).context("create", &path)?;
        // Someone who only looks whether the lock is taken holds it for a moment.
        for _ in 0..5 {
            if file.try_lock().is_ok() {
                let holder = codec::encode(&Process::find(std::process::id()));
                // On a full disk it still serves, and only cannot be killed by `stop`.
                let _ = file.set_len(0).and_then(|()| (&file).write_all(&holder));
                return Ok(Some(file));
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(None)
    }

    fn holder(&self) -> Option<Process> {
        codec::decode(&std::fs::read(self.lock_path()).ok()?).ok()?
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, patience: Duration) -> io::Result<T> {
        receive(&self.tell(request, patience)?)
    }

    fn tell(&self, request: &Request, patience: Duration) -> io::Result<UnixStream> {
        let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?;
        rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC)?;
        // Set before connecting, which blocks once a stopped watcher's backlog is full.
        sockopt::set_socket_timeout(&socket, sockopt::Timeout::Send, Some(patience))?;
        sockopt::set_socket_timeout(&socket, sockopt::Timeout::Recv, Some(patience))?;
        self.at_socket(|path| Ok(rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?))?;
        let stream = UnixStream::from(socket);
        send(&stream, request).map(|()| stream)
    }

    /// Does not wait. A watcher takes this before the next question.
    pub fn note_sweep(&self) {
        drop(self.tell(&Request::Swept, PATIENCE));
    }

    pub fn changes(&self, since: Option<Token>, rules: &Outer) -> Changes {
        self.ask(&Request::Changes { since, rules: rules.clone() }, PATIENCE).unwrap_or_else(|error| {
            Changes::unknown(match error.kind() {
                io::ErrorKind::WouldBlock => "the watcher did not answer in time",
                _ if self.is_taken().unwrap_or(false) => "the watcher is not ready",
                _ => "no watcher is running",
            })
        })
    }

    /// `None` unless a watcher is ready and answers.
    pub fn status(&self) -> Option<WatcherStatus> {
        self.ask(&Request::Status, 8 * PATIENCE).ok()
    }

    /// Returns once the watcher has gone, with whether there was one.
    pub fn stop(&self) -> Result<bool> {
        let (was_running, start) = (self.is_taken()?, Instant::now());
        while self.is_taken()? {
            if start.elapsed() > STOP_WAIT {
                return Err(io::Error::from(io::ErrorKind::TimedOut))
                    .context("stop the watcher that holds", &self.lock_path());
            }
            drop(self.ask::<()>(&Request::Stop, PATIENCE));
            if start.elapsed() > KILL_AFTER
                && let Some(holder) = self.holder()
            {
                holder.kill();
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(was_running)
    }
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&[GREETING, &codec::encode(message)].concat())?;
    stream.shutdown(Shutdown::Write)
}

/// Fails with `Unsupported` if the other side speaks another protocol.
pub fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<T> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    match bytes.strip_prefix(GREETING) {
        Some(message) => codec::decode(message).map_err(io::Error::other),
        None if GREETING.starts_with(&bytes) => Err(io::ErrorKind::UnexpectedEof.into()),
        None => Err(io::ErrorKind::Unsupported.into()),
    }
}
