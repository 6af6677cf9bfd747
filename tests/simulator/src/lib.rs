//! A Proxmox VE API for tests.
