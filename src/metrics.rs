//! Every metric. No label has a value that comes from a Node or a guest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::IntoEnumIterator;

use crate::domain::{Code, Evidence, NodeState};

type Label<T = &'static str> = [(&'static str, T); 1];
type Pair = [(&'static str, &'static str); 2];

/// Those of proxmox-cloud-controller-manager, with two below for a healthy cluster.
const PROXMOX_BUCKETS: [f64; 10] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const ADMISSION_BUCKETS: [f64; 11] =
    [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0];

#[derive(Clone, Default)]
pub struct Metrics(Arc<All>);

struct Histograms(Family<Label, Histogram, fn() -> Histogram>);

struct All {
    admissions: Family<Pair, Counter>,
    admission_duration: Histograms,
    missed_registrations: Counter,
    nodes: Family<Label, Gauge>,
    nodes_held: Family<Label, Gauge>,
    changes: Family<Label, Counter>,
    write_errors: Counter,
    deletions: Family<Label, Counter>,
    deletions_held: Family<Label, Counter>,
    proxmox_up: Family<Label<String>, Gauge>,
    inventory_age: Family<Label<String>, Gauge<f64, AtomicU64>>,
    inventory_guests: Family<Label<String>, Gauge>,
    certificate_expiry: Gauge,
    leader: Gauge,
    proxmox_ccm: Gauge,
    request_duration: Histograms,
    request_errors: Family<Label, Counter>,
}

impl Default for All {
    fn default() -> Self {
        Self {
            admissions: Family::default(),
            admission_duration: Histograms(Family::new_with_constructor(|| {
                Histogram::new(ADMISSION_BUCKETS)
            })),
            missed_registrations: Counter::default(),
            nodes: Family::default(),
            nodes_held: Family::default(),
            changes: Family::default(),
            write_errors: Counter::default(),
            deletions: Family::default(),
            deletions_held: Family::default(),
            proxmox_up: Family::default(),
            inventory_age: Family::default(),
            inventory_guests: Family::default(),
            certificate_expiry: Gauge::default(),
            leader: Gauge::default(),
            proxmox_ccm: Gauge::default(),
            request_duration: Histograms(Family::new_with_constructor(|| {
                Histogram::new(PROXMOX_BUCKETS)
            })),
            request_errors: Family::default(),
        }
    }
}

impl Metrics {
    pub fn registry(&self) -> Registry {
        let all = &*self.0;
        self.start_at_zero();
        let mut registry = Registry::default();
        let shared_with_ccm = registry.sub_registry_with_prefix("proxmox_api");
        shared_with_ccm.register(
            "request_duration_seconds",
            "Time that Proxmox took to answer",
            all.request_duration.0.clone(),
        );
        shared_with_ccm.register(
            "request_errors",
            "Requests to Proxmox that failed",
            all.request_errors.clone(),
        );
        let ours = registry.sub_registry_with_prefix("proxmox_node_webhook");
        ours.register("admissions", "Admission reviews", all.admissions.clone());
        ours.register(
            "admission_duration_seconds",
            "Time taken for a review",
            all.admission_duration.0.clone(),
        );
        ours.register(
            "missed_registrations",
            "Nodes that registered unbound and were bound later",
            all.missed_registrations.clone(),
        );
        ours.register("nodes", "Nodes by state, on the leader", all.nodes.clone());
        ours.register(
            "nodes_held",
            "Nodes on which something is left undone, on the leader",
            all.nodes_held.clone(),
        );
        ours.register("changes", "Changes that the controller stored", all.changes.clone());
        ours.register(
            "write_errors",
            "Writes to Nodes that failed, conflicts aside",
            all.write_errors.clone(),
        );
        ours.register("deletions", "Nodes deleted", all.deletions.clone());
        ours.register(
            "deletions_held",
            "Times that a deletion was held back",
            all.deletions_held.clone(),
        );
        ours.register(
            "proxmox_up",
            "Whether a quorate host answered the last listing",
            all.proxmox_up.clone(),
        );
        ours.register(
            "inventory_age_seconds",
            "Time since the last listing, or since the start",
            all.inventory_age.clone(),
        );
        ours.register(
            "inventory_guests",
            "Guests in the last listing",
            all.inventory_guests.clone(),
        );
        ours.register(
            "certificate_expiry_timestamp_seconds",
            "End of the serving certificate, or 0",
            all.certificate_expiry.clone(),
        );
        ours.register("leader", "Whether this replica holds the Lease", all.leader.clone());
        ours.register(
            "incumbent_running",
            "Whether proxmox-cloud-controller-manager renews its Lease",
            all.proxmox_ccm.clone(),
        );
        registry
    }

    /// `increase()` does not see a series' first step unless it was there before.
    fn start_at_zero(&self) {
        for evidence in Evidence::iter() {
            self.0.deletions.get_or_create_owned(&[("reason", evidence.into())]);
        }
        for code in Code::iter().filter(|code| code.holds_back_deletion()) {
            self.0.deletions_held.get_or_create_owned(&[("reason", code.into())]);
        }
    }

    pub fn admission(&self, operation: &'static str, outcome: &'static str, took: Duration) {
        self.0.admissions.get_or_create(&[("operation", operation), ("outcome", outcome)]).inc();
        self.0
            .admission_duration
            .0
            .get_or_create(&[("outcome", outcome)])
            .observe(took.as_secs_f64());
    }

    pub fn missed_registration(&self) {
        self.0.missed_registrations.inc();
    }

    pub fn set_node_gauges(&self, states: &BTreeMap<NodeState, i64>, held: &BTreeMap<Code, i64>) {
        for state in NodeState::iter() {
            self.0
                .nodes
                .get_or_create(&[("state", state.into())])
                .set(*states.get(&state).unwrap_or(&0));
        }
        for code in Code::iter().filter(|code| code.is_hold()) {
            self.0
                .nodes_held
                .get_or_create(&[("reason", code.into())])
                .set(*held.get(&code).unwrap_or(&0));
        }
    }

    pub fn change(&self, code: Code) {
        self.0.changes.get_or_create(&[("reason", code.into())]).inc();
    }

    pub fn write_error(&self) {
        self.0.write_errors.inc();
    }

    pub fn deletion(&self, evidence: Evidence) {
        self.0.deletions.get_or_create(&[("reason", evidence.into())]).inc();
    }

    pub fn deletion_held(&self, code: Code) {
        self.0.deletions_held.get_or_create(&[("reason", code.into())]).inc();
    }

    pub fn inventory(&self, region: &str, is_up: bool, age: Duration, guests: usize) {
        let label = [("region", region.to_owned())];
        self.0.proxmox_up.get_or_create(&label).set(is_up.into());
        self.0.inventory_age.get_or_create(&label).set(age.as_secs_f64());
        self.0.inventory_guests.get_or_create(&label).set(guests as i64);
    }

    pub fn certificate_expiry(&self, at: Option<Timestamp>) {
        self.0.certificate_expiry.set(at.map_or(0, Timestamp::as_second));
    }

    /// A follower has no view of the Nodes' states, so it reports none.
    pub fn leading(&self, is_leader: bool) {
        self.0.leader.set(is_leader.into());
        if !is_leader {
            self.0.nodes.clear();
            self.0.nodes_held.clear();
        }
    }

    pub fn proxmox_ccm_running(&self, is_running: bool) {
        self.0.proxmox_ccm.set(is_running.into());
    }

    pub fn proxmox_request(&self, name: &'static str, took: Duration, failed: bool) {
        let label = [("request", name)];
        self.0.request_duration.0.get_or_create(&label).observe(took.as_secs_f64());
        self.0.request_errors.get_or_create(&label).inc_by(failed.into());
    }
}
