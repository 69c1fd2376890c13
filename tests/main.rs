//! End-to-end tests: each runs the `turnback` program in a scratch home and a scratch project.

mod support;

mod basics;
mod known_faults;
mod picker;
mod scan;
mod stores;
mod watcher;
