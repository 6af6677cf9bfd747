//! The Node outlives its VM, because another VM is now that Node.

use harness::keys;
use proxmox_simulator::Guest;

use super::{Stage, VM, assert_kept_for, count_events};
use crate::common::{assert_complete, assert_labelled};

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
