//! The types that all parts share: Nodes, guests, and what is known of them.

mod fact;
mod guest;
pub mod keys;
mod node;
mod node_state;
mod provider_id;
mod reason;
mod records;
mod roster;
mod snapshot;
mod uuid;

pub use fact::{Cause, Coverage, Fact, Heartbeat, Interface, Occupant, Power};
pub use guest::{Guest, GuestConfig, GuestId, Kind, Listed, Region, Row};
pub use node::{Address, Node, Taint, differences};
pub use node_state::State;
pub use provider_id::ProviderId;
pub use reason::{Code, Reason, Severity};
pub use records::{Binding, Owned, OwnedAddresses, from_later_release};
pub use roster::{Member, Roster};
pub use snapshot::{ClusterView, HaGroups, Health, Snapshot};
pub use uuid::Uuid;
