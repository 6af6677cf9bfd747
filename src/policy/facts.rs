//! What policy can ask to have read live, and the answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::domain::{
    Cause, Fact, GuestConfig, GuestId, Interface, LeaseRenewal, Power, SearchResult, VmidUse,
};

/// Stands for a live reading. Changes that cannot be undone require one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Proof(());

impl<T> Fact<T> {
    pub(super) fn proven(&self) -> Result<(&T, Proof), &Cause> {
        match self {
            Self::Live(value) => Ok((value, Proof(()))),
            Self::Unknown(cause) => Err(cause),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// Read the guests that may have changed, after a new listing if `relist`.
    Search {
        relist: bool,
    },
    Config(GuestId),
    Power(GuestId),
    /// What a quorate host has under this VMID.
    VmidUse(GuestId),
    Agent(GuestId),
    KubeletLease,
    OtherControllers,
}

#[derive(Debug, Default)]
pub struct Facts {
    pub search: Option<SearchResult>,
    /// `None` inside: a new listing no longer has the guest.
    pub configs: BTreeMap<GuestId, Fact<Option<Arc<GuestConfig>>>>,
    pub power: BTreeMap<GuestId, Fact<Power>>,
    pub vmid_uses: BTreeMap<GuestId, Fact<VmidUse>>,
    pub agents: BTreeMap<GuestId, Fact<Vec<Interface>>>,
    pub kubelet_lease: Option<Fact<Option<LeaseRenewal>>>,
    /// The names of other cloud controllers' Leases that were renewed in the last hour.
    pub other_controllers: Option<Fact<Vec<String>>>,
}
