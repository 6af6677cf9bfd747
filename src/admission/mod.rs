//! The webhook: a review in, a JSON patch out. It never refuses a Node.

mod body;
mod http;
mod patch;
mod prefilter;
mod response;
mod review;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tokio::sync::SetOnce;
use tokio::time::{Instant, timeout_at};

pub use body::Budget;
pub use http::router;
use prefilter::Prefilter;
use response::Response;
use review::Malformed;

use crate::domain::{Code, Node, NodeState, keys};
use crate::evaluate::Evaluator;
use crate::metrics::{AdmissionOutcome as Outcome, Metrics};
use crate::policy::{Change, Decision, Review, Trigger};
use crate::util::printable;

/// The answer repeats it, and is held for as long as the client does not read.
const LONGEST_UID: usize = 1024;

pub struct Webhook {
    pub evaluator: Evaluator,
    pub metrics: Metrics,
    /// Whose writes pass untouched.
    pub own_user: Arc<SetOnce<String>>,
    pub dry_run: bool,
    pub budget: Budget,
}

/// An answer, and the words that the metrics count it under.
pub struct Reviewed {
    pub body: Vec<u8>,
    pub operation: &'static str,
    pub outcome: Outcome,
}

impl Webhook {
    /// Takes the body, so that it is freed while Proxmox is asked.
    pub async fn review(
        &self,
        body: impl AsRef<[u8]>,
        deadline: Instant,
    ) -> Result<Reviewed, Malformed> {
        let prefilter = Prefilter::parse(body.as_ref())?;
        if prefilter.uid().len() > LONGEST_UID {
            return Err(Malformed(format!("its uid is longer than {LONGEST_UID} bytes")));
        }
        let (mut response, operation) = (Response::to(prefilter.uid()), prefilter.operation());
        let done = |response: Response, outcome| {
            Ok(Reviewed { body: response.encode(), operation, outcome })
        };
        if prefilter.needs_no_patch(keys::BINDING) {
            return done(response, Outcome::Unchanged);
        }
        let request = review::parse(body.as_ref(), &self.evaluator.policy.settings)?;
        drop(body);
        let charged = request.and_then(|it| Some((self.budget.take(it.weight()?)?, it)));
        let Some((_share, request)) = charged else {
            return done(response, Outcome::Oversized);
        };
        if request.by_controller {
            return done(response, Outcome::Own);
        }

        // Without these we could undo our own write, or give one guest to two Nodes.
        let prepared = async {
            self.evaluator.nodes.synced().await;
            self.own_user.wait().await
        };
        match timeout_at(deadline, prepared).await {
            Ok(own_user) if *own_user == request.user => return done(response, Outcome::Own),
            Ok(_) => {}
            Err(_) => return done(response, Outcome::Unknown),
        }
        let review = Review {
            old: request.old.as_ref(),
            through_status: request.through_status,
            by_kubelet: request.by_kubelet,
        };
        let node = &request.node;
        let decision =
            self.evaluator.evaluate(node, Trigger::Admission(review), Some(deadline)).await;
        let outcome = outcome(&decision);
        log(node, &decision, self.dry_run, request.dry_run);

        let mut patched = if self.dry_run { node.clone() } else { decision.applied_to(node) };
        if request.dry_run && request.old.is_none() && node.annotation(keys::PROBE).is_some() {
            let held =
                decision.held.first().map(|it| format!(": {}", it.detail)).unwrap_or_default();
            patched.annotations.insert(keys::PROBE.into(), format!("{outcome}{held}"));
        }
        response.patch = patch::between(node, &patched, request.shape);
        if !self.dry_run {
            let undone = decision.reasons().into_iter().filter(|it| it.code == Code::Restored);
            response.warnings =
                undone.map(|it| format!("proxmox-node-webhook {}", it.detail)).collect();
        }
        done(response, outcome)
    }
}

fn outcome(decision: &Decision) -> Outcome {
    let has =
        |wanted: fn(&Change) -> bool| decision.changes.iter().any(|(change, _)| wanted(change));
    match decision.state {
        _ if has(|change| matches!(change, Change::Bind(..))) => Outcome::Bound,
        NodeState::Bound if decision.changes.is_empty() => Outcome::Unchanged,
        NodeState::Bound => Outcome::Restored,
        NodeState::Unknown if decision.guest.is_some() => Outcome::Unconfirmed,
        NodeState::Missing | NodeState::Unmatched => Outcome::Unmatched,
        NodeState::Contested => Outcome::Contested,
        NodeState::Unknown => Outcome::Unknown,
        NodeState::Ignored => Outcome::Ignored,
    }
}

/// What is held back is the leader's to tell, once; here it would repeat with every update.
fn log(node: &Node, decision: &Decision, dry_run: bool, is_trial: bool) {
    // A client that goes past the API server can send any name.
    let name = printable(&node.name);
    let (node, vmid) = (name.as_str(), decision.guest.as_ref().map(|guest| guest.id.vmid));
    let reasons = decision.reasons().into_iter().filter(|it| it.code != Code::Recorded);
    let changes: Vec<_> = reasons.map(|reason| reason.detail.as_str()).collect();
    if !changes.is_empty() && !is_trial {
        let verb = if dry_run { "dry run: would patch" } else { "patched" };
        tracing::info!(node, vmid, "{verb} at admission: {}", changes.join("; "));
    }
    for reason in &decision.held {
        tracing::debug!(node, vmid, reason = %reason.code, "at admission: {}", reason.detail);
    }
}
