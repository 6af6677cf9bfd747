//! What the controller writes, and what it leaves.

use std::time::Duration;

use harness::{Link, Node, keys, until_in_time};
use jiff::Timestamp;
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;

use super::{
    Stage, VM, assert_no_event_repeats, count_events, seed, until_asked, until_label, until_taint,
};
use crate::common::{assert_complete, scenario};

async fn add_label_and_taint(kubelet: &harness::Kubelet, key: &str) {
    let patch = json!([
        {"op": "add", "path": format!("/metadata/labels/{key}"), "value": "theirs"},
        {"op": "add", "path": "/spec/taints/-", "value": {"key": key, "effect": "NoSchedule"}},
    ]);
    kubelet.patch(patch).await.success();
}

#[track_caller]
fn assert_has_label_and_taint(node: &Node, key: &str) {
    assert!(node.label(key) == Some("theirs") && node.has_taint(key), "{key} of {node:?}");
}

#[tokio::test]
async fn nothing_is_written_or_said_again_while_nothing_changes() {
    let stage =
        Stage::of(scenario().config(json!({"inventory": {"refresh_interval": "100ms"}}))).await;
    let stopped = stage.join(Guest::vm(102)).await;
    stage.pve().stop(102);
    let vm = stage.pve().seed(Guest::vm(103));
    let contrary = stage.s.kubelet("contrary", &vm).label(keys::REGION, "elsewhere");
    contrary.register().await;
    contrary.until_event("LabelKept").await;
    stopped.until_event("GuestStopped").await;
    let count = |resource| {
        stage.s.writes(&stage.replica).iter().filter(|it| it.resource == resource).count()
    };
    until_asked(stage.pve(), Endpoint::Resources, 10).await;
    let before = (count("nodes"), count("events"));

    // Every Node is decided on again after 30 refreshes.
    for _ in 0..4 {
        stage.kubelet.ready().await;
        contrary.ready().await;
        until_asked(stage.pve(), Endpoint::Resources, 12).await;
    }
    assert_eq!((count("nodes"), count("events")), before);
    assert_no_event_repeats(&contrary).await;

    stage.replica.terminate().await;
    stage.replica.restart().await;
    harness::eventually("the new leader has looked", async || {
        count_events(&contrary, "LabelKept").await == 2
    })
    .await;
    until_asked(stage.pve(), Endpoint::Resources, 10).await;
    assert_eq!(count("nodes"), before.0);
}

#[tokio::test]
async fn each_change_has_one_event_even_if_it_happened_before() {
    let stage = Stage::new().await;
    for host in ["pve3", "pve2", "pve3"] {
        stage.pve().migrate(VM, host);
        until_label(&stage.kubelet, keys::ZONE, Some(host)).await;
    }
    stage.pve().destroy(VM);
    stage.kubelet.until_event("Deleted").await;
    let reasons: Vec<_> = stage.kubelet.events().await.into_iter().map(|it| it.reason).collect();
    let since_joining = reasons.iter().skip_while(|reason| *reason != "Initialized").skip(1);
    assert_eq!(
        since_joining.collect::<Vec<_>>(),
        ["Labelled", "Labelled", "Labelled", "GuestMissing", "DeletionPending", "Deleted"]
    );
}

#[tokio::test]
async fn a_write_that_was_overtaken_is_refused_and_decided_again() {
    until_in_time(Duration::from_secs(1), "the product's patch meets a conflict", async |delay| {
        let s = scenario().build().await;
        let vm = seed(s.pve());
        let replica = s.replica().behind_proxy().start().await;
        let stage = Stage { kubelet: s.join("w1", &vm).await, replica, s };
        stage.pve().inject(Fault::delay(delay).endpoint(Endpoint::Status));
        stage.pve().stop(VM);
        let stopped = Timestamp::now();
        until_asked(stage.pve(), Endpoint::Status, 1).await;
        // A change that the watch has shown is not even written over.
        stage.replica.set_link(Link::Silent);
        add_label_and_taint(&stage.kubelet, "meanwhile").await;
        tokio::time::sleep(delay * 2).await;
        stage.replica.set_link(Link::Up);

        let node = until_taint(&stage.kubelet, keys::SHUTDOWN).await;
        assert_has_label_and_taint(&node, "meanwhile");
        stage.kubelet.until_event("GuestStopped").await;
        assert_no_event_repeats(&stage.kubelet).await;
        let writes = stage.s.node_writes(&stage.replica);
        writes.iter().any(|it| it.at > stopped && it.verb == "patch" && it.status == 409)
    })
    .await;
}

#[tokio::test]
async fn a_busy_rival_loses_no_label_and_no_taint() {
    let stage = Stage::new().await;
    let kubelet = stage.s.kubelet("busy", &stage.pve().seed(Guest::vm(102))).external();
    kubelet.register().await;
    let keys: Vec<_> = (0..40).map(|number| format!("rival-{number}")).collect();
    for (number, key) in keys.iter().enumerate() {
        add_label_and_taint(&kubelet, key).await;
        if number == 10 {
            stage.pve().migrate(102, "pve3");
            stage.pve().stop(102);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    let is_done = |node: &Node| {
        node.is_initialized() && node.has_taint(keys::SHUTDOWN) && node.zone() == Some("pve3")
    };
    let node = kubelet.until("the product has had its say", is_done).await;
    assert_complete(&node, stage.pve(), 102);
    keys.iter().for_each(|key| assert_has_label_and_taint(&node, key));
}
