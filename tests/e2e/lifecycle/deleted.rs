//! Nodes whose guest is gone are deleted.

use harness::{Node, keys};
use jiff::Timestamp;
use proxmox_simulator::{Fault, Guest, Privilege, TOKEN_ID};
use serde_json::json;

use super::{GRACE, Stage, VM, assert_kept, assert_waited, deleted_by, seed, until_taint};
use crate::common::scenario;

const DELETIONS: &str = "proxmox_node_webhook_deletions_total";

#[tokio::test]
async fn a_destroyed_vm_takes_its_node_along_and_no_other() {
    let stage = Stage::new().await;
    let neighbour = stage.join(Guest::vm(102)).await;
    stage.kubelet.renew_lease().await;
    stage.kubelet.unreachable().await;

    stage.destroy_and_see_deleted().await;
    stage.kubelet.until_event("DeletionPending").await;
    let event = stage.kubelet.until_event("Deleted").await;
    assert!(event.note.contains("/101 is gone, and its VMID is free"), "{event:?}");
    assert_eq!(stage.replica.metrics().await.sum(DELETIONS, &[("reason", "vmid_free")]), 1.0);
    assert!(neighbour.find().await.is_some());
}

#[tokio::test]
async fn a_vm_destroyed_while_we_were_not_running() {
    let stage = Stage::new().await;
    stage.replica.terminate().await;
    stage.pve().destroy(VM);

    let restarted = Timestamp::now();
    stage.replica.restart().await;
    assert_waited(restarted, stage.until_deleted().await, GRACE);
}

#[tokio::test]
async fn on_a_standalone_host() {
    let stage = Stage::of(scenario().proxmox(|pve| pve.standalone("solo"))).await;
    stage.destroy_and_see_deleted().await;
}

#[tokio::test]
async fn with_a_token_that_has_only_vm_audit() {
    for builder in [scenario(), scenario().proxmox(|pve| pve.standalone("solo"))] {
        let s = builder.build().await;
        s.pve().set_rights(TOKEN_ID, &[]);
        s.pve().grant(TOKEN_ID, "/vms", &[Privilege::VmAudit]);
        Stage::on(s).await.destroy_and_see_deleted().await;
    }
}

#[tokio::test]
async fn while_another_host_and_another_cluster_are_down() {
    let stage = Stage::of(scenario().another_cluster("far", |pve| pve)).await;
    stage.pve().seed(Guest::vm(102).host("pve3"));
    stage.pve().host_offline("pve3");
    stage.s.clusters()[1].inject(Fault::refuse());
    stage.replica.until_logged("Proxmox is down").await;
    stage.destroy_and_see_deleted().await;
}

#[tokio::test]
async fn a_destroyed_container() {
    let stage = Stage::new().await;
    let container = stage.pve().seed(Guest::lxc(102));
    let kubelet = stage.s.kubelet("ct", &container).provider_id(&stage.pve().provider_id(102));
    kubelet.register().await;
    kubelet.until("the Node is bound", Node::is_bound).await;

    stage.pve().destroy(102);
    deleted_by(&stage.s, &stage.replica, &kubelet).await;
}

/// Replaces the VM with `successor` between two listings.
async fn reuse_vmid(successor: Guest) {
    let stage = Stage::of(scenario().config(json!({"labels": {"tags": ["*"]}}))).await;
    let before = stage.kubelet.node().await;
    let reused = Timestamp::now();
    stage.pve().destroy(VM);
    stage.pve().create(successor.host("pve3").cores(16).tags(&["successor"]));

    harness::eventually("the Node is deleted", async || {
        let Some(node) = stage.kubelet.find().await else { return true };
        assert_eq!((node.labels(), node.binding()), (before.labels(), before.binding()));
        assert!(!node.has_taint(keys::SHUTDOWN), "{node:?}");
        false
    })
    .await;
    assert_waited(reused, stage.until_deleted().await, GRACE);
    stage.kubelet.until_event("Deleted").await;
    assert_eq!(stage.replica.metrics().await.sum(DELETIONS, &[("reason", "vmid_reused")]), 1.0);
}

#[tokio::test]
async fn a_vmid_reused_by_another_vm() {
    reuse_vmid(Guest::vm(VM)).await;
}

#[tokio::test]
async fn a_vmid_reused_by_a_container() {
    reuse_vmid(Guest::lxc(VM)).await;
}

#[tokio::test]
async fn the_lifecycle_controller_alone_taints_and_deletes_but_labels_nothing() {
    let s = scenario().build().await;
    let vm = seed(s.pve());
    let replica = s.replica().args(["--controllers", "cloud-node-lifecycle"]).start().await;
    s.route_webhook(replica.webhook_address()).await;
    let kubelet = s.kubelet("w1", &vm).external().label(keys::ZONE, "pve1");
    kubelet.register().await;
    kubelet.until("the Node is bound", Node::is_bound).await;

    s.pve().stop(VM);
    let node = until_taint(&kubelet, keys::SHUTDOWN).await;
    assert_eq!((node.vmid(), node.provider_id(), node.zone()), (Some(VM), None, Some("pve1")));
    for key in [keys::REGION, keys::PROXMOX_ZONE, keys::HOST, keys::INSTANCE_TYPE] {
        assert_eq!(node.label(key), None, "{key}");
    }
    assert!(node.has_taint(keys::UNINITIALIZED), "{node:?}");

    s.pve().destroy(VM);
    deleted_by(&s, &replica, &kubelet).await;
}

#[tokio::test]
async fn without_the_lifecycle_controller_nothing_is_tainted_or_deleted() {
    let s = scenario().build().await;
    let vms = [seed(s.pve()), s.pve().seed(Guest::vm(102))];
    let _replica = s.replica().args(["--controllers", "cloud-node"]).start().await;
    let (destroyed, stopped) = (s.join("w1", &vms[0]).await, s.join("w2", &vms[1]).await);

    s.pve().stop(102);
    s.pve().destroy(VM);
    destroyed.until_event("GuestMissing").await;
    assert_kept(&destroyed).await;
    assert!(!stopped.node().await.has_taint(keys::SHUTDOWN));
}
