//! Two Nodes, one guest. A kubelet can report any UUID, and CSI attaches disks by our annotation.

use std::sync::Arc;

use super::lookup::Match;
use super::search::Search;
use crate::domain::{GuestId, NodeEntry};

impl Search<'_> {
    /// The Node that has the better claim to `guest`.
    ///
    /// A bound Node keeps its guest against any newcomer. Between two bound Nodes the older one
    /// wins, and so does the older of two Nodes that report its UUID before either is bound.
    pub(super) fn winning_claim(self, guest: &Match, is_bound: bool) -> Option<Arc<str>> {
        let (index, binding) = (self.observed.node_index, Some(guest.binding()));
        let bound = index.claiming(&guest.id).filter(|other| {
            other.node.binding() == binding && (!is_bound || other.node.is_older_than(self.node))
        });
        let uuid = guest.config.uuid.filter(|_| !is_bound);
        let reporting = uuid.into_iter().flat_map(|uuid| index.reporting(uuid)).filter(|other| {
            other.node.is_older_than(self.node)
                && other.node.binding().is_none()
                && !other.node.is_bare_metal()
        });
        let winner = bound.chain(reporting).find(|it| self.counts(it) && self.is_active(it));
        winner.map(|other| other.node.name.clone())
    }

    /// For each region, whether another Node is bound to this VMID there.
    pub(super) fn vmid_is_claimed(self, vmid: u32) -> impl Iterator<Item = bool> {
        self.observed.snapshot.clusters.keys().map(move |region| {
            let id = GuestId { region: region.clone(), vmid };
            let mut claiming = self.observed.node_index.claiming(&id);
            claiming.any(|other| self.counts(other) && other.node.binding().is_some())
        })
    }

    fn counts(self, other: &NodeEntry) -> bool {
        other.node.name != self.node.name && !other.node.is_ignored(self.settings)
    }

    /// Ready, or was within the grace.
    fn is_active(self, other: &NodeEntry) -> bool {
        let grace = self.settings.deletion.grace;
        other.not_ready_since.is_none_or(|since| !self.clock.has_passed(since, grace))
    }
}
