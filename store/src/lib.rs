//! A snapshot store for working directories.
