//! The zone with `features.ha_group`. Volumes and spread constraints rest on it, so it changes only
//! when it is no longer true, or another rule comes to cover the guest.

use std::collections::BTreeMap;

use crate::domain::{CoveringRule, HaGroup, Node, keys};
use crate::util::is_label_value;

/// The zone, which is `None` for the host itself, and the rule to record.
pub fn among<'a>(
    groups: &'a BTreeMap<String, HaGroup>,
    node: &Node,
    host: &str,
    vmid: u32,
) -> (Option<&'a str>, CoveringRule) {
    let of_host =
        groups.iter().filter(|(name, it)| it.hosts.contains(host) && is_label_value(name));
    let find = |fits: &dyn Fn(&str, &HaGroup) -> bool| {
        of_host.clone().find(|(name, group)| fits(name, group)).map(|(name, _)| name.as_str())
    };
    // The standard key may be frozen, or somebody else's.
    let present = node.label(keys::VENDOR_ZONE).or(node.label(keys::ZONE));
    let still_true = find(&|name, _| Some(name) == present);
    let covering = find(&|_, group| group.vmids.contains(&vmid));
    let first = find(&|_, _| true);
    let zone = match CoveringRule::of(node) {
        // A host as the zone dates from before the groups counted, or could be read.
        None => still_true.or(covering).or(first),
        Some(CoveringRule { name }) => {
            let newly_covering = covering.filter(|it| Some(*it) != name.as_deref());
            newly_covering.or(still_true).or(covering).or(first.filter(|_| present != Some(host)))
        }
    };
    (zone, CoveringRule { name: covering.map(str::to_owned) })
}
