//! End-to-end tests: each runs the `turnback` program in a scratch home and a scratch project.

mod support;

mod basics;
mod contract;
mod hosts;
mod picker;
mod restore;
mod run_command;
mod scan;
mod storage;
mod watcher;
