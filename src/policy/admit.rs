//! What the webhook changes in a Node that is being registered or updated.

use super::context::{Asked, Context, Review};
use super::decision::ProviderIdBasis;
use super::identity::{Lookup, identify};
use super::labels::{self, Edits};
use super::reconcile::{bind, describe, labelled, offer_provider_id};
use super::{Change, provider_id};
use crate::domain::{Code, Node, NodeState, Owned, Reason, keys};

pub fn admit(cx: &mut Context, review: Review) -> Asked<()> {
    restore_annotations(cx, review);
    if let Some(old) = review.old.filter(|_| cx.node.binding().is_some()) {
        cx.decision.state = NodeState::Bound;
        restore_bound(cx, old, review);
        return Ok(());
    }
    let lookup = identify(cx)?;
    describe(cx, &lookup);
    match &lookup {
        Lookup::Found(guest) => {
            bind(cx, guest)?;
            // Until the first scan ends, the Node may be a duplicate that is not read yet.
            let is_scanned =
                cx.world.snapshot.clusters.get(&guest.id.region).is_some_and(|it| it.scanned);
            // Through nodes/status the API server drops a change to the spec.
            if cx.policy.cloud_node
                && is_scanned
                && !review.through_status
                && let Some((id, proof)) = offer_provider_id(cx, guest).zip(guest.proof)
            {
                let reason = Code::ProviderIDSet.because(format!("providerID is {id}"));
                cx.change(Change::ProviderId(id, ProviderIdBasis::Live(proof)), reason);
            }
        }
        Lookup::Likely(guest, _) if cx.policy.cloud_node => {
            labels::for_guest(cx, guest, false).write(cx, labelled);
        }
        _ => {}
    }
    Ok(())
}

/// Only what is stored counts: the request's own word on our annotations is never taken.
fn restore_annotations(cx: &mut Context, review: Review) {
    let stored = |key| review.old.and_then(|old| old.annotation(key));
    let guards_vmid = review.by_kubelet || stored(keys::BINDING).is_some();
    for key in keys::OWN_ANNOTATIONS.into_iter().chain(guards_vmid.then_some(keys::INSTANCE_ID)) {
        if cx.node.annotation(key) != stored(key) {
            cx.set_annotation(key, stored(key), &restored(key, keys::IGNORE, "label"));
        }
    }
}

/// Only the leader moves a bound Node's labels, so that a replica which lags cannot move them back.
fn restore_bound(cx: &mut Context, old: &Node, review: Review) {
    if cx.policy.cloud_node && !cx.node.is_pinned() {
        for key in Owned::of(old).labels {
            let beta = keys::beta_label(&key).and_then(|beta| Some((beta, cx.node.label(beta)?)));
            let touched = cx.node.label(&key) != old.label(&key)
                || beta.is_some_and(|(beta, value)| old.label(beta) != Some(value));
            if let Some(value) = old.label(&key).filter(|_| touched) {
                let mut edits = Edits::default();
                edits.set(&cx.node, &key, Some(value));
                edits.write(cx, |_| restored(&key, keys::PIN_LABELS, "annotation"));
            }
        }
    }
    // `kubectl replace` from a manifest that lacks our providerID would be refused otherwise.
    if cx.node.provider_id.is_none()
        && !review.through_status
        && !provider_id::is_foreign(old)
        && let Some(id) = old.provider_id.clone()
    {
        let reason = Code::Restored.because("kept providerID, which cannot be cleared");
        cx.change(Change::ProviderId(id, ProviderIdBasis::Stored), reason);
    }
}

fn restored(key: &str, switch: &str, kind: &str) -> Reason {
    Code::Restored.because(format!(
        "undid the change to {key}, which it manages; set the {kind} {switch}=true to take over"
    ))
}
