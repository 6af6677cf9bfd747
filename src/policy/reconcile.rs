//! What the controller changes on a stored Node.

use super::context::{Asked, Context, together};
use super::decision::{GuestLocation, ProviderIdBasis};
use super::facts::Proof;
use super::identity::{Lookup, identify, unreadable};
use super::matched::Match;
use super::{Change, addresses, claims, deletion, handover, labels, power, provider_id};
use crate::domain::{Binding, Code, Fact, GuestId, NodeState, Reason, keys};
use crate::settings::ProviderForm;

pub fn reconcile(cx: &mut Context) -> Asked<()> {
    let lookup = identify(cx)?;
    describe(cx, &lookup);
    let awaits_scan = cx.decision.held.iter().any(|reason| reason.code == Code::ScanPending);
    cx.decision.timers.evaluated = cx.before.evaluated || !awaits_scan;
    match &lookup {
        Lookup::Found(guest) => maintain(cx, guest)?,
        Lookup::Absent => {
            unbind(cx, &lookup);
            if cx.policy.cloud_node {
                handover::untaint_unmatched(cx)?;
            }
            // A guest that turns up wakes the Node by its UUID, but not by its name.
            if cx.settings.inventory.match_by_name {
                cx.wake_after_refreshes(1);
            }
        }
        Lookup::Claimed(_) => {
            unbind(cx, &lookup);
            cx.wake_after_refreshes(1);
        }
        Lookup::Likely(..) | Lookup::Ambiguous(_) | Lookup::Unknown(_) => {
            unbind(cx, &lookup);
            // The end of the scan wakes every Node.
            if !awaits_scan {
                cx.retry();
            }
        }
    }
    if cx.policy.lifecycle && !awaits_scan {
        power::follow(cx, &lookup)?;
        deletion::consider(cx, &lookup)?;
    }
    Ok(())
}

/// Puts the outcome of the lookup into the decision.
pub fn describe(cx: &mut Context, lookup: &Lookup) {
    if let Lookup::Found(guest) | Lookup::Likely(guest, _) = lookup {
        let (id, host, name) = (guest.id.clone(), guest.host().clone(), guest.config.name.clone());
        cx.decision.guest = Some(GuestLocation { id, host, name });
    }
    let (state, reason) = match (lookup, cx.node.claimed_guest()) {
        (Lookup::Found(_), _) => (NodeState::Bound, None),
        (Lookup::Likely(_, reason) | Lookup::Unknown(reason), _) => {
            (NodeState::Unknown, Some(reason.clone()))
        }
        (Lookup::Ambiguous(reason) | Lookup::Claimed(reason), _) => {
            (NodeState::Contested, Some(reason.clone()))
        }
        (Lookup::Absent, _) if cx.node.is_bare_metal() => {
            (NodeState::Unmatched, Some(Code::NoGuest.because("the Node is labelled bare metal")))
        }
        (Lookup::Absent, Some(id)) => match cx.world.snapshot.guest(&id) {
            // A search passes over the guests of an offline host.
            Some(guest) if guest.config.is_none() && is_offline(cx, &id, &guest.listed.host) => {
                let cause = format!("its host {} is offline", guest.listed.host);
                (NodeState::Unknown, Some(unreadable(&id, &cause)))
            }
            _ => {
                let detail = format!("guest {id} is no longer listed, or is now another machine");
                (NodeState::Missing, Some(Code::GuestMissing.because(detail)))
            }
        },
        (Lookup::Absent, None) => {
            let detail = match cx.node.system_uuid {
                Some(uuid) => format!("no guest that the credentials see has the UUID {uuid}"),
                None => {
                    "the kubelet reports no SMBIOS UUID, and no other rule finds a guest".into()
                }
            };
            (NodeState::Unmatched, Some(Code::NoGuest.because(detail)))
        }
    };
    cx.decision.state = state;
    reason.into_iter().for_each(|reason| cx.hold(reason));
}

fn is_offline(cx: &Context, id: &GuestId, host: &str) -> bool {
    cx.world.snapshot.clusters.get(&id.region).is_some_and(|cluster| cluster.is_offline(host))
}

fn maintain(cx: &mut Context, guest: &Match) -> Asked<()> {
    let labelled = bind(cx, guest)?;
    if let Some(reason) = provider_id::mismatch(&cx.node, &guest.id, guest.config.uuid) {
        cx.hold(reason);
    }
    if !cx.policy.cloud_node {
        return Ok(());
    }
    let identified = set_provider_id(cx, guest)?;
    let is_ours = handover::is_ours(cx)?;
    let addressed = is_ours && addresses::maintain(cx, guest)?;
    if labelled && identified && addressed {
        handover::untaint(cx, format!("the Node is complete as guest {}", guest.id));
    }
    Ok(())
}

/// Writes the binding and the labels. Returns whether the labels are now true.
pub fn bind(cx: &mut Context, guest: &Match) -> Asked<bool> {
    let binding = guest.binding();
    let earlier = Binding::of(&cx.node);
    let moved = earlier.as_ref().is_some_and(|earlier| *earlier != binding);
    // Planned first: `force_update_labels: false` freezes only the zone of a Node that was bound.
    let edits = cx.policy.cloud_node.then(|| labels::for_guest(cx, guest, moved));
    if let Some(proof) = guest.proof.filter(|_| earlier.as_ref() != Some(&binding)) {
        let instead = earlier.map(|it| format!(", in place of {}", it.guest)).unwrap_or_default();
        let (id, host, matched_by) = (&guest.id, guest.host(), guest.matched_by);
        let reason =
            Code::Bound.because(format!("guest {id} on {host} fits by {matched_by}{instead}"));
        cx.change(Change::Bind(binding, proof), reason);
    }
    let vmid = guest.id.vmid.to_string();
    if cx.node.annotation(keys::INSTANCE_ID) != Some(&vmid) {
        let reason = Code::Restored.because(format!("{} is {vmid} again", keys::INSTANCE_ID));
        cx.set_annotation(keys::INSTANCE_ID, Some(&vmid), &reason);
    }
    let Some(edits) = edits else { return Ok(true) };
    // The snapshot may show a reused VMID with its predecessor's UUID.
    if !edits.is_empty()
        && let Fact::Unknown(cause) = cx.config(&guest.id)?
    {
        cx.hold(unreadable(&guest.id, cause));
        cx.retry();
        return Ok(false);
    }
    edits.write(cx, labelled);
    edits.record_ownership(cx);
    Ok(true)
}

pub fn labelled(list: String) -> Reason {
    Code::Labelled.because(list)
}

/// The providerID that the Node lacks and may have.
pub fn offer_provider_id(cx: &mut Context, guest: &Match) -> Option<String> {
    let form = cx.settings.features.provider;
    let id = provider_id::for_guest(&guest.id, guest.config.uuid, form)
        .filter(|_| cx.node.provider_id.is_none())?;
    match provider_id::veto(&cx.node, form == ProviderForm::Uuid) {
        Some(reason) => {
            cx.hold(reason);
            None
        }
        None => Some(id),
    }
}

/// Returns whether no providerID is left to set.
fn set_provider_id(cx: &mut Context, guest: &Match) -> Asked<bool> {
    let Some(id) = offer_provider_id(cx, guest) else { return Ok(true) };
    match runs_alone(cx, guest)? {
        Ok(proof) => {
            let reason = Code::ProviderIDSet.because(format!("providerID is {id}"));
            cx.change(Change::ProviderId(id, ProviderIdBasis::Live(proof)), reason);
            Ok(true)
        }
        Err(reason) => {
            // A guest that starts or stops wakes the Node by itself.
            if reason.code == Code::LookupFailed {
                cx.retry();
            }
            cx.hold(reason);
            Ok(false)
        }
    }
}

/// Proof that the guest, and no twin of it, is running.
fn runs_alone(cx: &Context, guest: &Match) -> Asked<Result<Proof, Reason>> {
    let id = &guest.id;
    if cx.world.snapshot.clusters.get(&id.region).is_some_and(|cluster| !cluster.scanned) {
        return Ok(Err(Code::ScanPending.because("providerID waits for the first scan")));
    }
    let proof = match cx.config(id)?.proven() {
        Ok((_, proof)) => proof,
        Err(cause) => return Ok(Err(unreadable(id, cause))),
    };
    let all = || [id].into_iter().chain(&guest.duplicates);
    for (other, power) in all().zip(together(all().map(|other| cx.power(other)))?) {
        return Ok(Err(match power {
            Fact::Live(power) if power.is_on() == (other == id) => continue,
            Fact::Live(_) if other == id => {
                Code::GuestNotRunning.because(format!("providerID waits until guest {id} runs"))
            }
            Fact::Live(_) => Code::DuplicateGuests
                .because(format!("providerID waits while guest {other} runs with the same UUID")),
            Fact::Unknown(cause) => unreadable(other, cause),
        }));
    }
    Ok(Ok(proof))
}

/// Takes back what would send CSI to a guest that is not this Node.
fn unbind(cx: &mut Context, lookup: &Lookup) {
    let stored = Binding::of(&cx.node);
    let is_void = stored.is_some() && cx.node.binding().is_none();
    let unbound = |why: &str| Code::Unbound.because(format!("took back what we wrote: {why}"));
    let reason = match (lookup, &stored) {
        (Lookup::Claimed(_), Some(_)) => {
            let reason = unbound("another Node holds the guest");
            if !is_void {
                cx.set_annotation(keys::BINDING, None, &reason);
                // With the binding goes the only sign that this taint is ours to remove.
                if cx.policy.lifecycle && cx.node.has_taint(keys::SHUTDOWN) {
                    cx.change(Change::RemoveTaint(keys::SHUTDOWN), reason.clone());
                }
            }
            reason
        }
        // The void binding stays, as a record that providerID is not to be believed.
        (Lookup::Absent, Some(_)) if is_void => unbound("the Node now reports another systemUUID"),
        _ => return drop_wrong_vmid(cx, lookup, stored.as_ref()),
    };
    cx.set_annotation(keys::INSTANCE_ID, None, &reason);
    if cx.policy.cloud_node {
        let edits = labels::withdrawal(&cx.node);
        edits.write(cx, |_| reason);
        edits.record_ownership(cx);
    }
}

/// An annotation that nothing contradicts may be the operator's, for a guest that we cannot see.
fn drop_wrong_vmid(cx: &mut Context, lookup: &Lookup, stored: Option<&Binding>) {
    let Some(vmid) = cx.node.annotation(keys::INSTANCE_ID).and_then(|it| it.parse().ok()) else {
        return;
    };
    let is_wrong = match stored.filter(|binding| binding.guest.vmid == vmid) {
        Some(binding) => {
            let uuid = cx.world.snapshot.guest(&binding.guest).and_then(|guest| guest.uuid());
            uuid.is_some_and(|uuid| cx.node.system_uuid.is_none_or(|own| !uuid.same_machine(own)))
        }
        None => {
            // The annotation names no region, and the Node may be in one that we could not search.
            let mut held = claims::vmid_is_claimed(cx, vmid);
            let is_settled = matches!(lookup, Lookup::Absent | Lookup::Claimed(_));
            cx.node.named_guest().is_none_or(|id| id.vmid != vmid)
                && if is_settled {
                    held.any(|is_held| is_held)
                } else {
                    held.all(|is_held| is_held)
                }
        }
    };
    if is_wrong {
        let detail = format!("removed {}: VMID {vmid} is another machine", keys::INSTANCE_ID);
        cx.set_annotation(keys::INSTANCE_ID, None, &Code::Unbound.because(detail));
    }
}
