//! The shutdown and out-of-service taints.

use std::time::Duration;

use harness::{Kubelet, Node, keys};
use jiff::Timestamp;
use proxmox_simulator::{Fault, Guest};
use serde_json::{Value, json};

use super::{OTHER_UUID, Stage, VM, assert_kept_for, assert_waited, until_taint};
use crate::common::{PAST_GRACE, scenario};

const WAIT: Duration = Duration::from_secs(2);

async fn opted_in() -> Stage {
    let taints = json!({"out_of_service_after": format!("{WAIT:?}")});
    Stage::of(scenario().config(json!({"taints": taints}))).await
}

fn taint<'a>(node: &'a Node, key: &str) -> &'a Value {
    let taints = node.0["spec"]["taints"].as_array().expect("taints");
    taints.iter().find(|taint| taint["key"] == key).expect("the taint")
}

async fn stays_without(kubelet: &Kubelet, key: &str) {
    kubelet.stays(PAST_GRACE, &format!("the Node lacks {key}"), |node| !node.has_taint(key)).await;
}

async fn ready_again(stage: &Stage) -> Node {
    stage.pve().start(VM);
    stage.kubelet.ready().await;
    stage.kubelet.until("the shutdown taint is gone", |node| !node.has_taint(keys::SHUTDOWN)).await
}

/// The product says why it holds the taint back, and adds it once `relief` has run.
async fn held_back_until(stage: &Stage, why: &str, relief: impl FnOnce()) {
    let event = stage.kubelet.until_event("OutOfServiceHeld").await;
    assert!(event.note.contains(why), "{event:?}");
    stays_without(&stage.kubelet, keys::OUT_OF_SERVICE).await;
    relief();
    until_taint(&stage.kubelet, keys::OUT_OF_SERVICE).await;
}

#[tokio::test]
async fn a_stopped_vm_keeps_its_node_with_the_shutdown_taint_until_it_is_ready() {
    let stage = Stage::new().await;
    stage.pve().stop(VM);
    assert_kept_for(&stage.kubelet, "GuestStopped").await;
    let node = stage.kubelet.node().await;
    assert_eq!(node.taints(), [keys::NOT_READY, keys::SHUTDOWN]);
    assert_eq!(taint(&node, keys::SHUTDOWN)["effect"], "NoSchedule");

    stage.pve().start(VM);
    stage.kubelet.stays(WAIT, "running is not Ready", |it| it.has_taint(keys::SHUTDOWN)).await;
    assert_eq!(ready_again(&stage).await.taints(), [keys::NOT_READY]);
    stage.kubelet.until_event("BackInService").await;
}

#[tokio::test]
async fn a_ready_node_gets_no_taint() {
    let stage = opted_in().await;
    stage.kubelet.ready().await;
    stage.pve().stop(VM);
    stage.kubelet.stays(PAST_GRACE, "no new taint", |it| it.taints() == [keys::NOT_READY]).await;

    let fell_silent = Timestamp::now();
    stage.kubelet.unreachable().await;
    until_taint(&stage.kubelet, keys::OUT_OF_SERVICE).await;
    assert_waited(fell_silent, Timestamp::now(), WAIT);
}

#[tokio::test]
async fn the_out_of_service_taint_comes_after_its_wait_and_goes_once_ready() {
    let stage = opted_in().await;
    let stopped = Timestamp::now();
    stage.pve().stop(VM);
    let node = until_taint(&stage.kubelet, keys::OUT_OF_SERVICE).await;
    assert_waited(stopped, Timestamp::now(), WAIT);
    let added = taint(&node, keys::OUT_OF_SERVICE);
    assert_eq!((&added["value"], &added["effect"]), (&json!("nodeshutdown"), &json!("NoExecute")));
    assert!(node.has_taint(keys::SHUTDOWN), "{node:?}");
    assert!(stage.kubelet.until_event("OutOfService").await.warning);

    // That the taint is ours is on the Node, and not in this process.
    stage.replica.terminate().await;
    stage.replica.restart().await;
    assert_eq!(ready_again(&stage).await.taints(), [keys::NOT_READY]);
}

#[tokio::test]
async fn somebody_elses_out_of_service_taint_stays() {
    let stage = opted_in().await;
    let theirs = json!({"key": keys::OUT_OF_SERVICE, "value": "by-hand", "effect": "NoExecute"});
    let patch = json!([{"op": "add", "path": "/spec/taints/-", "value": theirs}]);
    stage.kubelet.patch(patch).await.success();
    stage.pve().stop(VM);
    assert_kept_for(&stage.kubelet, "GuestStopped").await;

    let node = ready_again(&stage).await;
    assert_eq!(node.taints(), [keys::NOT_READY, keys::OUT_OF_SERVICE]);
    assert_eq!(taint(&node, keys::OUT_OF_SERVICE)["value"], "by-hand");
}

#[tokio::test]
async fn the_taints_go_when_a_machine_elsewhere_inherits_the_node() {
    let config =
        json!({"features": {"provider": "none"}, "taints": {"out_of_service_after": "1s"}});
    let stage = Stage::of(scenario().config(config)).await;
    stage.pve().stop(VM);
    until_taint(&stage.kubelet, keys::OUT_OF_SERVICE).await;

    let heir = stage.s.kubelet_with_uuid("w1", OTHER_UUID);
    heir.restart().await.success();
    heir.ready().await;
    heir.until("both taints are gone", |node| node.taints() == [keys::NOT_READY]).await;
}

#[tokio::test]
async fn another_clouds_shutdown_taint_stays() {
    let stage = Stage::new().await;
    let foreign = (stage.s.kubelet_with_uuid("foreign", OTHER_UUID))
        .provider_id("aws:///eu-west-1a/i-0123456789")
        .taint(keys::SHUTDOWN, "", "NoSchedule");
    foreign.register().await;
    foreign.ready().await;
    foreign.until_event("NoGuest").await;
    foreign.stays(WAIT, "the taint stays", |node| node.has_taint(keys::SHUTDOWN)).await;
}

#[tokio::test]
async fn a_paused_vm_gets_neither() {
    let stage = opted_in().await;
    stage.pve().pause(VM);
    stays_without(&stage.kubelet, keys::SHUTDOWN).await;
    assert!(!stage.kubelet.node().await.has_taint(keys::OUT_OF_SERVICE));

    stage.pve().stop(VM);
    until_taint(&stage.kubelet, keys::OUT_OF_SERVICE).await;
}

#[tokio::test]
async fn a_hibernated_vm_is_shut_down_but_not_out_of_service() {
    let stage = opted_in().await;
    stage.pve().hibernate(VM);
    until_taint(&stage.kubelet, keys::SHUTDOWN).await;
    held_back_until(&stage, "hibernated", || stage.pve().stop(VM)).await;
}

#[tokio::test]
async fn a_listing_that_says_stopped_is_not_enough_while_the_host_is_unreachable() {
    let stage = opted_in().await;
    let outage = stage.pve().inject(Fault::status(595).target("pve2"));
    stage.pve().stop(VM);
    stage.kubelet.until_event("LookupFailed").await;
    stage.kubelet.stays(PAST_GRACE, "no new taint", |it| it.taints() == [keys::NOT_READY]).await;

    let reachable = Timestamp::now();
    stage.pve().remove_fault(outage);
    until_taint(&stage.kubelet, keys::OUT_OF_SERVICE).await;
    assert_waited(reachable, Timestamp::now(), WAIT);
}

#[tokio::test]
async fn a_twin_that_may_be_running_holds_the_taint_back() {
    let stage = opted_in().await;
    let twin = stage.pve().guest(VM).expect("the VM").vmid(102).host("pve3");
    stage.pve().seed(twin);
    let is_read =
        || stage.pve().requests().iter().any(|it| it.vmid == Some(102) && it.status.is_some());
    harness::eventually("the twin is known", async || is_read()).await;
    stage.pve().inject(Fault::status(595).path("/qemu/102/status"));
    stage.pve().stop(VM);

    held_back_until(&stage, "/102 has the same UUID", || {
        stage.pve().stop(102);
        stage.pve().clear_faults();
    })
    .await;
}

#[tokio::test]
async fn a_twin_that_runs_takes_the_node_over_untainted() {
    let stage = opted_in().await;
    stage.pve().restore(stage.pve().guest(VM).expect("the VM").vmid(102));
    stage.pve().stop(VM);
    stage.kubelet.until("the Node is rebound", |node| node.vmid() == Some(102)).await;
    stays_without(&stage.kubelet, keys::OUT_OF_SERVICE).await;
}

#[tokio::test]
async fn a_guest_that_cannot_be_read_may_be_a_twin() {
    let stage = opted_in().await;
    stage.pve().inject(Fault::status(500).path("/qemu/102/"));
    stage.pve().create(Guest::vm(102));
    stage.pve().stop(VM);
    held_back_until(&stage, "cannot be ruled out", || stage.pve().clear_faults()).await;
}

#[tokio::test]
async fn a_kubelet_that_still_renews_its_lease_holds_the_taint_back() {
    let stage = opted_in().await;
    let renewing = stage.kubelet.keep_renewing_lease().await;
    stage.pve().stop(VM);
    held_back_until(&stage, "still renews its Lease", || drop(renewing)).await;
}
