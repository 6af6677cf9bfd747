//! Proxmox on a bad day: hung daemons, doubtful quorum, removed hosts and partial rights.

mod doctor;
mod quorum;
