//! The one loop that fetches what policy asks for, until it decides.

use std::sync::Arc;

use futures::future::join_all;
use kube::Client;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::config::Config;
use crate::domain::{Coverage, Fact, Node};
use crate::inventory::{Class, Inventory, Query, Tick};
use crate::kubernetes::{ApiLeases, Leases, Nodes};
use crate::metrics::Metrics;
use crate::policy::{Decision, Facts, Input, Need, Occasion, Step, World, decide};
use crate::settings::{EnabledControllers, Rules};

#[derive(Clone)]
pub struct Evaluator {
    pub rules: Arc<Rules>,
    pub inventory: Inventory,
    pub nodes: Nodes,
    pub leases: Arc<dyn Leases>,
}

/// One evaluation's side of the reads.
struct Inquiry<'a> {
    node: &'a Node,
    class: Class,
    began: Tick,
    facts: Mutex<Facts>,
}

impl Evaluator {
    /// The one way to build it, so that a preview decides as `run` does.
    ///
    /// Sends nothing: the caller runs the inventory and the Node watch.
    pub fn connect(
        config: &Config,
        controllers: EnabledControllers,
        client: &Client,
        metrics: &Metrics,
    ) -> anyhow::Result<(Self, Arc<ApiLeases>)> {
        let keep_for = config.settings.inventory.refresh_interval;
        let leases = Arc::new(ApiLeases::new(client.clone(), keep_for));
        let evaluator = Self {
            inventory: Inventory::connect(config, metrics)?,
            rules: Arc::new(controllers.with(config.settings.clone())),
            nodes: Nodes::new(metrics.clone()),
            leases: leases.clone(),
        };
        Ok((evaluator, leases))
    }

    /// Whatever is not read by `deadline` counts as unknown.
    pub async fn evaluate(
        &self,
        node: &Node,
        occasion: Occasion<'_>,
        deadline: Option<Instant>,
    ) -> Decision {
        let input = Input { node, occasion, rules: &self.rules };
        let class = if matches!(occasion, Occasion::Admission(_)) {
            Class::Admission
        } else {
            Class::Control
        };
        let inquiry =
            Inquiry { node, class, began: self.inventory.tick(), facts: Mutex::default() };
        let started = Instant::now().into_std();
        // Each round adds facts, and policy never asks for one that it has.
        loop {
            let step = {
                let (snapshot, roster, facts) =
                    (self.inventory.snapshot(), self.nodes.roster(), inquiry.facts.lock());
                let now = Instant::now().into_std();
                decide(
                    &input,
                    &World { snapshot: &snapshot, roster: &roster, facts: &facts, started, now },
                )
            };
            let needs = match step {
                Step::Done(decision) => return *decision,
                Step::Ask(needs) => needs,
            };
            let fetch = |need| {
                let inquiry = &inquiry;
                async move {
                    let fetch = self.fetch(inquiry, need);
                    let in_time = match deadline {
                        Some(deadline) => timeout_at(deadline, fetch).await.ok().flatten(),
                        None => fetch.await,
                    };
                    in_time.unwrap_or_else(|| self.give_up(&mut inquiry.facts.lock(), need));
                }
            };
            join_all(needs.iter().map(fetch)).await;
        }
    }

    /// `None` for a region that is not configured, which policy never asks about.
    async fn fetch(&self, inquiry: &Inquiry<'_>, need: &Need) -> Option<()> {
        let Inquiry { node, class, began, facts } = inquiry;
        match need {
            Need::Search { relist } => {
                let relist_after = relist.then_some(*began);
                let query = Query {
                    uuid: node.system_uuid,
                    name: node.short_name(),
                    relist_after,
                    class: *class,
                };
                let coverage = self.inventory.search(&query).await;
                facts.lock().search = Some(coverage);
            }
            Need::Config(id) => {
                let fact =
                    self.inventory.cluster(&id.region)?.config(id.vmid, *began, *class).await;
                facts.lock().configs.insert(id.clone(), fact);
            }
            Need::Power(id) => {
                let fact = self.inventory.cluster(&id.region)?.power(id.vmid, *class).await;
                facts.lock().power.insert(id.clone(), fact);
            }
            Need::Occupant(id) => {
                let fact = self.inventory.cluster(&id.region)?.occupant(id.vmid).await;
                facts.lock().occupants.insert(id.clone(), fact);
            }
            Need::Agent(id) => {
                let fact = self.inventory.cluster(&id.region)?.interfaces(id.vmid).await;
                facts.lock().agents.insert(id.clone(), fact);
            }
            Need::KubeletLease => {
                let fact = self.leases.of_kubelet(&node.name).await;
                facts.lock().kubelet_lease = Some(fact);
            }
            Need::OtherControllers => {
                let fact = self.leases.of_other_controllers().await;
                facts.lock().other_controllers = Some(fact);
            }
        }
        Some(())
    }

    fn give_up(&self, facts: &mut Facts, need: &Need) {
        fn late<T>() -> Fact<T> {
            Fact::Unknown("no answer came within the deadline".into())
        }
        match need.clone() {
            Need::Search { relist } => {
                let clusters =
                    self.inventory.clusters().map(|it| (it.region.clone(), late())).collect();
                facts.search = Some(Coverage { relisted: relist, clusters });
            }
            Need::Config(id) => facts.configs.extend([(id, late())]),
            Need::Power(id) => facts.power.extend([(id, late())]),
            Need::Occupant(id) => facts.occupants.extend([(id, late())]),
            Need::Agent(id) => facts.agents.extend([(id, late())]),
            Need::KubeletLease => facts.kubelet_lease = Some(late()),
            Need::OtherControllers => facts.other_controllers = Some(late()),
        }
    }
}
