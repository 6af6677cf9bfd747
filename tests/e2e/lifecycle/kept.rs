//! Proxmox answers well, and the Node must stay all the same.

use std::time::Duration;

use harness::{eventually, keys};
use jiff::Timestamp;
use proxmox_simulator::{Endpoint, Fault};
use serde_json::json;

use super::{
    GRACE, OTHER_UUID, Stage, VM, assert_kept, assert_kept_for, assert_no_event_repeats,
    count_events, until_asked, until_label,
};
use crate::common::{assert_complete, scenario};

/// No stall of the test's renewals can outlast it.
const ENDLESS_GRACE: Duration = Duration::from_secs(3600);

/// With the renewals over, a leader that has the usual grace deletes the Node.
async fn see_deleted_once_silent(stage: &Stage) {
    stage.replica.terminate().await;
    stage.s.configure(json!({"deletion": {"grace": format!("{GRACE:?}")}}));
    stage.replica.restart().await;
    stage.until_deleted().await;
}

#[tokio::test]
async fn a_kubelet_that_still_renews_its_lease() {
    let stage = Stage::with_grace(ENDLESS_GRACE).await;
    let renewing = stage.kubelet.keep_renewing_lease().await;
    stage.pve().destroy(VM);
    assert!(stage.kubelet.until_event("KubeletAlive").await.warning);
    // Three more checks, of two requests each.
    until_asked(stage.pve(), Endpoint::NextId, 6).await;
    assert_no_event_repeats(&stage.kubelet).await;

    drop(renewing);
    see_deleted_once_silent(&stage).await;
}

#[tokio::test]
async fn a_living_kubelet_whose_clock_is_wrong() {
    let stage = Stage::with_grace(ENDLESS_GRACE).await;
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
    stage.pve().destroy(VM);
    eventually("the product sees the renewals", async || {
        let yesterday = Timestamp::now() - jiff::SignedDuration::from_hours(24);
        let lease = harness::lease(stage.kubelet.name(), stage.kubelet.name(), yesterday);
        stage.s.admin().upsert(leases, &lease).await;
        count_events(&stage.kubelet, "KubeletAlive").await > 0
    })
    .await;
    see_deleted_once_silent(&stage).await;
}

#[tokio::test]
async fn a_vm_in_mid_migration() {
    let stage = Stage::new().await;
    stage.pve().begin_migration(VM);
    // Neither host has the config for a moment, which here lasts.
    let gap = "Configuration file 'nodes/pve2/qemu-server/101.conf' does not exist";
    stage.pve().inject(Fault::reply(500, gap, r#"{"data":null}"#).path("/qemu/101/"));
    stage.pve().miss_once(VM);
    assert_kept_for(&stage.kubelet, "LookupFailed").await;

    stage.pve().migrate(VM, "pve3");
    stage.pve().clear_faults();
    let node = until_label(&stage.kubelet, keys::ZONE, Some("pve3")).await;
    assert_complete(&node, stage.pve(), VM);
}

#[tokio::test]
async fn a_vm_locked_for_a_restore() {
    let stage = Stage::new().await;
    stage.pve().begin_restore(stage.pve().guest(VM).expect("the VM"));
    assert_kept_for(&stage.kubelet, "RestoreRunning").await;

    stage.pve().unlock(VM);
    assert_complete(&super::until_taint(&stage.kubelet, keys::SHUTDOWN).await, stage.pve(), VM);
}

#[tokio::test]
async fn a_uuid_edit_that_is_pending() {
    let stage = Stage::new().await;
    stage.pve().edit_uuid(VM, OTHER_UUID);
    // The new label shows that the config was read after the edit.
    stage.pve().resize(VM, 6, 2048);
    until_label(&stage.kubelet, keys::INSTANCE_TYPE, Some("6VCPU-2GB")).await;
    assert_kept(&stage.kubelet).await;

    // Once in effect, with no kubelet to report it, the UUID is that of another machine.
    stage.pve().reboot(VM);
    stage.until_deleted().await;
}

#[tokio::test]
async fn with_deletion_turned_off() {
    let stage = Stage::of(scenario().config(json!({"deletion": {"enabled": false}}))).await;
    stage.pve().destroy(VM);
    assert_kept_for(&stage.kubelet, "DeletionDisabled").await;
    let held = "proxmox_node_webhook_deletions_held_total";
    assert_eq!(stage.replica.metrics().await.sum(held, &[("reason", "DeletionDisabled")]), 1.0);
}
