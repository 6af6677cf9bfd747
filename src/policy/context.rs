//! What a decision is made from, and the decision as it grows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Change, Decision, Facts, Need, Timers};
use crate::domain::{
    Code, Fact, GuestConfig, GuestId, Interface, LeaseRenewal, Node, NodeIndex, Owned, Power,
    Reason, SearchResult, Snapshot, VmidUse, keys,
};
use crate::settings::{PolicySettings, Settings};
use crate::util::printable;

pub struct Input<'a> {
    pub node: &'a Node,
    pub trigger: Trigger<'a>,
    pub policy: &'a PolicySettings,
}

#[derive(Clone, Copy)]
pub enum Trigger<'a> {
    Admission(Review<'a>),
    Reconcile {
        timers: &'a Timers,
        /// Set while `deletion.max_per_minute` is used up.
        capped_until: Option<Instant>,
        /// Nothing will be stored, so nothing is put off until it is.
        dry_run: bool,
    },
    /// What a new leader would do at once or, if `waited`, when every grace has passed.
    Preview {
        waited: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Review<'a> {
    /// `None` for a CREATE.
    pub old: Option<&'a Node>,
    pub through_status: bool,
    pub by_kubelet: bool,
}

pub struct World<'a> {
    pub snapshot: &'a Snapshot,
    pub node_index: &'a NodeIndex,
    pub facts: &'a Facts,
    /// No fact is older than this, so a wait is measured up to it...
    pub started: Instant,
    /// ...and none is newer than this, so a wait is measured from it.
    pub now: Instant,
}

/// A result, or the facts that it still lacks.
pub type Asked<T> = Result<T, Vec<Need>>;

pub struct Context<'a> {
    pub policy: &'a PolicySettings,
    pub settings: &'a Settings,
    pub trigger: Trigger<'a>,
    pub world: &'a World<'a>,
    /// The Node with the changes so far.
    pub node: Node,
    /// The timers as the last decision left them. Those not carried over into this one stop.
    pub before: Timers,
    pub decision: Decision,
}

impl<'a> Context<'a> {
    pub fn new(input: &Input<'a>, world: &'a World<'a>) -> Self {
        let before = match input.trigger {
            Trigger::Reconcile { timers, .. } => timers.clone(),
            _ => Timers::default(),
        };
        Self {
            policy: input.policy,
            settings: &input.policy.settings,
            trigger: input.trigger,
            world,
            node: input.node.clone(),
            before,
            decision: Decision::default(),
        }
    }

    pub fn is_admission(&self) -> bool {
        matches!(self.trigger, Trigger::Admission(_))
    }

    pub fn is_preview(&self) -> bool {
        matches!(self.trigger, Trigger::Preview { .. })
    }

    pub fn change(&mut self, change: Change, reason: Reason) {
        change.apply(&mut self.node);
        self.decision.changes.push((change, reason));
    }

    pub fn set_annotation(&mut self, key: &'static str, value: Option<&str>, reason: &Reason) {
        if self.node.annotation(key) != value {
            self.change(Change::Annotation(key, value.map(str::to_owned)), reason.clone());
        }
    }

    pub fn set_owned(&mut self, owned: &Owned) {
        let reason = Code::Recorded.because("noted which keys are ours");
        self.set_annotation(keys::OWNED, owned.encode().as_deref(), &reason);
    }

    pub fn hold(&mut self, reason: Reason) {
        if !self.decision.held.contains(&reason) {
            self.decision.held.push(reason);
        }
    }

    /// Tells `explain` what came of a candidate.
    pub fn note(&mut self, id: &GuestId, verdict: impl FnOnce() -> String) {
        if self.is_preview() {
            let candidates = &mut self.decision.trace.candidates;
            candidates.retain(|(other, _)| other != id);
            candidates.push((id.clone(), printable(&verdict())));
        }
    }

    pub fn has_passed(&self, since: Instant, wait: Duration) -> bool {
        self.world.started.saturating_duration_since(since) >= wait
            || matches!(self.trigger, Trigger::Preview { waited: true })
    }

    /// Like [`Self::has_passed`], and if not, the decision wakes when it has.
    pub fn has_waited(&mut self, since: Instant, wait: Duration) -> bool {
        let passed = self.has_passed(since, wait);
        if !passed {
            self.wake_at(since.checked_add(wait));
        }
        passed
    }

    pub fn wake_at(&mut self, at: Option<Instant>) {
        self.decision.requeue_at = self.decision.requeue_at.into_iter().chain(at).min();
    }

    pub fn wake_after_refreshes(&mut self, count: u32) {
        self.wake_at(self.world.now.checked_add(self.settings.inventory.refresh_interval * count));
    }

    /// Tries again after a growing pause, from an eighth of a refresh up to eight.
    pub fn retry(&mut self) {
        self.back_off(6);
    }

    /// The same up to the resync, for a state that may well last.
    pub fn retry_patiently(&mut self) {
        self.back_off(8);
    }

    fn back_off(&mut self, most_doublings: u32) {
        self.decision.timers.retries = self.before.retries.saturating_add(1);
        let first = self.settings.inventory.refresh_interval / 8;
        self.wake_at(
            self.world.now.checked_add(first * (1 << self.before.retries.min(most_doublings))),
        );
    }

    pub fn search(&self, relist: bool) -> Asked<&'a SearchResult> {
        let done = self.world.facts.search.as_ref().filter(|done| done.relisted || !relist);
        done.ok_or_else(|| vec![Need::Search { relist }])
    }

    pub fn config(&self, id: &GuestId) -> Asked<&'a Fact<Option<Arc<GuestConfig>>>> {
        asked(&self.world.facts.configs, id, Need::Config)
    }

    pub fn power(&self, id: &GuestId) -> Asked<&'a Fact<Power>> {
        asked(&self.world.facts.power, id, Need::Power)
    }

    pub fn vmid_use(&self, id: &GuestId) -> Asked<&'a Fact<VmidUse>> {
        asked(&self.world.facts.vmid_uses, id, Need::VmidUse)
    }

    pub fn agent(&self, id: &GuestId) -> Asked<&'a Fact<Vec<Interface>>> {
        asked(&self.world.facts.agents, id, Need::Agent)
    }

    pub fn kubelet_lease(&self) -> Asked<&'a Fact<Option<LeaseRenewal>>> {
        self.world.facts.kubelet_lease.as_ref().ok_or_else(|| vec![Need::KubeletLease])
    }

    pub fn other_controllers(&self) -> Asked<&'a Fact<Vec<String>>> {
        self.world.facts.other_controllers.as_ref().ok_or_else(|| vec![Need::OtherControllers])
    }
}

fn asked<'a, T>(
    facts: &'a BTreeMap<GuestId, T>,
    id: &GuestId,
    need: fn(GuestId) -> Need,
) -> Asked<&'a T> {
    facts.get(id).ok_or_else(|| vec![need(id.clone())])
}

/// Asks for all that is lacking in one round, so that the reads run side by side.
pub fn together<T>(answers: impl IntoIterator<Item = Asked<T>>) -> Asked<Vec<T>> {
    let (mut known, mut needs) = (Vec::new(), Vec::new());
    for answer in answers {
        match answer {
            Ok(value) => known.push(value),
            Err(lacking) => needs.extend(lacking),
        }
    }
    if needs.is_empty() { Ok(known) } else { Err(needs) }
}
