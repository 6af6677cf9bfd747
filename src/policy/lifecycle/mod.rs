//! The rules of the `cloud-node-lifecycle` controller: the taints of a stopped guest, and deletion.

pub mod deletion;
pub mod power;
pub mod target;
