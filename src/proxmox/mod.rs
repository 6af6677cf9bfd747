//! The only code that talks to Proxmox. It only ever reads.

mod auth;
mod calls;
mod client;
mod error;
mod failover;
mod gate;
mod properties;
mod transport;
mod values;
mod wire;

pub use calls::{Members, Permissions};
pub use client::{Client, Via};
pub use error::{Error, Failure};
pub use gate::Class;
pub use transport::Https;
#[cfg(test)]
pub use transport::{Reply, Request, Transport};
pub use wire::Listing;
