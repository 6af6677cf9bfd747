//! The shutdown and out-of-service taints.

use std::time::Duration;

use harness::{Kubelet, Node, keys};
use jiff::Timestamp;
use proxmox_simulator::{Fault, Guest, Power};
use serde_json::{Value, json};

use super::{Stage, VM, assert_waited, until_taint};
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
async fn a_stopped_vm_under_backup_is_shut_down_but_not_out_of_service() {
    let stage = opted_in().await;
    stage.pve().edit(VM, |vm| (vm.power, vm.lock) = (Power::Prelaunch, Some("backup".into())));
    until_taint(&stage.kubelet, keys::SHUTDOWN).await;
    held_back_until(&stage, "backed up", || stage.pve().end_backup(VM)).await;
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
async fn a_guest_that_cannot_be_read_may_be_a_twin() {
    let stage = opted_in().await;
    stage.pve().inject(Fault::status(500).path("/qemu/102/"));
    stage.pve().create(Guest::vm(102));
    stage.pve().stop(VM);
    held_back_until(&stage, "cannot be ruled out", || stage.pve().clear_faults()).await;
}
