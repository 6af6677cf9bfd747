//! When the uninitialized taint goes. Dropped early, it makes another controller skip the Node for good.

use super::provider_id;
use crate::domain::{Binding, Code, Fact, LeaseHolder, Node, Snapshot, keys};
use crate::policy::change::{Change, ProviderIdBasis};
use crate::policy::clock::Clock;
use crate::policy::effects::{Effects, Requeue};
use crate::policy::facts::{Asked, Facts};
use crate::policy::identity::BARE_METAL_HINT;
use crate::policy::input::Observed;
use crate::policy::timers::Timer;
use crate::settings::{Settings, Unmatched};

pub fn untaint(node: &Node, why: &str) -> Effects {
    if !node.has_taint(keys::UNINITIALIZED) {
        return Effects::none();
    }
    let reason = Code::Initialized.done("removed the uninitialized taint", why);
    Effects::change(Change::RemoveTaint(keys::UNINITIALIZED), reason)
}

/// Whether initialising the Node is up to us, or nobody is left to wait for.
pub fn may_start(
    node: &Node,
    settings: &Settings,
    facts: &Facts,
    tainted: &mut Timer,
    clock: Clock,
) -> Asked<(bool, Effects)> {
    if !node.has_taint(keys::UNINITIALIZED) {
        return Ok((true, Effects::none()));
    }
    let (since, grace) = (tainted.keep_running(clock), settings.taints.handover_grace);
    Ok(match other_provider(node, &settings.unmatched, facts)? {
        Some(Sign { why, recheck }) if !clock.has_passed(since, grace) => {
            let reason = Code::AwaitingHandover.because(format!(
                "the uninitialized taint is left to another controller for {grace:?}, as {why}"
            ));
            (false, Effects::hold(reason).requeue(recheck).requeue_at(since + grace))
        }
        _ => (true, Effects::none()),
    })
}

/// Why another cloud controller may be at work, and when that is worth another look.
pub struct Sign {
    pub why: String,
    pub recheck: Option<Requeue>,
}

fn other_provider(node: &Node, unmatched: &Unmatched, facts: &Facts) -> Asked<Option<Sign>> {
    let is_own_id = node.provider_id == unmatched.provider_id_for(&node.name);
    let why = if may_have_embedded(node) {
        "k3s and RKE2 bring their own"
    } else if node.has_foreign_provider_id() && !is_own_id {
        "the providerID is not ours"
    } else if node.provider_id.is_none() && provider_id::veto(node, false).is_some() {
        "the providerID is somebody else's to set"
    } else {
        // Each Node says whether the embedded controller is on, but none whether Talos's is.
        return live_lease(facts, &[LeaseHolder::Cloud, LeaseHolder::Talos]);
    };
    Ok(Some(Sign { why: why.into(), recheck: None }))
}

/// Whether the cloud controller of k3s or RKE2 is on, or the Node has not said yet.
pub fn may_have_embedded(node: &Node) -> bool {
    node.embedded_controller.unwrap_or(node.rancher_kubelet)
}

/// A distribution's controller does not count: it has no machines of its own, and may be idle.
pub fn cloud_lease(facts: &Facts) -> Asked<Option<Sign>> {
    live_lease(facts, &[LeaseHolder::Cloud])
}

fn live_lease(facts: &Facts, holders: &[LeaseHolder]) -> Asked<Option<Sign>> {
    let counts = |name: &&String| holders.contains(&LeaseHolder::of(name));
    Ok(match facts.other_controllers()? {
        Fact::Live(leases) => leases.iter().find(counts).map(|name| Sign {
            why: format!("the Lease {name} was renewed in the last hour"),
            recheck: Some(Requeue::NextLeaseCheck),
        }),
        Fact::Unknown(cause) => Some(Sign {
            why: format!("other controllers cannot be ruled out: {cause}"),
            recheck: Some(Requeue::Retry),
        }),
    })
}

/// Lets a Node that is not on Proxmox take pods, unless it may be another cloud's.
pub fn untaint_unmatched(
    node: &Node,
    settings: &Settings,
    Observed { snapshot, facts, .. }: Observed,
    (tainted, unmatched): (&mut Timer, &mut Timer),
    clock: Clock,
) -> Asked<Effects> {
    let id = settings.unmatched.provider_id_for(&node.name).filter(|_| {
        node.provider_id.is_none()
            && Binding::of(node).is_none()
            && provider_id::veto(node, false).is_none()
    });
    if id.is_none() && !node.has_taint(keys::UNINITIALIZED) {
        return Ok(Effects::none());
    }
    let (basis, waiting) = if node.is_bare_metal() {
        let (may_start, waiting) = may_start(node, settings, facts, tainted, clock)?;
        (may_start.then_some(ProviderIdBasis::Declared), waiting)
    } else if let Some(host) = offline_host(snapshot) {
        let detail = format!(
            "the Node is left uninitialized, as it may be a guest of {host}, which is offline{BARE_METAL_HINT}"
        );
        (None, Effects::hold(Code::TaintKept.because(detail)))
    } else {
        match proven_unmatched(node, &settings.unmatched, facts, unmatched, clock)? {
            // A short `release_taint_after` must not beat the controller of k3s or RKE2.
            (Some(basis), _) if may_have_embedded(node) => {
                let (may_start, waiting) = may_start(node, settings, facts, unmatched, clock)?;
                (may_start.then_some(basis), waiting)
            }
            waiting => waiting,
        }
    };
    let Some(basis) = basis else { return Ok(waiting) };
    let identified = id.map(|id| {
        let reason = Code::ProviderIDSet.because(format!("providerID is {id}, as no guest fits"));
        Effects::change(Change::ProviderId(id, basis), reason)
    });
    Ok(identified.unwrap_or_default().and(untaint(node, "the Node is not on Proxmox")))
}

/// One that has guests. Its return requeues every Node.
fn offline_host(snapshot: &Snapshot) -> Option<&str> {
    let clusters = snapshot.clusters.values().filter(|it| it.hosts.values().any(|online| !online));
    clusters
        .flat_map(|it| {
            it.guests().values().map(|guest| &*guest.listed.host).find(|host| it.is_offline(host))
        })
        .next()
}

fn proven_unmatched(
    node: &Node,
    settings: &Unmatched,
    facts: &Facts,
    unmatched: &mut Timer,
    clock: Clock,
) -> Asked<(Option<ProviderIdBasis>, Effects)> {
    let since = unmatched.keep_running(clock);
    let kept = |why: &str| {
        Effects::hold(Code::TaintKept.because(format!("the Node is left uninitialized, as {why}")))
    };
    let waiting = match settings.release_taint_after {
        None => kept("unmatched.release_taint_after is never"),
        Some(_) if node.is_of_another_cloud(settings) => kept("the providerID is another cloud's"),
        Some(wait) => match cloud_lease(facts)? {
            Some(Sign { why, recheck }) => {
                kept(&format!("the Node may be another cloud's: {why}")).requeue(recheck)
            }
            None if !clock.has_passed(since, wait) => {
                kept(&format!("its guest may still turn up within {wait:?}"))
                    .requeue_at(since + wait)
            }
            // The lookup is made again from this search, and gets here only if it is complete.
            None => {
                let proofs: Result<Vec<_>, _> =
                    facts.search(true)?.clusters.values().map(Fact::proven).collect();
                let proof = proofs.ok().and_then(|all| all.first().map(|(_, proof)| *proof));
                return Ok((proof.map(ProviderIdBasis::Live), Effects::none()));
            }
        },
    };
    Ok((None, waiting))
}
