//! Two Nodes, one guest. A kubelet can report any UUID, and CSI attaches disks by our annotation.

use std::sync::Arc;

use super::context::Context;
use super::matched::Match;
use crate::domain::{GuestId, Member};

/// The Node that has the better right to `guest`.
///
/// A holder keeps a guest against any newcomer. Between two holders the older one wins, and so does
/// the older of two Nodes that report its UUID before either is bound.
pub fn holder(cx: &Context, guest: &Match, is_bound: bool) -> Option<Arc<str>> {
    let roster = cx.world.roster;
    let binding = Some(guest.binding());
    let holders = roster.claiming(&guest.id).filter(|member| {
        member.node.name != cx.node.name
            && member.node.binding() == binding
            && !member.node.is_ignored(cx.settings)
            && (!is_bound || member.node.is_older_than(&cx.node))
    });
    let claimed_uuid = guest.config.uuid.filter(|_| !is_bound);
    let claimants =
        claimed_uuid.into_iter().flat_map(|uuid| roster.reporting(uuid)).filter(|member| {
            member.node.is_older_than(&cx.node)
                && member.node.binding().is_none()
                && !member.node.is_bare_metal()
                && !member.node.is_ignored(cx.settings)
        });
    holders
        .chain(claimants)
        .find(|member| member.node.name != cx.node.name && is_active(cx, member))
        .map(|member| member.node.name.clone())
}

/// For each region, whether another Node is bound to this VMID there.
pub fn vmid_is_held(cx: &Context, vmid: u32) -> impl Iterator<Item = bool> {
    cx.world.snapshot.clusters.keys().map(move |region| {
        let id = GuestId { region: region.clone(), vmid };
        cx.world.roster.claiming(&id).any(|member| {
            member.node.name != cx.node.name
                && member.node.binding().is_some()
                && !member.node.is_ignored(cx.settings)
        })
    })
}

/// Ready, or was within the grace.
fn is_active(cx: &Context, member: &Member) -> bool {
    member.not_ready_since.is_none_or(|since| !cx.has_passed(since, cx.settings.deletion.grace))
}
