//! The Node outlives its VM, because another VM is now that Node.

use harness::keys;
use proxmox_simulator::Guest;
use serde_json::json;

use super::{Stage, VM, assert_kept, assert_kept_for, count_events, until_taint};
use crate::common::{assert_complete, assert_labelled, scenario};

const COPY: u32 = 150;

async fn until_rebound(stage: &Stage, vmid: u32) {
    let moved = |node: &harness::Node| node.vmid() == Some(vmid) && node.zone() == Some("pve3");
    assert_labelled(&stage.kubelet.until("the Node is rebound", moved).await, stage.pve(), vmid);
}

async fn assert_warned_of_the_old_provider_id(stage: &Stage) {
    assert!(assert_kept_for(&stage.kubelet, "ProviderIDMismatch").await.warning);
    assert_eq!(stage.kubelet.node().await.provider_id(), Some(&*stage.pve().provider_id(VM)));
}

#[tokio::test]
async fn restored_under_another_vmid_after_the_original_was_destroyed() {
    let stage = Stage::new().await;
    let backup = stage.pve().destroy(VM);
    stage.pve().begin_restore(backup.vmid(COPY).host("pve3"));
    assert_kept_for(&stage.kubelet, "RestoreRunning").await;

    stage.pve().unlock(COPY);
    until_rebound(&stage, COPY).await;
    assert_warned_of_the_old_provider_id(&stage).await;

    stage.pve().destroy(COPY);
    stage.until_deleted().await;
}

#[tokio::test]
async fn restored_under_another_vmid_beside_the_stopped_original() {
    let stage = Stage::new().await;
    stage.pve().stop(VM);
    until_taint(&stage.kubelet, keys::SHUTDOWN).await;
    stage.pve().restore(stage.pve().guest(VM).expect("the VM").vmid(COPY).host("pve3"));
    until_rebound(&stage, COPY).await;

    stage.pve().destroy(VM);
    assert_warned_of_the_old_provider_id(&stage).await;
}

#[tokio::test]
async fn a_provider_id_in_uuid_form_stays_true_through_a_restore() {
    let stage = Stage::of(scenario().config(json!({"features": {"provider": "capmox"}}))).await;
    stage.pve().restore(stage.pve().destroy(VM).vmid(COPY).host("pve3"));
    until_rebound(&stage, COPY).await;
    assert_kept(&stage.kubelet).await;
    assert_eq!(count_events(&stage.kubelet, "ProviderIDMismatch").await, 0);
}

/// A new VM, whose kubelet inherits the Node. Later it is down for longer than the grace.
async fn rebuild_and_reboot(vmid: u32) -> Stage {
    let stage = Stage::new().await;
    stage.destroy_while_ready().await;
    let vm = stage.pve().create(Guest::vm(vmid).host("pve3"));
    let heir = stage.s.kubelet("w1", &vm).external();
    heir.restart().await.success();
    until_rebound(&stage, vmid).await;
    let binding = heir.node().await.binding().expect("a binding");
    assert!(vm.has_uuid(binding["uuid"].as_str().expect("a UUID")), "{binding}");

    stage.pve().stop(vmid);
    heir.unreachable().await;
    assert_kept_for(&heir, "GuestStopped").await;
    stage.pve().start(vmid);
    heir.ready().await;
    heir.until("the shutdown taint is gone", |node| !node.has_taint(keys::SHUTDOWN)).await;
    stage
}

#[tokio::test]
async fn rebuilt_under_the_same_name_and_vmid() {
    let stage = rebuild_and_reboot(VM).await;
    assert_complete(&stage.kubelet.node().await, stage.pve(), VM);
    assert_eq!(count_events(&stage.kubelet, "ProviderIDMismatch").await, 0);
}

#[tokio::test]
async fn rebuilt_under_the_same_name_and_another_vmid() {
    let stage = rebuild_and_reboot(COPY).await;
    assert!(stage.kubelet.until_event("ProviderIDMismatch").await.warning);

    stage.kubelet.unreachable().await;
    stage.pve().destroy(COPY);
    stage.until_deleted().await;
}
