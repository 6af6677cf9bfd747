//! One row of a table: what is given, when policy decides, and what must come of it.
//!
//! ```text
//! check([
//!     case("a stopped guest's Node is tainted")
//!         .join()
//!         .guest(vm(101).stopped())
//!         .reconcile()
//!         .changes("taint:shutdown")
//!         .holds([])
//!         .reads("config:101 power:101")
//!         .never_requeues(),
//! ]);
//! ```
//!
//! A row reads in order of time. What policy changes is stored, so the row can go on from there.
//!
//! | To | See |
//! |---|---|
//! | Give Nodes, settings and Leases | [`kubernetes`] |
//! | Give regions, hosts and guests | [`proxmox`], [`guest`] |
//! | Let policy decide, and time pass | [`steps`] |
//! | Expect | [`expect`] |
//! | Name a Node's labels, taints and other fields | [`fields`] |

mod expect;
mod fields;
mod guest;
mod kubernetes;
mod proxmox;
mod reads;
mod steps;

use std::collections::BTreeMap;

pub use guest::{TestGuest, container, vm};

use super::*;
use kubernetes::KubeletLease;
use steps::Outcome;

#[must_use = "only `check` fails a row"]
pub struct Scene {
    name: String,
    policy: PolicySettings,
    dry_run: bool,
    capped_until: Option<Instant>,

    /// The Node that the row is about, and what the leader has seen of it.
    node: Node,
    timers: Timers,
    other_nodes: BTreeMap<Arc<str>, (Node, Timers)>,
    node_index: NodeIndex,
    kubelet_lease: KubeletLease,
    kubelet_clock_error: Duration,
    controller_leases: Fact<Vec<String>>,
    csi_driver: Fact<bool>,

    /// Without their guests.
    regions: BTreeMap<Region, ClusterSnapshot>,
    guests: BTreeMap<GuestId, TestGuest>,
    has_quorum: bool,
    sees_all: bool,

    began: Instant,
    now: Instant,
    /// Of the last step.
    outcome: Option<Outcome>,
    ends_in_expectation: bool,
    failures: Vec<String>,
}

/// Default settings; the region `lab` with `pve1` to `pve3`; `vm(101)`; and its Node `w1`, which is
/// not Ready, has no Lease, and has nothing of ours yet.
pub fn case(name: impl Into<String>) -> Scene {
    let now = Instant::now();
    let scene = Scene {
        name: name.into(),
        policy: PolicySettings { settings: Default::default(), cloud_node: true, lifecycle: true },
        dry_run: false,
        capped_until: None,
        node: kubernetes::new_node("w1", 0),
        timers: Timers::default(),
        other_nodes: BTreeMap::new(),
        node_index: NodeIndex::default(),
        kubelet_lease: KubeletLease::Absent,
        kubelet_clock_error: Duration::ZERO,
        controller_leases: Fact::Live(Vec::new()),
        csi_driver: Fact::Live(false),
        regions: BTreeMap::new(),
        guests: BTreeMap::new(),
        has_quorum: true,
        sees_all: true,
        began: now,
        now,
        outcome: None,
        ends_in_expectation: false,
        failures: Vec::new(),
    };
    scene.region("lab").guest(vm(101))
}

/// Fails with the name of each row that failed, and the first thing that went wrong in it.
#[track_caller]
pub fn check(rows: impl IntoIterator<Item = Scene>) {
    let rows: Vec<_> = rows.into_iter().collect();
    assert!(!rows.is_empty(), "the table has no rows");
    let failed: Vec<_> = rows.iter().filter_map(Scene::failure).collect();
    assert!(failed.is_empty(), "\n{}\n", failed.join("\n\n"));
}

impl Scene {
    fn failure(&self) -> Option<String> {
        let unchecked = (!self.ends_in_expectation).then_some("its last step expects nothing");
        let failure = self.failures.first().map(String::as_str).or(unchecked)?;
        Some(format!("row \"{}\": {failure}", self.name))
    }
}

#[test]
fn a_row_fails_by_name_on_each_kind_of_wrong_expectation() {
    let stopped = || case("the name").join().guest(vm(101).stopped()).reconcile();
    assert_eq!(stopped().changes("taint:shutdown").failure(), None);
    for wrong in [
        stopped(),
        stopped().unchanged(),
        stopped().changes("taint:shutdown-"),
        stopped().changes("taint:shutdown=NoExecute"),
        stopped().changes("taint:shutdown zone"),
        stopped().has("zone=pve2"),
        stopped().has("zone-"),
        stopped().because([Code::Labelled]),
        stopped().holds([Code::NoGuest]),
        stopped().warns(Code::GuestStopped),
        stopped().says("something else"),
        stopped().reads("power:101 config:101"),
        stopped().requeues(10),
        stopped().is(NodeState::Missing),
        stopped().is_untouched(),
    ] {
        let failure = wrong.failure().expect("a failure");
        assert!(failure.starts_with("row \"the name\": "), "{failure}");
    }
}
