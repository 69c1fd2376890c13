//! The watching process, built on inotify. No other platform has one.

mod ignore_files;
mod journal;
mod mounts;
mod server;
mod watches;

pub use server::serve;
