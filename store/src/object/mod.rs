//! The object format: ids, chunks, tree pages and their encoding. No I/O.
//!
//! Everything here is fixed by the format version. `docs/format.md` gives the bytes.

pub mod chunk;
pub mod codec;

#[cfg(test)]
mod golden;
mod id;
mod page;

pub use chunk::Content;
pub use id::{Id, Kind};
pub use page::{Child, Entry, Node, Page, Reason, is_git_name, is_name, rank};

/// Directories nested deeper than this are left out, which bounds every recursion over a tree.
pub const MAX_DEPTH: usize = 4096;
