//! Proxmox answers well, and the Node must stay all the same.

use harness::keys;
use jiff::Timestamp;
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;

use super::{
    GRACE, OTHER_UUID, Stage, VM, assert_kept, assert_kept_for, assert_no_event_repeats,
    assert_waited, until_asked, until_label,
};
use crate::common::{assert_complete, scenario};

#[tokio::test]
async fn a_ready_node() {
    let stage = Stage::new().await;
    stage.destroy_while_ready().await;
    assert_kept(&stage.kubelet).await;

    let fell_silent = Timestamp::now();
    stage.kubelet.unreachable().await;
    assert_waited(fell_silent, stage.until_deleted().await, GRACE);
}

#[tokio::test]
async fn a_kubelet_that_still_renews_its_lease() {
    let stage = Stage::new().await;
    let renewing = stage.kubelet.keep_renewing_lease().await;
    stage.pve().destroy(VM);
    assert!(assert_kept_for(&stage.kubelet, "KubeletAlive").await.warning);
    assert_no_event_repeats(&stage.kubelet).await;

    drop(renewing);
    stage.until_deleted().await;
}

#[tokio::test]
async fn a_living_kubelet_whose_clock_is_wrong() {
    let stage = Stage::new().await;
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
    let renewing = async {
        loop {
            let yesterday = Timestamp::now() - jiff::SignedDuration::from_hours(24);
            let lease = harness::lease(stage.kubelet.name(), stage.kubelet.name(), yesterday);
            stage.s.admin().upsert(leases, &lease).await;
            tokio::time::sleep(GRACE / 8).await;
        }
    };
    stage.pve().destroy(VM);
    tokio::select! {
        () = renewing => {}
        _ = assert_kept_for(&stage.kubelet, "KubeletAlive") => {}
    }
    stage.until_deleted().await;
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
async fn a_vmid_whose_new_guest_is_still_locked() {
    let stage = Stage::new().await;
    stage.destroy_while_ready().await;
    stage.pve().create(Guest::vm(VM).locked("rollback"));
    until_asked(stage.pve(), Endpoint::Resources, 2).await;
    stage.kubelet.unreachable().await;
    let event = assert_kept_for(&stage.kubelet, "GuestExists").await;
    assert!(event.note.contains("locked"), "{event:?}");

    stage.pve().unlock(VM);
    stage.until_deleted().await;
}

#[tokio::test]
async fn any_restore_in_the_cluster_until_it_turns_out_to_be_another_vm() {
    let stage = Stage::new().await;
    stage.pve().begin_restore(Guest::vm(102));
    stage.pve().destroy(VM);
    assert_kept_for(&stage.kubelet, "RestoreRunning").await;

    stage.pve().unlock(102);
    stage.until_deleted().await;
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
async fn a_region_that_is_no_longer_configured() {
    let stage = Stage::new().await;
    stage.replica.terminate().await;
    stage.pve().destroy(VM);
    stage.s.configure_cluster(0, json!({"region": "renamed"}));
    stage.replica.restart().await;
    assert!(assert_kept_for(&stage.kubelet, "RegionUnknown").await.warning);

    stage.replica.terminate().await;
    stage.s.configure_cluster(0, json!({"region": stage.pve().region}));
    stage.replica.restart().await;
    stage.until_deleted().await;
}

#[tokio::test]
async fn nodes_that_were_never_bound() {
    let stage = Stage::new().await;
    let machine = |name| stage.s.kubelet_with_uuid(name, OTHER_UUID);
    let machines = [
        machine("metal"),
        machine("by-uuid").provider_id(&format!("proxmox://{OTHER_UUID}")),
        machine("by-hand").annotation(keys::INSTANCE_ID, "999"),
        machine("declared")
            .label(keys::BARE_METAL, "true")
            .provider_id(&stage.pve().provider_id(999)),
    ];
    futures::future::join_all(machines.iter().map(async |machine| {
        machine.register().await;
        assert_kept_for(machine, "NoGuest").await;
    }))
    .await;
    stage.destroy_and_see_deleted().await;
}

#[tokio::test]
async fn an_ignored_node() {
    let stage = Stage::new().await;
    let ignore = |value| json!({"metadata": {"labels": {keys::IGNORE: value}}});
    stage.kubelet.patch(ignore(Some("true"))).await.success();
    stage.pve().destroy(VM);
    assert_kept(&stage.kubelet).await;

    stage.kubelet.patch(ignore(None)).await.success();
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
