//! The proof is about the very Node that is deleted.

use std::time::Duration;

use harness::{eventually, until_in_time};
use jiff::Timestamp;
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;
use tokio::time::sleep;

use super::{LONG_GRACE, Stage, VM, assert_kept, assert_waited, count_events, until_asked};
use crate::common::assert_complete;

/// Returns whether the Node was still there to delete.
async fn delete_node(stage: &Stage) -> bool {
    let reply = stage.s.admin().delete(&stage.kubelet.path()).await;
    assert!(reply.is_success() || reply.status == 404, "{reply:?}");
    reply.is_success()
}

/// Deletes the Node when part of its grace has passed, and goes on with `sequel`.
async fn after_a_delete_within_the_grace(sequel: impl AsyncFn(&Stage, Duration)) {
    until_in_time(LONG_GRACE, "the Node outlasts a part of its grace", async |grace| {
        let stage = Stage::with_grace(grace).await;
        stage.pve().destroy(VM);
        stage.kubelet.until_event("DeletionPending").await;
        sleep(grace / 4).await;

        let is_in_time = delete_node(&stage).await;
        if is_in_time {
            sequel(&stage, grace).await;
        }
        is_in_time
    })
    .await;
}

#[tokio::test]
async fn starts_again_for_a_new_node_that_names_the_same_vm() {
    after_a_delete_within_the_grace(async |stage, grace| {
        let registering = Timestamp::now();
        stage.kubelet.clone().provider_id(&stage.pve().provider_id(VM)).register().await;
        assert_waited(registering, stage.until_deleted().await, grace);
    })
    .await;
}

#[tokio::test]
async fn a_node_registered_again_during_the_grace_is_kept() {
    after_a_delete_within_the_grace(async |stage, grace| {
        let successor = stage.s.join("w1", &stage.pve().create(Guest::vm(102))).await;
        sleep(grace / 2).await;
        assert_kept(&successor).await;
        assert_complete(&successor.node().await, stage.pve(), 102);
    })
    .await;
}

/// Runs `change` while Proxmox holds back the last proof. The API server must refuse the delete.
/// `change` returns whether the Node was still there.
async fn survives_a_delete_after(change: impl AsyncFn(&Stage) -> bool) {
    until_in_time(Duration::from_secs(2), "the change overtakes the delete", async |delay| {
        let stage = Stage::with_grace(Duration::from_millis(1)).await;
        // Known beforehand, so that its Node registers without a search.
        stage.pve().seed(Guest::vm(102));
        stage.destroy_while_ready().await;
        stage.pve().inject(Fault::delay(delay).endpoint(Endpoint::NextId));
        // A proof is two requests, and the first proof starts the grace.
        tokio::join!(until_asked(stage.pve(), Endpoint::NextId, 4), stage.kubelet.unreachable());
        if !change(&stage).await {
            return false;
        }

        let status = eventually("the product's delete is answered", async || {
            let mut writes = stage.s.node_writes(&stage.replica).into_iter();
            match writes.find(|write| write.verb == "delete") {
                Some(delete) => Some(Some(delete.status)),
                // A proof that ran out of time leads to no delete.
                None => (count_events(&stage.kubelet, "ProofFailed").await > 0).then_some(None),
            }
        })
        .await;
        assert!(matches!(status, Some(409 | 404) | None), "the delete got {status:?}");
        if status != Some(409) {
            return false;
        }
        assert_kept(&stage.kubelet).await;
        true
    })
    .await;
}

#[tokio::test]
async fn a_node_registered_again_at_the_last_moment_is_kept() {
    survives_a_delete_after(async |stage| {
        let was_there = delete_node(stage).await;
        stage.s.kubelet("w1", &stage.pve().guest(102).expect("the VM")).register().await;
        was_there
    })
    .await;
}

#[tokio::test]
async fn a_node_that_turns_ready_at_the_last_moment_is_kept() {
    survives_a_delete_after(async |stage| {
        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        stage.kubelet.patch_status(ready).await.is_success()
    })
    .await;
}
