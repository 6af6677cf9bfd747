//! Talks to the API server.

mod client;
mod events;
mod leader_election;
mod leases;
mod nodes;
mod objects;

pub use client::{
    Error, call, call_within, connect, describe_server, get, own_user_name, post, send,
};
pub use events::Events;
pub use leader_election::{DEFAULT_LEASE_NAME, Election, Term};
pub use leases::{ApiLeases, INCUMBENT_LEASE, LIVE_LEASE, Leases, heartbeat};
pub use nodes::{Nodes, Parsed, Shape, Watched};
pub use objects::{Object, Revision};
