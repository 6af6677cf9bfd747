//! Which guest is this Node?

pub mod binding;
mod claims;
mod confirm;
mod duplicates;
mod find;
mod lookup;
pub mod mismatch;
mod moves;
mod search;
mod without_uuid;

pub use lookup::{BARE_METAL_HINT, Lookup, Match, unreadable};
pub use search::{Purpose, Search};
