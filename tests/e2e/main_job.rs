//! The controller's share of the main job, from the taint to the deletion.

use std::time::Duration;

use harness::{eventually, keys};
use proxmox_simulator::{Endpoint, Guest, TOKEN_ID};

use crate::common::{PAST_GRACE, assert_complete, scenario};

#[tokio::test]
async fn a_node_is_untainted_follows_its_vm_and_goes_with_it() {
    let s = scenario().build().await;
    let vms = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let _replica = s.start().await;
    let neighbour = s.join("w2", &vms[1]).await;

    let kubelet = s.kubelet("w1", &vms[0]).external().taint("dedicated", "db", "NoSchedule");
    kubelet.register().await;
    assert_eq!(kubelet.until_initialized().await.taints(), ["dedicated", keys::NOT_READY]);
    kubelet.ready().await;

    s.pve().migrate(101, "pve3");
    let moved = kubelet.until("the zone follows", |node| node.zone() == Some("pve3")).await;
    assert_complete(&moved, s.pve(), 101);

    s.pve().destroy(101);
    kubelet.unreachable().await;
    kubelet.until_deleted().await;
    assert_complete(&neighbour.node().await, s.pve(), 102);
}

#[tokio::test]
async fn a_node_that_was_there_before_is_completed() {
    let s = scenario().build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101))).external();
    kubelet.register().await;

    let _replica = s.replica().args(["--no-webhook"]).start().await;
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
}

#[tokio::test]
async fn an_empty_listing_from_a_token_without_rights_deletes_nothing() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;
    let kubelet = s.join("w1", &vm).await;

    s.pve().set_rights(TOKEN_ID, &[]);
    s.pve().reset_traffic();
    eventually("the product has seen the empty listing", async || {
        s.pve().traffic().count(Endpoint::Resources) > 1
    })
    .await;
    kubelet.stays(PAST_GRACE, "the Node is kept", |node| node.is_initialized()).await;
    assert_complete(&kubelet.node().await, s.pve(), 101);
}

#[tokio::test]
async fn the_controller_carries_on_after_the_api_server_was_down() {
    let s = scenario().private().build().await;
    let vms = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let replica = s.start().await;
    let kubelet = s.join("w1", &vms[0]).await;

    s.api_server().process.kill();
    s.pve().migrate(101, "pve2");
    tokio::time::sleep(Duration::from_secs(2)).await;
    s.api_server().restart().await;

    kubelet.until("the zone follows", |node| node.zone() == Some("pve2")).await;
    assert_complete(&s.join("w2", &vms[1]).await.node().await, s.pve(), 102);
    replica.assert_running();
}
