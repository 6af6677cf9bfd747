//! Writes a Node's binding and its VMID annotation, and takes them back.

use super::lookup::{Lookup, Match};
use super::search::Search;
use crate::domain::{Binding, Code, Node, Reason, keys};
use crate::policy::change::Change;
use crate::policy::effects::Effects;

pub fn bind(node: &Node, guest: &Match) -> Effects {
    let (binding, earlier) = (guest.binding(), Binding::of(node));
    let Some(proof) = guest.proof.filter(|_| earlier.as_ref() != Some(&binding)) else {
        let vmid = guest.id.vmid.to_string();
        let reason = Code::Restored.because(format!("{} is {vmid} again", keys::INSTANCE_ID));
        return Effects::annotate(keys::INSTANCE_ID, Some(&vmid), reason);
    };
    let instead = earlier.map(|it| format!(", in place of {}", it.guest)).unwrap_or_default();
    let (id, host, matched_by) = (&guest.id, guest.host(), guest.matched_by);
    let reason = Code::Bound.because(format!("guest {id} on {host} fits by {matched_by}{instead}"));
    Effects::change(Change::Bind(binding, proof), reason)
}

/// Takes back what would send CSI to a guest that is not this Node. With a reason, our labels go too.
pub fn unbind(search: Search, lookup: &Lookup, lifecycle: bool) -> (Option<Reason>, Effects) {
    let (node, stored) = (search.node, Binding::of(search.node));
    let is_void = stored.is_some() && node.binding().is_none();
    let why = match lookup {
        Lookup::Claimed(_) if stored.is_some() => "another Node claims the guest",
        Lookup::Absent if is_void => "the Node now reports another systemUUID",
        _ => return (None, drop_wrong_vmid(search, lookup, stored.as_ref())),
    };
    let reason = Code::Unbound.done("took back what we wrote", why);
    let mut effects = Effects::none();
    // A void binding stays, as a record that providerID is not to be believed.
    if !is_void {
        effects = Effects::annotate(keys::BINDING, None, reason.clone());
        // With the binding goes the only sign that this taint is ours to remove.
        if lifecycle && node.has_taint(keys::SHUTDOWN) {
            effects.changes.push((Change::RemoveTaint(keys::SHUTDOWN), reason.clone()));
        }
    }
    (Some(reason.clone()), effects.and(Effects::annotate(keys::INSTANCE_ID, None, reason)))
}

/// An annotation that nothing contradicts may be the operator's, for a guest that we cannot see.
fn drop_wrong_vmid(search: Search, lookup: &Lookup, stored: Option<&Binding>) -> Effects {
    let node = search.node;
    let Some(vmid) = node.annotation(keys::INSTANCE_ID).and_then(|it| it.parse().ok()) else {
        return Effects::none();
    };
    let is_wrong = match stored.filter(|binding| binding.guest.vmid == vmid) {
        Some(binding) => {
            let uuid = search.observed.snapshot.guest(&binding.guest).and_then(|it| it.uuid());
            uuid.is_some_and(|uuid| node.system_uuid.is_none_or(|own| !uuid.same_machine(own)))
        }
        None if node.named_guest().is_some_and(|id| id.vmid == vmid) => false,
        None if matches!(lookup, Lookup::Absent | Lookup::Claimed(_)) => {
            search.vmid_is_claimed(vmid).any(|is_claimed| is_claimed)
        }
        // The annotation names no region, and the Node may be in one that we could not search.
        None => search.vmid_is_claimed(vmid).all(|is_claimed| is_claimed),
    };
    if !is_wrong {
        return Effects::none();
    }
    let why = format!("VMID {vmid} is another machine");
    let reason = Code::Unbound.done(&format!("removed {}", keys::INSTANCE_ID), &why);
    Effects::annotate(keys::INSTANCE_ID, None, reason)
}
