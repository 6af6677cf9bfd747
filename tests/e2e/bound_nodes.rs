//! What the webhook does with updates of a Node that is bound already.

use std::time::Duration;

use harness::{Kubelet, Replica, Reply, Scenario, keys};
use proxmox_simulator::Guest;
use serde_json::{Value, json};

use crate::common::{assert_complete, scenario};

/// A Node of the guest 101 on `pve1`. No controller runs and nothing is refreshed, so all that
/// happens is the webhook's doing.
async fn bound_node() -> (Scenario, Replica, Kubelet) {
    let s = scenario().config(json!({"inventory": {"refresh_interval": "1h"}})).build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101)));
    s.pve().seed(Guest::vm(102).host("pve2"));
    s.keep_controllers_idle().await;
    let replica = s.start().await;
    assert_complete(&kubelet.register().await, s.pve(), 101);
    (s, replica, kubelet)
}

#[track_caller]
fn assert_restored(s: &Scenario, reply: Reply) {
    let warnings = reply.warnings.join("\n");
    assert_complete(&reply.node(), s.pve(), 101);
    assert!(warnings.contains(keys::PIN_LABELS), "no word on how to pin in {warnings:?}");
}

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

#[tokio::test]
async fn an_owned_label_that_is_changed_or_removed_is_put_back() {
    let (s, _replica, kubelet) = bound_node().await;
    for edit in [json!({keys::ZONE: "rack-7"}), json!({keys::REGION: null, keys::HOST: null})] {
        assert_restored(&s, kubelet.patch(labels(edit.clone())).await);
        assert_restored(&s, kubelet.patch_status(labels(edit)).await);
    }
}

#[tokio::test]
async fn the_rest_of_such_an_update_goes_through() {
    let (s, _replica, kubelet) = bound_node().await;
    assert_restored(&s, kubelet.patch(labels(json!({keys::ZONE: null, "team": "a"}))).await);
    assert_eq!(kubelet.node().await.label("team"), Some("a"));

    let unrelated = kubelet.patch(labels(json!({"team": null}))).await;
    assert_eq!(unrelated.warnings, [""; 0]);
    assert_eq!(unrelated.node().label("team"), None);
}

#[tokio::test]
async fn the_annotations_cannot_be_dropped_or_pointed_at_another_vm() {
    let (s, _replica, kubelet) = bound_node().await;
    let before = kubelet.node().await;
    let other = s.pve().guest(102).unwrap().uuid;
    let binding = json!({"version": 1, "region": s.pve().region, "vmid": 102, "uuid": other});
    let forged = json!({keys::INSTANCE_ID: "102", keys::BINDING: binding.to_string()});

    for annotations in [forged, json!({keys::OWNED: null}), Value::Null] {
        let edit = json!({"metadata": {"annotations": annotations}});
        for reply in [kubelet.patch(edit.clone()).await, kubelet.patch_status(edit).await] {
            let after = reply.node();
            for key in [keys::INSTANCE_ID, keys::BINDING, keys::OWNED] {
                assert_eq!(after.annotation(key), before.annotation(key), "{key}");
            }
        }
    }
}

#[tokio::test]
async fn a_replace_from_a_manifest_without_status_keeps_what_we_wrote() {
    let (s, _replica, kubelet) = bound_node().await;
    let mut manifest = kubelet.manifest().clone();
    manifest.as_object_mut().unwrap().remove("status");
    assert_restored(&s, s.admin().put(&kubelet.path(), &manifest).await);
}

#[tokio::test]
async fn a_restarting_kubelet_cannot_bring_back_a_hard_coded_zone() {
    let (s, _replica, kubelet) = bound_node().await;
    let before = kubelet.node().await;
    assert_eq!(kubelet.restart().await.node().labels(), before.labels());
    assert_restored(&s, kubelet.label(keys::ZONE, "from-flag").restart().await);
}

#[tokio::test]
async fn a_replica_with_an_old_snapshot_does_not_undo_the_leaders_work() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let leader = s.replica().start().await;
    s.until_leading(&leader).await;
    s.configure(json!({"inventory": {"refresh_interval": "1h"}}));
    let _stale = s.start().await;
    let kubelet = s.join("w1", &vm).await;

    s.pve().migrate(101, "pve2");
    kubelet.until("the zone follows", |node| node.zone() == Some("pve2")).await;
    assert_complete(&kubelet.patch(labels(json!({"team": "a"}))).await.node(), s.pve(), 101);
    assert_restored(&s, kubelet.patch(labels(json!({keys::ZONE: "pve1"}))).await);
}

#[tokio::test]
async fn pinned_labels_are_the_administrators_until_unpinned() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;
    let kubelet = s.join("w1", &vm).await;
    let pin = |value: Value| json!({"metadata": {"annotations": {keys::PIN_LABELS: value}}});

    let pinned = kubelet.patch(pin("true".into())).await.node();
    kubelet.until_cached(&pinned).await;
    let edited = kubelet.patch(labels(json!({keys::ZONE: "pve2", keys::HOST: null}))).await;
    assert_eq!(edited.warnings, [""; 0]);
    s.pve().migrate(101, "pve3");
    let frozen =
        |node: &harness::Node| node.zone() == Some("pve2") && node.label(keys::HOST).is_none();
    kubelet.stays(Duration::from_secs(3), "the labels are frozen", frozen).await;

    kubelet.patch(pin(Value::Null)).await.success();
    let thawed = kubelet.until("the zone follows again", |node| node.zone() == Some("pve3")).await;
    assert_complete(&thawed, s.pve(), 101);
}
