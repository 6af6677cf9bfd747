//! What the search for a Node's guest comes to.

use std::sync::Arc;

use crate::domain::{
    Binding, Code, GuestConfig, GuestId, ListedGuest, Node, NodeState, Reason, Snapshot,
};
use crate::policy::decision::GuestLocation;
use crate::policy::effects::Effects;
use crate::policy::facts::Proof;

pub const BARE_METAL_HINT: &str =
    ". If the Node is not on Proxmox, label it proxmox-node-webhook/bare-metal=true";

pub enum Lookup<'a> {
    Found(Match<'a>),
    /// The snapshot knows the guest, but Proxmox did not confirm it.
    Likely(Match<'a>, Reason),
    /// Several guests fit and none stands out.
    Ambiguous(Reason),
    /// Another Node has the better claim to the guest.
    Claimed(Reason),
    Absent,
    Unknown(Reason),
}

pub struct Match<'a> {
    pub id: GuestId,
    pub listed: &'a ListedGuest,
    pub config: &'a Arc<GuestConfig>,
    /// Present if `config` was read during this evaluation.
    pub proof: Option<Proof>,
    /// The other guests with its UUID.
    pub duplicates: Vec<GuestId>,
    pub matched_by: &'static str,
}

impl Match<'_> {
    pub fn binding(&self) -> Binding {
        Binding { guest: self.id.clone(), uuid: self.config.uuid }
    }

    pub fn host(&self) -> &Arc<str> {
        if self.proof.is_some() { &self.config.host } else { &self.listed.host }
    }
}

impl<'a> Lookup<'a> {
    pub fn guest(&self) -> Option<&Match<'a>> {
        match self {
            Self::Found(guest) | Self::Likely(guest, _) => Some(guest),
            _ => None,
        }
    }

    pub fn location(&self) -> Option<GuestLocation> {
        let guest = self.guest()?;
        let (id, host, name) = (guest.id.clone(), guest.host().clone(), guest.config.name.clone());
        Some(GuestLocation { id, host, name })
    }

    /// The Node's state, and why if it is not bound.
    pub fn state(&self, node: &Node, snapshot: &Snapshot) -> (NodeState, Effects) {
        let (state, reason) = match self {
            Self::Found(_) => return (NodeState::Bound, Effects::none()),
            Self::Likely(_, reason) | Self::Unknown(reason) => (NodeState::Unknown, reason.clone()),
            Self::Ambiguous(reason) | Self::Claimed(reason) => {
                (NodeState::Contested, reason.clone())
            }
            Self::Absent => absence(node, snapshot),
        };
        (state, Effects::hold(reason))
    }
}

fn absence(node: &Node, snapshot: &Snapshot) -> (NodeState, Reason) {
    let unmatched = |detail: &str| (NodeState::Unmatched, Code::NoGuest.because(detail));
    if node.is_bare_metal() {
        return unmatched("the Node is labelled bare metal");
    }
    let Some(id) = node.claimed_guest() else {
        return match node.system_uuid {
            Some(uuid) => {
                unmatched(&format!("no guest that the credentials see has the UUID {uuid}"))
            }
            None => {
                unmatched("the kubelet reports no SMBIOS UUID, and no other rule finds a guest")
            }
        };
    };
    // A search passes over the guests of an offline host.
    let is_unread = snapshot.guest(&id).is_some_and(|guest| guest.config.is_none());
    match snapshot.offline_host_of(&id).filter(|_| is_unread) {
        Some(host) => (NodeState::Unknown, unreadable(&id, &format!("its host {host} is offline"))),
        None => {
            let detail = format!("guest {id} is no longer listed, or is now another machine");
            (NodeState::Missing, Code::GuestMissing.because(detail))
        }
    }
}

pub fn unreadable(id: &GuestId, cause: &str) -> Reason {
    Code::LookupFailed.because(format!("cannot confirm guest {id}: {cause}"))
}

pub(super) fn scan_pending(region: &str) -> Reason {
    Code::ScanPending.because(format!("the first scan of region {region} is still running"))
}

pub(super) fn ambiguous<'a>(guests: &[GuestId], what: &str) -> Lookup<'a> {
    let list: Vec<_> = guests.iter().map(GuestId::to_string).collect();
    Lookup::Ambiguous(
        Code::DuplicateGuests.because(format!("guests {} all have {what}", list.join(", "))),
    )
}
