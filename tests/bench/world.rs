//! The cluster that every case runs in, with the product's and Proxmox's real timings.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use harness::{Kubelet, Process, Replica, Scenario, http_client, within};
use proxmox_simulator::{Guest, Simulator, TOKEN_ID, TOKEN_SECRET};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::Options;

/// More than the three workers of the host that is asked, so that none of them idles.
const READS_AT_ONCE: usize = 8;
/// Marks the Nodes that [`World::clear_wave`] removes.
const WAVE: &str = "bench.test/wave";
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct World {
    pub scenario: Scenario,
    pub guests: Vec<Guest>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Names {
    Unlike,
    /// Each VM is called like its Node, which is the peer's best case.
    Matching,
}

impl World {
    pub async fn new(options: &Options, guests: u16) -> Self {
        let defaults = json!({
            "inventory": null, "admission": null, "taints": null, "unmatched": null, "deletion": null,
        });
        let scenario = Scenario::builder(&options.binary)
            .exclusive()
            .config(defaults)
            .proxmox(|_| Simulator::builder().observed_costs())
            .build()
            .await;
        let hosts = scenario.pve().hosts();
        let seed = |(vmid, host)| scenario.pve().seed(Guest::vm(vmid).host(host));
        let guests = (1000..).zip(hosts.iter().cycle()).take(guests.into()).map(seed).collect();
        let world = Self { scenario, guests };
        world.name_guests(Names::Unlike);
        world
    }

    pub fn name_guests(&self, names: Names) {
        for Guest { vmid, .. } in &self.guests {
            let name = match names {
                Names::Unlike => format!("vm-{:08x}", vmid.wrapping_mul(0x9e37_79b9)),
                Names::Matching => node_name(*vmid),
            };
            self.scenario.pve().rename(*vmid, &name);
        }
        self.scenario.pve().publish_statistics();
    }

    /// Every tenth guest.
    pub fn wave(&self) -> Vec<&Guest> {
        self.guests.iter().filter(|guest| is_of_wave(guest)).collect()
    }

    pub fn all_but_the_wave(&self) -> Vec<&Guest> {
        self.guests.iter().filter(|guest| !is_of_wave(guest)).collect()
    }

    pub fn kubelet(&self, guest: &Guest) -> Kubelet {
        let [.., high, low] = guest.vmid.to_be_bytes();
        let kubelet = self.scenario.kubelet(&node_name(guest.vmid), guest).external();
        let kubelet = kubelet.node_ip(&format!("10.0.{high}.{low}")).real_sized();
        kubelet.label(WAVE, &is_of_wave(guest).to_string())
    }

    pub async fn clear_wave(&self) {
        self.delete(&format!("/api/v1/nodes?labelSelector={WAVE}=true")).await;
    }

    pub async fn clear_nodes(&self) {
        self.delete("/api/v1/nodes").await;
    }

    /// Returns the product, leading and at rest.
    pub async fn start(&self) -> Replica {
        let replica = self.scenario.replica().spawn().await;
        let has_scanned = async || replica.log().contains("first scan ended");
        within(LONGEST_WAIT, "the first scan ends", has_scanned).await;
        replica.until_ready().await;
        self.scenario
            .route_webhook_entries(replica.webhook_address(), &self.shipped_entries())
            .await;
        self.until_at_rest(&replica).await;
        replica
    }

    /// The parts of the shipped webhook configuration that decide what the API server sends us.
    fn shipped_entries(&self) -> Vec<Value> {
        let manifest = include_str!("../../webhook/mutatingwebhookconfiguration.yaml");
        let account = format!("serviceaccount:{}", self.scenario.namespace());
        let manifest = manifest.replace("serviceaccount:kube-system", &account);
        let manifest: Value = serde_saphyr::from_str(&manifest).expect("one YAML document");
        let keys = ["name", "rules", "matchConditions", "timeoutSeconds"];
        let parts = |entry: &Value| keys.into_iter().map(|key| (key, entry[key].clone())).collect();
        manifest["webhooks"].as_array().expect("entries").iter().map(parts).collect()
    }

    /// Leaves a cluster without a webhook, and a free Lease.
    pub async fn stop(&self, replica: Replica) {
        self.delete("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations").await;
        replica.terminate().await;
    }

    pub async fn until_at_rest(&self, process: &Process) {
        let used = || (self.scenario.pve().traffic().total, process.cpu_time());
        within(LONGEST_WAIT, "the product comes to rest", async || {
            let (requests, cpu) = used();
            sleep(Duration::from_secs(1)).await;
            let now = used();
            now.0 == requests && now.1 - cpu <= Duration::from_millis(10)
        })
        .await;
    }

    pub fn proxmox_client(&self) -> reqwest::Client {
        http_client(self.scenario.pve().server.ca_pem())
    }

    /// Asks the host that the product asks.
    pub async fn time_to_get(&self, http: &reqwest::Client, path: &str) -> Duration {
        let url = format!("{}{path}", self.scenario.pve().server.urls()[0]);
        let token = format!("PVEAPIToken={TOKEN_ID}={TOKEN_SECRET}");
        let request =
            http.get(url).header("authorization", token).header("accept-encoding", "gzip");
        let sent = Instant::now();
        let response = request.send().await.and_then(reqwest::Response::error_for_status);
        response.expect("an answer").bytes().await.expect("its body");
        sent.elapsed()
    }

    /// On a connection that is open already.
    pub async fn time_to_list(&self) -> Duration {
        let http = self.proxmox_client();
        self.time_to_get(&http, "/version").await;
        self.time_to_get(&http, "/cluster/resources?type=vm").await
    }

    /// As fast as Proxmox gives these guests' configs.
    pub async fn time_to_read(&self, guests: &[&Guest]) -> Duration {
        let (http, started) = (self.proxmox_client(), Instant::now());
        let read = async |guest: &&Guest| {
            self.time_to_get(&http, &config_path(guest)).await;
        };
        stream::iter(guests).for_each_concurrent(READS_AT_ONCE, read).await;
        started.elapsed()
    }

    async fn delete(&self, collection: &str) {
        self.scenario.admin().delete(collection).await.success();
    }
}

pub fn config_path(Guest { host, vmid, .. }: &Guest) -> String {
    format!("/nodes/{host}/qemu/{vmid}/config?current=1")
}

fn is_of_wave(guest: &Guest) -> bool {
    guest.vmid.is_multiple_of(10)
}

/// Of one length, as the peer matches names by prefix.
pub fn node_name(vmid: u32) -> String {
    format!("node-{vmid:05}")
}
