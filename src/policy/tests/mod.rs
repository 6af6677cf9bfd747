//! Policy on its own: a scene, the facts that it is given when it asks, and its decision.

mod deletion;
mod formats;
mod identity;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::*;
use crate::domain::*;
use crate::settings::{PolicySettings, Settings};

const UUID: &str = "3f0c9a52-7b1e-4c55-9d20-6a8e41b7c903";
const OTHER_UUID: &str = "11111111-2222-4333-8444-555555555555";

fn id(vmid: u32) -> GuestId {
    GuestId { region: "lab".into(), vmid }
}

fn config(uuid: Option<&str>) -> GuestConfig {
    let uuid = uuid.and_then(Uuid::parse);
    GuestConfig { host: "pve1".into(), uuid, cpus: Some(4), memory_mib: 8192, ..Default::default() }
}

/// One Node and one cluster. Live reads agree with the snapshot unless a field says otherwise.
struct Scene {
    policy: PolicySettings,
    node: Node,
    cluster: ClusterSnapshot,
    /// Configured, and not listed yet.
    other_regions: Vec<Region>,
    node_index: NodeIndex,
    search_result: Fact<()>,
    vmid_use: Fact<VmidUse>,
    lease: Fact<Option<LeaseRenewal>>,
    live_config: Option<Fact<Option<Arc<GuestConfig>>>>,
    capped_until: Option<Instant>,
    timers: Timers,
    now: Instant,
    /// What the last decision asked for.
    asked: Vec<Need>,
}

impl Scene {
    fn new() -> Self {
        let mut cluster = ClusterSnapshot::default();
        (cluster.health, cluster.scanned) = (Health::Up, true);
        Self {
            policy: PolicySettings {
                settings: Settings::default(),
                cloud_node: true,
                lifecycle: true,
            },
            node: Node { name: "w1".into(), system_uuid: Uuid::parse(UUID), ..Node::default() },
            cluster,
            other_regions: Vec::new(),
            node_index: NodeIndex::default(),
            search_result: Fact::Live(()),
            vmid_use: Fact::Live(VmidUse::Free),
            lease: Fact::Live(None),
            live_config: None,
            capped_until: None,
            timers: Timers::default(),
            now: Instant::now(),
            asked: Vec::new(),
        }
    }

    fn with_guest(mut self, vmid: u32, status: ListedStatus, config: GuestConfig) -> Self {
        self.cluster.put_listed(
            vmid,
            ListedGuest { host: config.host.clone(), status, ..ListedGuest::default() },
        );
        self.cluster.put_config(vmid, Arc::new(config));
        self
    }

    fn bound_to(mut self, vmid: u32) -> Self {
        let binding = Binding { guest: id(vmid), uuid: self.node.system_uuid };
        self.node.annotations.insert(keys::BINDING.into(), binding.encode());
        self
    }

    fn reconcile_after(&mut self, seconds: u64) -> Decision {
        self.now += Duration::from_secs(seconds);
        let (timers, capped_until) = (self.timers.clone(), self.capped_until);
        let decision =
            self.decide(Trigger::Reconcile { timers: &timers, capped_until, dry_run: false });
        self.timers = decision.timers.clone();
        decision
    }

    fn register(&mut self) -> Decision {
        self.decide(Trigger::Admission(Review {
            old: None,
            through_status: false,
            by_kubelet: true,
        }))
    }

    fn decide(&mut self, trigger: Trigger) -> Decision {
        let mut snapshot = Snapshot { clusters: [("lab".into(), self.cluster.clone())].into() };
        snapshot
            .clusters
            .extend(self.other_regions.iter().map(|it| (it.clone(), ClusterSnapshot::default())));
        let (mut facts, now) = (Facts::default(), self.now);
        self.asked.clear();
        loop {
            let observed =
                Observed { snapshot: &snapshot, node_index: &self.node_index, facts: &facts };
            match decide(
                &Input { node: &self.node, trigger, policy: &self.policy },
                observed,
                Clock::new(now, now),
            ) {
                Step::Done(decision) => return *decision,
                Step::Ask(needs) => {
                    needs.into_iter().for_each(|need| self.answer(need, &mut facts))
                }
            }
        }
    }

    fn answer(&mut self, need: Need, facts: &mut Facts) {
        assert!(!self.asked.contains(&need), "asked twice for {need:?}");
        self.asked.push(need.clone());
        let guest = |id: &GuestId| &self.cluster.guests()[&id.vmid];
        match need {
            Need::Search { relist } => {
                let clusters = [("lab".into(), self.search_result.clone())].into();
                facts.search = Some(SearchResult { relisted: relist, clusters });
            }
            Need::Config(id) => {
                let fact =
                    self.live_config.clone().unwrap_or(Fact::Live(guest(&id).config.clone()));
                facts.configs.insert(id, fact);
            }
            Need::Power(id) => {
                let is_on = guest(&id).listed.status == ListedStatus::Running;
                facts
                    .power
                    .insert(id, Fact::Live(if is_on { Power::Running } else { Power::Stopped }));
            }
            Need::VmidUse(id) => facts.vmid_uses.extend([(id, self.vmid_use.clone())]),
            Need::Agent(id) => facts.agents.extend([(id, Fact::Unknown("no agent".into()))]),
            Need::KubeletLease => facts.kubelet_lease = Some(self.lease.clone()),
            Need::OtherControllers => facts.other_controllers = Some(Fact::Live(Vec::new())),
        }
    }
}

fn holds(decision: &Decision, code: Code) -> bool {
    decision.held.iter().any(|reason| reason.code == code)
}
