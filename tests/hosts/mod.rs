//! `hook`, `install`, `uninstall` and `doctor`. The extension's tests, in `pi/`, need the real Pi.

mod doctor;
mod hook;
mod install;
