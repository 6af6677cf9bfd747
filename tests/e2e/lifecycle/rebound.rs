//! The Node outlives its VM, because another VM is now that Node.

use harness::keys;
use proxmox_simulator::Guest;
use serde_json::json;

use super::{Stage, VM, assert_kept_for, count_events, seed, until_taint};
use crate::common::{PAST_GRACE, assert_complete, assert_labelled, scenario};

const COPY: u32 = 150;

async fn until_rebound(stage: &Stage, vmid: u32) {
    let moved = |node: &harness::Node| node.vmid() == Some(vmid) && node.zone() == Some("pve3");
    assert_labelled(&stage.kubelet.until("the Node is rebound", moved).await, stage.pve(), vmid);
}

#[tokio::test]
async fn restored_under_another_vmid_after_the_original_was_destroyed() {
    let stage = Stage::new().await;
    let backup = stage.pve().destroy(VM);
    stage.pve().begin_restore(backup.vmid(COPY).host("pve3"));
    assert_kept_for(&stage.kubelet, "RestoreRunning").await;

    stage.pve().unlock(COPY);
    until_rebound(&stage, COPY).await;
    assert!(assert_kept_for(&stage.kubelet, "ProviderIDMismatch").await.warning);
    assert_eq!(stage.kubelet.node().await.provider_id(), Some(&*stage.pve().provider_id(VM)));

    stage.pve().destroy(COPY);
    stage.until_deleted().await;
}

#[tokio::test]
async fn a_running_copy_takes_the_binding_with_a_new_boot_and_csi_is_kept_off_the_node() {
    let s = scenario().build().await;
    let vm = seed(s.pve());
    let replica = s.start().await;
    let kubelet = s.kubelet("w1", &vm).external().boot_id("first");
    kubelet.register().await;
    kubelet.until_initialized().await;
    kubelet.ready().await;
    let driver = json!({"name": "csi.proxmox.sinextra.dev", "nodeID": "w1"});
    let csi_node = json!({"metadata": {"name": kubelet.name()}, "spec": {"drivers": [driver]}});
    s.admin().post("/apis/storage.k8s.io/v1/csinodes", &csi_node).await.success();

    s.pve().restore(vm.vmid(COPY).host("pve3"));
    s.pve().stop(VM);
    kubelet.stays(PAST_GRACE, "the binding stays", |node| node.vmid() == Some(VM)).await;

    let stage = Stage { replica, kubelet: kubelet.boot_id("second"), s };
    stage.kubelet.restart().await.success();
    until_rebound(&stage, COPY).await;
    until_taint(&stage.kubelet, keys::PROVIDER_ID_MISMATCH).await;
    assert!(stage.kubelet.until_event("MismatchTainted").await.warning);

    stage.pve().stop(COPY);
    stage.pve().start(VM);
    stage.kubelet.clone().boot_id("third").restart().await.success();
    let is_back = |node: &harness::Node| {
        node.vmid() == Some(VM) && !node.has_taint(keys::PROVIDER_ID_MISMATCH)
    };
    assert_complete(&stage.kubelet.until("the ID is true again", is_back).await, stage.pve(), VM);
}

/// A new VM, whose kubelet inherits the Node. Later it is down for longer than the grace.
#[tokio::test]
async fn rebuilt_under_the_same_name_and_vmid() {
    let stage = Stage::new().await;
    stage.destroy_while_ready().await;
    let vm = stage.pve().create(Guest::vm(VM).host("pve3"));
    let heir = stage.s.kubelet("w1", &vm).external();
    heir.restart().await.success();
    until_rebound(&stage, VM).await;
    let binding = heir.node().await.binding().expect("a binding");
    assert!(vm.has_uuid(binding["uuid"].as_str().expect("a UUID")), "{binding}");

    stage.pve().stop(VM);
    heir.unreachable().await;
    assert_kept_for(&heir, "GuestStopped").await;
    stage.pve().start(VM);
    heir.ready().await;
    heir.until("the shutdown taint is gone", |node| !node.has_taint(keys::SHUTDOWN)).await;
    assert_complete(&stage.kubelet.node().await, stage.pve(), VM);
    assert_eq!(count_events(&stage.kubelet, "ProviderIDMismatch").await, 0);
}
