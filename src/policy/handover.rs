//! When the uninitialized taint goes. Dropped early, it makes another controller skip the Node for good.

use super::context::{Asked, Context};
use super::decision::ProviderIdBasis;
use super::{Change, provider_id};
use crate::domain::{Binding, Code, Fact, keys};

pub fn untaint(cx: &mut Context, why: String) {
    if cx.node.has_taint(keys::UNINITIALIZED) {
        let reason = Code::Initialized.because(format!("removed the uninitialized taint: {why}"));
        cx.change(Change::RemoveTaint(keys::UNINITIALIZED), reason);
    }
}

/// Whether initialising the Node is up to us, or nobody is left to wait for.
pub fn is_ours(cx: &mut Context) -> Asked<bool> {
    if !cx.node.has_taint(keys::UNINITIALIZED) {
        return Ok(true);
    }
    let since = *cx.decision.timers.tainted.insert(cx.before.tainted.unwrap_or(cx.world.now));
    let Some(sign) = sign_of_another(cx)? else { return Ok(true) };
    let grace = cx.settings.taints.handover_grace;
    let waited = cx.has_waited(since, grace);
    if !waited {
        cx.hold(Code::AwaitingHandover.because(format!(
            "the uninitialized taint is left to another controller for {grace:?}, as {sign}"
        )));
    }
    Ok(waited)
}

/// Why another cloud controller may be coming for this Node.
fn sign_of_another(cx: &Context) -> Asked<Option<String>> {
    let node = &cx.node;
    let is_own_id = node.provider_id == provider_id::for_unmatched(node, cx.settings);
    if node.rancher_kubelet {
        Ok(Some("k3s and RKE2 bring their own".into()))
    } else if provider_id::is_foreign(node) && !is_own_id {
        Ok(Some("the providerID is not ours".into()))
    } else if node.provider_id.is_none() && provider_id::veto(node, false).is_some() {
        Ok(Some("the providerID is somebody else's to set".into()))
    } else {
        live_lease(cx)
    }
}

/// What speaks for another cloud controller running in the cluster.
pub fn live_lease(cx: &Context) -> Asked<Option<String>> {
    Ok(match cx.other_controllers()? {
        Fact::Live(leases) => {
            leases.first().map(|name| format!("the Lease {name} was renewed in the last hour"))
        }
        Fact::Unknown(cause) => Some(format!("other controllers cannot be ruled out: {cause}")),
    })
}

/// Lets a Node that is not on Proxmox take pods, unless it may be another cloud's.
pub fn untaint_unmatched(cx: &mut Context) -> Asked<()> {
    let id = provider_id::for_unmatched(&cx.node, cx.settings).filter(|_| {
        cx.node.provider_id.is_none()
            && Binding::of(&cx.node).is_none()
            && provider_id::veto(&cx.node, false).is_none()
    });
    if id.is_none() && !cx.node.has_taint(keys::UNINITIALIZED) {
        return Ok(());
    }
    let basis = if cx.node.is_bare_metal() {
        is_ours(cx)?.then_some(ProviderIdBasis::Declared)
    } else {
        proven_unmatched(cx)?
    };
    let Some(basis) = basis else { return Ok(()) };
    if let Some(id) = id {
        let reason = Code::ProviderIDSet.because(format!("providerID is {id}, as no guest fits"));
        cx.change(Change::ProviderId(id, basis), reason);
    }
    untaint(cx, "the Node is not on Proxmox".into());
    Ok(())
}

fn proven_unmatched(cx: &mut Context) -> Asked<Option<ProviderIdBasis>> {
    let since = *cx.decision.timers.absent.insert(cx.before.absent.unwrap_or(cx.world.now));
    let why = match cx.settings.unmatched.release_taint_after {
        None => "unmatched.release_taint_after is never".to_owned(),
        Some(_) if provider_id::is_of_another_cloud(&cx.node, cx.settings) => {
            "the providerID is another cloud's".to_owned()
        }
        Some(wait) => match live_lease(cx)? {
            Some(sign) => {
                cx.wake_after_refreshes(6);
                format!("the Node may be another cloud's: {sign}")
            }
            None if !cx.has_waited(since, wait) => {
                format!("its guest may still turn up within {wait:?}")
            }
            // The lookup is made again from this search, and gets here only if it is complete.
            None => {
                let covered = cx.search(true)?.clusters.values().map(Fact::proven);
                let proofs: Result<Vec<_>, _> = covered.collect();
                return Ok(proofs
                    .ok()
                    .and_then(|all| all.first().map(|(_, it)| ProviderIdBasis::Live(*it))));
            }
        },
    };
    cx.hold(Code::TaintKept.because(format!("the Node is left uninitialized, as {why}")));
    Ok(None)
}
