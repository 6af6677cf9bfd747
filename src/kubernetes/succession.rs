//! How a leader that cannot do its work finds a follower that can, through two annotations on the Lease.
//!
//! The leader says what it lacks, a fit follower answers with its identity, and the leader makes that
//! one the holder. If nobody answers, nothing changes, so the leadership never goes round in vain.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use strum::{Display, EnumString};

const UNFIT: &str = "proxmox-node-webhook/leader-unfit";
const SUCCESSOR: &str = "proxmox-node-webhook/successor";

/// Why a replica would be a poor leader.
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
pub enum Unfit {
    /// It cannot see the Nodes, so it does not lead even if nobody else does.
    StaleNodes,
    NoProxmox,
    FirstScan,
}

pub fn leader_is_unfit(lease: &Lease) -> Option<Unfit> {
    lease.annotations().get(UNFIT)?.parse().ok()
}

pub fn successor(lease: &Lease) -> Option<&String> {
    lease.annotations().get(SUCCESSOR)
}

pub fn volunteer(lease: &mut Lease, identity: &str) {
    lease.annotations_mut().insert(SUCCESSOR.into(), identity.into());
}

/// The holder's word. It ends any earlier exchange.
pub fn declare(lease: &mut Lease, unfit: Option<Unfit>) {
    let annotations = lease.annotations_mut();
    annotations.retain(|key, _| key != UNFIT && key != SUCCESSOR);
    annotations.extend(unfit.map(|why| (UNFIT.into(), why.to_string())));
}
