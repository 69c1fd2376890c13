//! Looking after stores: listing, forgetting, retention, collection, checking and repair.

mod diary;
mod forget;
mod stores;

pub use forget::{Pinned, Selected, forget};
pub use stores::{RootInfo, SessionInfo, StoreInfo};
