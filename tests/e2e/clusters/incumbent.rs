//! Moving from proxmox-cloud-controller-manager.

use harness::{Kubelet, Node, Replica, Scenario, eventually, keys};
use proxmox_simulator::{Agent, Guest};
use serde_json::json;

use super::neighbour::{Instance, renew_lease};
use super::{until_at_rest, until_internal_ips, until_label};
use crate::common::{assert_complete, scenario};

const LEASE: &str = "cloud-controller-manager-proxmox";
const GROUP: &str = "group.topology.proxmox.sinextra.dev/ssd";

/// Registers the kubelet, and initializes its Node as the incumbent did while `vm` was as given.
async fn inherit(s: &Scenario, kubelet: &Kubelet, vm: &Guest, ips: &[&str]) -> Node {
    kubelet.register().await;
    let (region, size) = (&s.pve().region, format!("{}VCPU-8GB", vm.cores));
    let incumbent = Instance {
        provider_id: &s.pve().provider_id(vm.vmid),
        labels: &[
            (keys::REGION, region),
            (keys::PROXMOX_REGION, region),
            (keys::ZONE, &vm.host),
            (keys::PROXMOX_ZONE, &vm.host),
            (keys::INSTANCE_TYPE, &size),
            (GROUP, ""),
        ],
        addresses: &Vec::from_iter(ips.iter().map(|ip| ("InternalIP", *ip))),
    };
    incumbent.initialize(kubelet).await
}

/// The labels of `before` that have changed, with their new values.
fn changed<'a>(before: &'a Node, after: &'a Node) -> Vec<(&'a str, Option<&'a str>)> {
    let keys = before.labels().into_keys().filter(|key| before.label(key) != after.label(key));
    keys.map(|key| (key, after.label(key))).collect()
}

#[tokio::test]
async fn its_nodes_are_adopted_as_they_are_but_for_a_zone_that_names_the_wrong_host() {
    let s = scenario().config(json!({"features": {"network": "auto"}})).build().await;
    s.pve().set_ha_group("ssd", "pve1,pve2", &[]);
    let mut inherited = Vec::new();
    for vmid in [101, 102, 103] {
        let vm = Guest::vm(vmid).agent(Agent::Running).container_interfaces();
        let vm = s.pve().seed(vm.addresses(&["192.0.2.21/24"]));
        let kubelet = s.kubelet(&format!("w{vmid}"), &vm).external();
        // It publishes the addresses of bridges too.
        let before = inherit(&s, &kubelet, &vm, &["192.0.2.21", "172.17.0.1"]).await;
        inherited.push((vmid, kubelet, before));
    }
    s.pve().migrate(102, "pve2");
    s.pve().resize(103, 8, 8192);

    let replica = s.start().await;
    for (_, kubelet, _) in &inherited {
        kubelet.until("the Node is bound", Node::is_bound).await;
    }
    until_at_rest(&s, &replica).await;
    let zones = [keys::BETA_ZONE, keys::ZONE, keys::PROXMOX_ZONE].map(|key| (key, Some("pve2")));
    for (vmid, kubelet, before) in &inherited {
        let after = kubelet.node().await;
        assert_eq!(changed(before, &after), if *vmid == 102 { &zones[..] } else { &[] });
        assert_eq!(after.0["spec"], before.0["spec"]);
        assert_eq!(after.0["status"]["addresses"], before.0["status"]["addresses"]);
        assert_eq!(after.vmid(), Some(*vmid));
    }
    assert!(inherited[2].1.until_event("LabelKept").await.note.contains("8VCPU-8GB"));

    // What was true at the adoption is ours from then on.
    let (_, kubelet, _) = &inherited[0];
    s.pve().migrate(101, "pve3");
    assert_complete(&until_label(kubelet, GROUP, None).await, s.pve(), 101);

    // The taint hands over the addresses as well.
    let taint = json!({"key": keys::UNINITIALIZED, "value": "true", "effect": "NoSchedule"});
    kubelet.patch(json!({"spec": {"taints": [taint]}})).await.success();
    assert_eq!(kubelet.until_initialized().await.addresses("InternalIP"), ["192.0.2.21"]);
}

#[tokio::test]
async fn addresses_that_it_took_from_the_agent_go_on_following_the_vm() {
    let config =
        json!({"features": {"network": "auto"}, "inventory": {"refresh_interval": "100ms"}});
    let s = scenario().config(config).build().await;
    let vm = s.pve().seed(Guest::vm(101).agent(Agent::Running).addresses(&["192.0.2.21/24"]));
    let kubelet = s.kubelet("w1", &vm).external();
    inherit(&s, &kubelet, &vm, &["192.0.2.21"]).await;

    let _replica = s.start().await;
    kubelet
        .until("the addresses are adopted", |node| {
            node.annotation("proxmox-node-webhook/owned-addresses").is_some()
        })
        .await;
    s.pve().set_addresses(101, &["192.0.2.31/24"]);
    until_internal_ips(&kubelet, &["192.0.2.31"]).await;
}

async fn until_gauge(replica: &Replica, value: f64) {
    eventually(&format!("incumbent_running is {value}"), async || {
        replica.metrics().await.find("proxmox_node_webhook_incumbent_running", &[]) == Some(value)
    })
    .await;
}

#[tokio::test]
async fn a_warning_names_the_danger_while_its_lease_is_live() {
    let s = scenario().exclusive().build().await;
    s.pve().seed(Guest::vm(101));
    renew_lease(&s, LEASE, 10).await;
    renew_lease(&s, "rke2-cloud-controller-manager", 0).await;
    let replica = s.start().await;
    s.until_leading(&replica).await;
    until_gauge(&replica, 0.0).await;
    assert!(!replica.log().contains(LEASE));

    renew_lease(&s, LEASE, 0).await;
    until_gauge(&replica, 1.0).await;
    let log = replica.log();
    let warning = log.lines().find(|line| line.contains(LEASE)).expect("a warning");
    assert!(warning.contains("WARN") && warning.contains("name does not start with"), "{warning}");

    renew_lease(&s, LEASE, 10).await;
    until_gauge(&replica, 0.0).await;
}
