//! Looking after stores: listing, forgetting, retention, collection, checking and repair.

mod collect;
mod diary;
mod expiry;
mod forget;
mod margin;
mod mark;
mod reclaim;
mod repair;
mod retention;
mod routine;
mod stores;
#[cfg(test)]
mod tests;
mod verify;

pub use collect::Collected;
pub use diary::Diary;
pub use forget::{Pinned, Selected, forget};
pub use margin::{Margin, measure};
pub use repair::{Repaired, repair};
pub use routine::Request;
pub use stores::{RootInfo, SessionInfo, Store, StoreInfo};
pub use verify::{Verified, verify};
