//! Writes a Node's binding and its VMID annotation, and takes them back.

use super::lookup::{Lookup, Match};
use super::search::Search;
use crate::domain::{Binding, Code, Fact, LastSeen, ListedStatus, Node, Reason, keys};
use crate::policy::change::Change;
use crate::policy::effects::{Effects, Requeue};
use crate::policy::facts::{Asked, Facts};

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

/// Notes the kubelet's boot and the guest's name and MAC, by which a later change can be judged.
pub fn remember(node: &Node, guest: &Match, facts: &Facts) -> Asked<Effects> {
    let (last, now) = (LastSeen::of(node, &guest.id), LastSeen::now(node, &guest.id, guest.config));
    let is_new_boot = match &last {
        Some(last) => last.has_booted_since(node),
        None => node.boot_id.is_some(),
    };
    if node.binding() == Some(guest.binding()) {
        // A stub has neither name nor MAC.
        let has_changed = last.is_some_and(|last| last != now) && guest.config.lock.is_none();
        if !is_new_boot && !has_changed
            || is_new_boot && guest.listed.status == ListedStatus::Stopped
        {
            return Ok(Effects::none());
        }
        // The boot may be that of a copy, which only this record could show.
        if is_new_boot {
            match (facts.config(&guest.id)?, facts.power(&guest.id)?) {
                (Fact::Live(_), Fact::Live(power)) if power.is_on() => {}
                _ => return Ok(Effects::none().requeue(Requeue::RetryPatiently)),
            }
        }
    }
    let reason = Code::Recorded.because("noted where the kubelet runs");
    Ok(Effects::annotate(keys::LAST_SEEN, Some(&now.encode()), reason))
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
        let remove = |key| Effects::annotate(key, None, reason.clone());
        effects = remove(keys::BINDING).and(remove(keys::LAST_SEEN));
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
        Some(binding) => search.known(&binding.guest).is_some_and(|guest| {
            match (guest.config.uuid, node.system_uuid) {
                (Some(uuid), Some(own)) => !uuid.same_machine(own),
                // While the guest cannot be read, it may just have lost its UUID.
                (Some(_), None) => !matches!(lookup, Lookup::Unknown(_)),
                (None, _) => binding.uuid.is_none() && search.is_stranger(&guest),
            }
        }),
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
