//! Labels follow the VM.

use harness::keys;
use proxmox_simulator::{Endpoint, Guest};
use serde_json::json;

use super::{Stage, VM, until_asked, until_label};
use crate::common::{assert_complete, scenario};

#[tokio::test]
async fn a_migration_moves_the_zone_with_its_beta_twin() {
    let stage = Stage::new().await;
    let beta = json!({"metadata": {"labels": {keys::BETA_ZONE: "pve2"}}});
    stage.kubelet.patch(beta).await.success();
    stage.kubelet.ready().await;

    stage.pve().migrate(VM, "pve3");
    let node = until_label(&stage.kubelet, keys::ZONE, Some("pve3")).await;
    assert_complete(&node, stage.pve(), VM);
    assert_eq!((node.label(keys::BETA_ZONE), node.label(keys::BETA_REGION)), (Some("pve3"), None));
    let event = stage.kubelet.until_event("Labelled").await;
    assert!(event.note.contains("topology.kubernetes.io/zone=pve3"), "{event:?}");
}

#[tokio::test]
async fn an_ha_failover_moves_the_zone_and_the_groups_while_the_old_host_is_dead() {
    let s = scenario().build().await;
    s.pve().set_ha_group("left", "pve1,pve2", &[]);
    s.pve().set_ha_group("right", "pve3", &[]);
    let stage = Stage::on(s).await;
    let group = |name| format!("group.topology.proxmox.sinextra.dev/{name}");
    until_label(&stage.kubelet, &group("left"), Some("")).await;

    stage.pve().host_offline("pve2");
    until_asked(stage.pve(), Endpoint::Resources, 2).await;
    stage.pve().fail_over(VM, "pve3");
    let node = until_label(&stage.kubelet, keys::ZONE, Some("pve3")).await;
    assert_complete(&node, stage.pve(), VM);
    assert_eq!((node.label(&group("left")), node.label(&group("right"))), (None, Some("")));
}

#[tokio::test]
async fn size_tags_and_pool_follow_from_the_listing() {
    let labels = json!({"tags": ["k8s-*"], "pool": true});
    let s = scenario().config(json!({"labels": labels})).build().await;
    // Behind so many guests, the slow sweep does not come by before the test gives up.
    for vmid in 200..500 {
        s.pve().seed(Guest::vm(vmid));
    }
    let vm = s.pve().seed(Guest::vm(999));
    let _replica = s.start().await;
    let kubelet = s.join("w1", &vm).await;

    s.pve().resize(999, 12, 49152);
    until_label(&kubelet, keys::INSTANCE_TYPE, Some("12VCPU-48GB")).await;

    let tag = |name| format!("tag.proxmox-node-webhook/{name}");
    s.pve().retag(999, &["k8s-gpu", "private"]);
    assert_eq!(
        until_label(&kubelet, &tag("k8s-gpu"), Some("true")).await.label(&tag("private")),
        None
    );
    s.pve().retag(999, &["k8s-ssd"]);
    assert_eq!(
        until_label(&kubelet, &tag("k8s-ssd"), Some("true")).await.label(&tag("k8s-gpu")),
        None
    );

    for pool in [Some("blue"), Some("green"), None] {
        s.pve().set_pool(999, pool);
        until_label(&kubelet, keys::POOL, pool).await;
    }
}

#[tokio::test]
async fn a_pending_resize_counts_once_it_is_in_effect() {
    let stage = Stage::new().await;
    let before = stage.kubelet.node().await;
    stage.pve().resize_pending(VM, 12, 49152);
    stage.pve().migrate(VM, "pve3");
    let node = until_label(&stage.kubelet, keys::ZONE, Some("pve3")).await;
    assert_eq!(node.label(keys::INSTANCE_TYPE), before.label(keys::INSTANCE_TYPE));

    stage.pve().reboot(VM);
    until_label(&stage.kubelet, keys::INSTANCE_TYPE, Some("12VCPU-48GB")).await;
}
