//! Runs proxmox-cloud-controller-manager in the product's place.

use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use harness::{Process, command, eventually};
use proxmox_simulator::Endpoint;
use serde_json::json;

use crate::world::World;

/// It has no probe that tells when its controllers have started.
const HEAD_START: Duration = Duration::from_secs(5);

pub struct Peer(Process);

#[derive(Clone, Copy, PartialEq)]
pub enum Flags {
    Default,
    /// Without its limits of one worker and 20 requests a second.
    Tuned,
}

impl Peer {
    /// With its chart's controllers. As the administrator, it is never throttled by the API server.
    pub fn spawn(binary: &Path, world: &World, flags: Flags) -> Self {
        let (scenario, pve) = (&world.scenario, world.scenario.pve());
        let mut cluster = pve.entry();
        json_patch::merge(&mut cluster, &json!({"ca_data": null, "insecure": true}));
        let config = scenario.write_file("peer.yaml", json!({"clusters": [cluster]}).to_string());
        let mut peer = command(binary);
        peer.args(["--cloud-provider=proxmox", "--controllers=cloud-node,cloud-node-lifecycle"])
            .args(["--leader-elect=false", "--secure-port=0"])
            .arg("--cloud-config")
            .arg(config)
            .arg("--kubeconfig")
            .arg(scenario.api_server().kubeconfig());
        if flags == Flags::Tuned {
            peer.args([
                "--kube-api-qps=1000",
                "--kube-api-burst=2000",
                "--concurrent-node-syncs=16",
            ]);
        }
        Self(Process::spawn("the peer", peer))
    }

    /// Returns once its controllers run.
    pub async fn start(binary: &Path, world: &World, flags: Flags) -> Self {
        let pve = world.scenario.pve();
        pve.reset_traffic();
        let process = Self::spawn(binary, world, flags);
        eventually("the peer asks Proxmox", async || {
            process.assert_running();
            pve.traffic().total > 0
        })
        .await;
        tokio::time::sleep(HEAD_START).await;
        assert_eq!(pve.traffic().count(Endpoint::Unknown), 0, "the simulator lacks what it needs");
        process
    }

    /// A peer that has crashed must not pass for a slow one.
    pub fn stop(self) {
        self.assert_running();
        let log = self.log();
        let errors = log.lines().filter(|line| line.starts_with('E'));
        if let Some(last) = errors.clone().next_back() {
            eprintln!("  The peer logged {} errors, the last: {last}", errors.count());
        }
    }
}

impl Deref for Peer {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.0
    }
}
