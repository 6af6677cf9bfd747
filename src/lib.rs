//! Kubernetes Nodes on Proxmox VE: an admission webhook and a controller in one binary.

mod admission;
mod cli;
mod config;
mod controller;
mod evaluate;
mod inventory;
mod kubernetes;
#[cfg(test)]
mod model;
mod nodes;
mod policy;
mod proxmox;
#[cfg(test)]
mod released;
mod server;
mod telemetry;
#[cfg(test)]
mod testing;
mod tls;

pub use cli::main;
