//! Two Nodes, one guest. A kubelet can report any UUID, and CSI attaches disks by our annotation.

use std::sync::Arc;

use super::context::Context;
use super::matched::Match;
use crate::domain::{GuestId, NodeEntry};

/// The Node that has the better right to `guest`.
///
/// A holder keeps a guest against any newcomer. Between two holders the older one wins, and so does
/// the older of two Nodes that report its UUID before either is bound.
pub fn winning_claim(cx: &Context, guest: &Match, is_bound: bool) -> Option<Arc<str>> {
    let node_index = cx.world.node_index;
    let binding = Some(guest.binding());
    let holders = node_index.claiming(&guest.id).filter(|entry| {
        entry.node.name != cx.node.name
            && entry.node.binding() == binding
            && !entry.node.is_ignored(cx.settings)
            && (!is_bound || entry.node.is_older_than(&cx.node))
    });
    let claimed_uuid = guest.config.uuid.filter(|_| !is_bound);
    let claimants =
        claimed_uuid.into_iter().flat_map(|uuid| node_index.reporting(uuid)).filter(|entry| {
            entry.node.is_older_than(&cx.node)
                && entry.node.binding().is_none()
                && !entry.node.is_bare_metal()
                && !entry.node.is_ignored(cx.settings)
        });
    holders
        .chain(claimants)
        .find(|entry| entry.node.name != cx.node.name && is_active(cx, entry))
        .map(|entry| entry.node.name.clone())
}

/// For each region, whether another Node is bound to this VMID there.
pub fn vmid_is_claimed(cx: &Context, vmid: u32) -> impl Iterator<Item = bool> {
    cx.world.snapshot.clusters.keys().map(move |region| {
        let id = GuestId { region: region.clone(), vmid };
        cx.world.node_index.claiming(&id).any(|entry| {
            entry.node.name != cx.node.name
                && entry.node.binding().is_some()
                && !entry.node.is_ignored(cx.settings)
        })
    })
}

/// Ready, or was within the grace.
fn is_active(cx: &Context, entry: &NodeEntry) -> bool {
    entry.not_ready_since.is_none_or(|since| !cx.has_passed(since, cx.settings.deletion.grace))
}
