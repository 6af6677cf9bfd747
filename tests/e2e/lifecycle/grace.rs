//! The proof holds throughout the grace, and is about the very Node that is deleted.

use std::time::Duration;

use jiff::Timestamp;
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;
use tokio::time::sleep;

use super::{LONG_GRACE, Stage, VM, assert_kept, assert_waited, until_asked};
use crate::common::{assert_complete, scenario};

/// Lets part of the grace pass, and expects a whole one after `interruption`.
async fn starts_again_after(interruption: impl AsyncFnOnce(&Stage)) {
    let stage = Stage::with_long_grace().await;
    stage.pve().destroy(VM);
    stage.kubelet.until_event("DeletionPending").await;
    sleep(LONG_GRACE / 4).await;

    let interrupted = Timestamp::now();
    interruption(&stage).await;
    assert_waited(interrupted, stage.until_deleted().await, LONG_GRACE);
}

#[tokio::test]
async fn starts_again_for_a_new_node_that_names_the_same_vm() {
    starts_again_after(async |stage| {
        stage.kubelet.delete().await;
        stage.kubelet.clone().provider_id(&stage.pve().provider_id(VM)).register().await;
    })
    .await;
}

#[tokio::test]
async fn a_node_registered_again_during_the_grace_is_kept() {
    let stage = Stage::with_long_grace().await;
    stage.pve().destroy(VM);
    stage.kubelet.until_event("DeletionPending").await;

    stage.kubelet.delete().await;
    let successor = stage.s.join("w1", &stage.pve().create(Guest::vm(102))).await;
    sleep(LONG_GRACE / 2).await;
    assert_kept(&successor).await;
    assert_complete(&successor.node().await, stage.pve(), 102);
}

/// Runs `change` while Proxmox holds back the last proof. The API server must refuse the delete.
async fn survives_a_delete_after(change: impl AsyncFnOnce(&Stage)) {
    let stage = Stage::of(scenario().config(json!({"deletion": {"grace": "1ms"}}))).await;
    stage.destroy_while_ready().await;
    stage.pve().inject(Fault::delay(Duration::from_secs(4)).endpoint(Endpoint::NextId));
    // A proof is two requests, and the first proof starts the grace.
    tokio::join!(until_asked(stage.pve(), Endpoint::NextId, 4), stage.kubelet.unreachable());

    change(&stage).await;
    stage.until_write("delete", 409).await;
    assert_kept(&stage.kubelet).await;
}

#[tokio::test]
async fn a_node_registered_again_at_the_last_moment_is_kept() {
    survives_a_delete_after(async |stage| {
        stage.kubelet.delete().await;
        stage.s.kubelet("w1", &stage.pve().create(Guest::vm(102))).register().await;
    })
    .await;
}

#[tokio::test]
async fn a_node_that_turns_ready_at_the_last_moment_is_kept() {
    survives_a_delete_after(async |stage| drop(stage.kubelet.ready().await)).await;
}
