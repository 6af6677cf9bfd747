//! k3s holds its cloud controller's Lease for ServiceLB alone.

use harness::{Kubelet, keys, uuid};
use proxmox_simulator::Guest;
use serde_json::json;

use super::initialize;
use super::neighbour::renew_lease;
use crate::common::scenario;

fn k3s(kubelet: Kubelet) -> Kubelet {
    kubelet.version("v1.34.3+k3s1").annotation("k3s.io/node-args", r#"["agent"]"#).external()
}

#[tokio::test]
async fn only_a_node_that_says_the_embedded_controller_is_on_waits_for_it() {
    let config =
        json!({"taints": {"handover_grace": "1h"}, "unmatched": {"release_taint_after": "1s"}});
    let s = scenario().exclusive().config(config).build().await;
    let vms = [101, 102].map(|id| s.pve().seed(Guest::vm(id).ipconfig(0, "ip=192.0.2.21/24")));
    renew_lease(&s, "k3s-cloud-controller-manager", 0).await;
    let _replica = s.start().await;

    let on = k3s(s.kubelet("on", &vms[0])).annotation("k3s.io/internal-ip", "192.0.2.21");
    on.register().await;
    on.until_event("AwaitingHandover").await;
    let off = initialize(&k3s(s.kubelet("off", &vms[1]))).await;
    assert_eq!(off.addresses("InternalIP"), ["192.0.2.21"]);
    let metal = k3s(s.kubelet_with_uuid("metal", &uuid()));
    metal.register().await;
    metal.until("the taint is gone", |node| !node.has_taint(keys::UNINITIALIZED)).await;
    assert!(on.node().await.addresses("InternalIP").is_empty());
}
