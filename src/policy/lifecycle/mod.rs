//! The rules of the `cloud-node-lifecycle` controller: the taints of a stopped guest, and deletion.

mod checks;
pub mod deletion;
mod gone;
pub mod power;

pub use checks::Kubelet;
