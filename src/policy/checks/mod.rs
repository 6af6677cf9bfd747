//! The checks that a deletion shares with the out-of-service taint and with moving a binding.

pub mod gone;

use std::time::Duration;

use super::facts::{Asked, Facts};
use super::timers::LeaseStamp;
use crate::domain::{Code, Fact, Health, Reason, SearchResult, Snapshot};
use crate::settings;

/// A kubelet renews its Lease every 10 s.
pub const FRESH_LEASE: Duration = Duration::from_secs(15);

/// What makes a condition hold, or why it does not.
pub type Verdict<T = String> = Result<T, Reason>;

pub fn kept(code: Code, cause: &str) -> Reason {
    code.because(format!("the Node is kept, as {cause}")).with_cause(cause)
}

/// Watches a kubelet's Lease from one decision to the next.
pub struct Kubelet<'a> {
    stamp: &'a mut LeaseStamp,
    fresh_for: Duration,
}

impl<'a> Kubelet<'a> {
    pub fn new(stamp: &'a mut LeaseStamp, deletion: &settings::Deletion) -> Self {
        Self { stamp, fresh_for: deletion.grace.min(FRESH_LEASE) }
    }

    /// Clocks differ, so what counts is that the stamp stays the same from check to check.
    pub fn is_silent(&mut self, facts: &Facts) -> Asked<Verdict> {
        let renewal = match facts.kubelet_lease()? {
            Fact::Live(renewal) => renewal,
            Fact::Unknown(cause) => {
                let detail = format!("the kubelet's Lease cannot be read: {cause}");
                return Ok(Err(Code::ProofFailed.because(detail)));
            }
        };
        self.stamp.set(renewal.map(|it| it.stamp));
        let Some(renewal) = renewal else {
            return Ok(Ok("the Node is not Ready, and has no Lease".into()));
        };
        let has_changed = self.stamp.last().is_some_and(|last| *last != Some(renewal.stamp));
        Ok(if has_changed || renewal.age < self.fresh_for {
            Err(Code::KubeletAlive.because(
                "the kubelet still renews its Lease, so the Node runs somewhere that we do not see",
            ))
        } else {
            Ok("the Node is not Ready, and its Lease is not being renewed".into())
        })
    }

    /// For a decision that does not read the Lease.
    pub fn keep_watching(&mut self) {
        self.stamp.keep();
    }
}

/// Where a copy of the guest could hide, in its own cluster or another that answers.
pub fn gap_in_scan(
    is_own: impl Fn(&str) -> bool,
    search: &SearchResult,
    snapshot: &Snapshot,
) -> Option<String> {
    search.clusters.iter().find_map(|(region, covered)| {
        let cluster = snapshot.clusters.get(region)?;
        // One cluster's trouble must not keep the dead Nodes of all others.
        let is_sound = matches!(cluster.health, Health::Up | Health::Starting)
            && cluster.quorum_doubt.is_none();
        let counts = is_own(region) || is_sound;
        let cause = covered.proven().err().filter(|_| counts)?;
        Some(format!("region {region} was not fully read: {cause}"))
    })
}
