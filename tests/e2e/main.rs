//! End-to-end tests: the binary against a real API server and the Proxmox simulator.

mod common;
mod install;
mod rig;
