//! Machines that come, change and go, and what their Nodes must look like in the end.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use harness::{Kubelet, Node, keys};
use proxmox_simulator::{Guest, Power};
use tokio::time::sleep;

use crate::Stage;

const MACHINES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(400);

/// It has few VMIDs, so a new VM often gets that of a Node which is still waiting to be deleted.
pub struct Pool {
    vmids: Range<u32>,
    random: Rng,
    machines: Vec<Machine>,
    pub registered: usize,
    pub destroyed: Vec<String>,
}

struct Machine {
    vmid: u32,
    kubelet: Kubelet,
}

impl Pool {
    pub fn new(number: u32, random: Rng) -> Self {
        let first = 1000 * (number + 1);
        let vmids = first..first + MACHINES;
        Self { vmids, random, machines: Vec::new(), registered: 0, destroyed: Vec::new() }
    }

    pub async fn churn(mut self, stage: &Stage) -> Self {
        while !stage.is_over() {
            let vmid = self.random.u32(self.vmids.clone());
            let up = stage.api_server_up.read().await;
            match self.machines.iter().position(|machine| machine.vmid == vmid) {
                Some(index) => self.change(stage, index).await,
                None => self.create(stage, vmid).await,
            }
            drop(up);
            sleep(PAUSE).await;
        }
        self
    }

    async fn create(&mut self, stage: &Stage, vmid: u32) {
        let (scenario, pve) = (&stage.scenario, stage.scenario.pve());
        let host = self.random.choice(pve.hosts()).expect("a host");
        let vm = pve.create(Guest::vm(vmid).name(format!("vm{}", self.random.u16(..))).host(host));
        let kubelet = scenario.kubelet(&format!("node-{vmid}-{}", self.registered), &vm);
        let kubelet = kubelet.external().node_ip("192.0.2.10").real_sized();
        let reply = kubelet.try_register().await;
        assert!(reply.is_success(), "{} was refused: {reply:?}", kubelet.name());
        self.registered += 1;
        self.machines.push(Machine { vmid, kubelet });
    }

    async fn change(&mut self, stage: &Stage, index: usize) {
        let (pve, machine) = (stage.scenario.pve(), &self.machines[index]);
        let Machine { vmid, kubelet } = machine;
        let is_bound = machine.node().await.is_bound();
        match self.random.u8(..10) {
            // A Node whose VM went before anybody saw it is rightly left alone.
            0..3 if is_bound => {
                pve.destroy(*vmid);
                kubelet.unreachable().await;
                self.destroyed.push(kubelet.name().into());
                self.machines.swap_remove(index);
            }
            3 if is_bound => {
                pve.stop(*vmid);
                kubelet.unreachable().await;
            }
            // Not Ready with its VM still there: the Node that a mistake would delete.
            4 => drop(kubelet.unreachable().await),
            5 | 6 => pve.migrate(*vmid, &self.random.choice(pve.hosts()).expect("a host")),
            7 => pve.resize(*vmid, self.random.u32(1..9), 1024 * self.random.u64(1..17)),
            _ => {
                pve.start(*vmid);
                kubelet.report_health().await;
            }
        }
    }

    /// The error is the first Node that is not yet as it should be.
    pub async fn check(&self, stage: &Stage) -> Result<(), String> {
        let pve = stage.scenario.pve();
        for machine in &self.machines {
            let (node, vm) = (machine.node().await, pve.guest(machine.vmid).expect("its VM"));
            let size = format!("{}VCPU-{}GB", vm.sockets * vm.cores, vm.memory_mib / 1024);
            let is_true = node.is_initialized()
                && node.vmid() == Some(vm.vmid)
                && node.provider_id() == Some(&pve.provider_id(vm.vmid))
                && node.zone() == Some(&vm.host)
                && node.label(keys::INSTANCE_TYPE) == Some(&size)
                && node.has_taint(keys::SHUTDOWN) == (vm.power == Power::Stopped);
            if !is_true {
                return Err(format!("{node:?} differs from {vm:?}"));
            }
        }
        let nodes = stage.scenario.admin().list("/api/v1/nodes").await.into_iter().map(Node);
        let mut orphans = nodes.filter(|node| self.destroyed.iter().any(|it| it == node.name()));
        orphans.next().map_or(Ok(()), |node| Err(format!("{node:?} has outlived its VM")))
    }
}

impl Machine {
    async fn node(&self) -> Node {
        let name = self.kubelet.name();
        self.kubelet.find().await.unwrap_or_else(|| panic!("{name} was deleted, but its VM exists"))
    }
}
