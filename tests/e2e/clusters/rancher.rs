//! RKE2 and k3s, beside their embedded cloud controller.

use harness::{Kubelet, Scenario, keys};
use proxmox_simulator::Guest;
use serde_json::json;

use super::neighbour::{Instance, would_copy_a_label};
use super::{A_WHILE, until_at_rest};
use crate::common::{assert_complete, scenario};

const RKE2: &str = "v1.34.3+rke2r1";
const ADDRESSES: &[(&str, &str)] = &[("InternalIP", "192.0.2.21"), ("ExternalIP", "203.0.113.21")];

fn agent(s: &Scenario, name: &str, vm: &Guest, version: &str) -> Kubelet {
    s.kubelet(name, vm).external().version(version)
}

#[tokio::test]
async fn the_embedded_controller_gets_the_taint_and_no_label_fight() {
    let s = scenario().config(json!({"taints": {"handover_grace": "1h"}})).build().await;
    let vm = s.pve().seed(Guest::vm(101).ipconfig(0, "ip=192.0.2.99/24"));
    let replica = s.start().await;

    let kubelet = agent(&s, "w1", &vm, RKE2);
    assert_complete(&kubelet.register().await, s.pve(), 101);
    assert!(kubelet.until_event("AwaitingHandover").await.note.contains("RKE2"));
    kubelet
        .stays(A_WHILE, "taint and addresses are left to RKE2", |node| {
            node.has_taint(keys::UNINITIALIZED) && node.addresses("InternalIP").is_empty()
        })
        .await;

    // It echoes the labels that it finds, which creates their beta twins.
    let found = kubelet.node().await;
    let labels = [keys::REGION, keys::ZONE, keys::INSTANCE_TYPE];
    let labels = labels.map(|key| (key, found.label(key).unwrap()));
    let embedded = Instance { provider_id: "rke2://w1", labels: &labels, addresses: ADDRESSES };
    assert_eq!(embedded.initialize(&kubelet).await.label(keys::BETA_ZONE), Some("pve1"));

    s.pve().migrate(101, "pve2");
    let moved = kubelet
        .until("the zone follows", |node| {
            assert!(!would_copy_a_label(node), "{node:?}");
            node.zone() == Some("pve2")
        })
        .await;
    assert_complete(&moved, s.pve(), 101);
    until_at_rest(&s, &replica).await;
    let node = kubelet.node().await;
    assert_eq!(node.label(keys::BETA_ZONE), Some("pve2"));
    assert_eq!(node.addresses("InternalIP"), ["192.0.2.21"]);
    assert_eq!(node.addresses("ExternalIP"), ["203.0.113.21"]);
}

#[tokio::test]
async fn an_old_k3s_cannot_replace_the_instance_type() {
    let s = scenario().config(json!({"taints": {"handover_grace": "1h"}})).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    // A development build has no digit after the name.
    let kubelet = agent(&s, "w1", &vm, "v1.28.2+k3s-5b6b9685");
    kubelet.register().await;
    kubelet.until_event("AwaitingHandover").await;
    let labels = &[(keys::INSTANCE_TYPE, "k3s")];
    let embedded = Instance { provider_id: "k3s://w1", labels, addresses: ADDRESSES };
    let node = embedded.initialize(&kubelet).await;
    assert_complete(&node, s.pve(), 101);
    assert_eq!(node.label(keys::BETA_INSTANCE_TYPE), Some("4VCPU-8GB"));
}
