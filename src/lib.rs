//! Kubernetes Nodes on Proxmox VE: an admission webhook and a controller in one binary.

mod config;
mod tls;
