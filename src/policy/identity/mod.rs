//! Which guest is this Node?

pub mod binding;
mod claims;
mod confirm;
mod find;
mod lookup;
mod search;

pub use lookup::{Lookup, Match, unreadable};
pub use search::{Purpose, Search};
