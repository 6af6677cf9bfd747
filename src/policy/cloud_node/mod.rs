//! The rules of the `cloud-node` controller: labels, providerID, addresses and the uninitialized taint.

pub mod addresses;
pub mod handover;
pub mod labels;
pub mod provider_id;
mod wanted_addresses;
mod wanted_labels;
