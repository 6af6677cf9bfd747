//! The main job: what the first stored revision of a Node holds.

use std::time::Duration;

use harness::{Scenario, keys};
use proxmox_simulator::{Guest, Version};
use serde_json::json;

use crate::common::{assert_complete, assert_labelled, scenario};

/// Neither the product nor Proxmox's statistics catch up by themselves.
async fn without_refresh() -> Scenario {
    scenario()
        .config(json!({"inventory": {"refresh_interval": "1h"}}))
        .proxmox(|pve| pve.statistics_cycle(Duration::from_secs(3600)))
        .build()
        .await
}

#[tokio::test]
async fn a_node_named_unlike_its_vm_is_born_labelled_on_every_proxmox_version() {
    for version in Version::ALL {
        let s = scenario().proxmox(|pve| pve.version(version)).build().await;
        s.pve().seed(Guest::vm(100).name(s.unique("w1")));
        let vm = s.pve().seed(Guest::vm(101).name("build-box").host("pve2").cores(6));
        let _replica = s.start().await;

        let born = s.kubelet("w1", &vm).external().register().await;
        assert_complete(&born, s.pve(), 101);
        assert_eq!(born.label(keys::INSTANCE_TYPE), Some("6VCPU-8GB"), "on {version:?}");
        let binding = json!({"version": 1, "region": s.pve().region, "vmid": 101, "uuid": vm.uuid});
        assert_eq!(born.binding(), Some(binding));
    }
}

#[tokio::test]
async fn the_case_of_a_uuid_does_not_matter() {
    let s = scenario().build().await;
    let upper = harness::uuid().to_uppercase();
    s.pve().seed(Guest::vm(101).uuid(&upper));
    let lower = s.pve().seed(Guest::vm(102)).uuid.unwrap();
    let _replica = s.start().await;

    for (vmid, reported) in [(101, upper.to_lowercase()), (102, lower.to_uppercase())] {
        let born = s.kubelet_with_uuid(&format!("w{vmid}"), &reported).register().await;
        assert_complete(&born, s.pve(), vmid);
    }
}

#[tokio::test]
async fn a_vm_created_a_moment_before_is_found() {
    let s = without_refresh().await;
    s.pve().seed(Guest::vm(100));
    let _replica = s.start().await;

    for vmid in 101..104 {
        let vm = s.pve().create(Guest::vm(vmid).host("pve3"));
        let born = s.kubelet(&format!("w{vmid}"), &vm).external().register().await;
        assert_complete(&born, s.pve(), vmid);
    }
}

#[tokio::test]
async fn a_vm_migrated_a_moment_before_has_its_new_host() {
    let s = without_refresh().await;
    let vm = s.pve().seed(Guest::vm(101).host("pve1"));
    let _replica = s.start().await;

    s.pve().migrate(101, "pve3");
    assert_complete(&s.kubelet("w1", &vm).external().register().await, s.pve(), 101);
}

#[tokio::test]
async fn a_vm_that_the_listing_still_calls_stopped_is_found() {
    let s = without_refresh().await;
    let vm = s.pve().seed(Guest::vm(101).stopped());
    let _replica = s.start().await;

    s.pve().start(101);
    assert_complete(&s.kubelet("w1", &vm).register().await, s.pve(), 101);
}

#[tokio::test]
async fn a_vm_that_took_over_a_vmid_a_moment_before_is_told_from_the_old_one() {
    let s = without_refresh().await;
    let old = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    s.pve().destroy(101);
    let new = s.pve().create(Guest::vm(101).cores(2));
    let stale = s.kubelet("old", &old).register().await;
    assert_eq!((stale.provider_id(), stale.vmid()), (None, None));
    assert_complete(&s.kubelet("new", &new).register().await, s.pve(), 101);
}

#[tokio::test]
async fn the_cloud_provider_flag_makes_no_difference_and_the_webhook_leaves_taints_alone() {
    let s = scenario().build().await;
    let vms = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let _replica = s.start().await;

    let plain = s.kubelet("plain", &vms[0]).register().await;
    assert_complete(&plain, s.pve(), 101);
    assert_eq!(plain.taints(), [keys::NOT_READY]);

    let external = s.kubelet("external", &vms[1]).external().register().await;
    assert_complete(&external, s.pve(), 102);
    assert_eq!(external.taints(), [keys::UNINITIALIZED, keys::NOT_READY]);
}

#[tokio::test]
async fn a_foreign_provider_id_stays_and_the_rest_arrives() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    let kubelet = s.kubelet("w1", &vm).external().provider_id("rke2://w1");
    let born = kubelet.register().await;
    assert_labelled(&born, s.pve(), 101);
    assert_eq!(born.provider_id(), Some("rke2://w1"));
    assert_eq!(kubelet.until_initialized().await.provider_id(), Some("rke2://w1"));
}

#[tokio::test]
async fn an_update_labels_a_node_and_leaves_its_provider_id_to_the_controller() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    s.keep_controllers_idle().await;
    let kubelet = s.kubelet("w1", &vm);
    assert_eq!(kubelet.register().await.provider_id(), None);

    let replica = s.start().await;
    let updated = kubelet.patch(json!({"metadata": {"labels": {"team": "a"}}})).await.node();
    assert_labelled(&updated, s.pve(), 101);
    assert_eq!(updated.provider_id(), None);
    assert_eq!(s.node_writes(&replica).len(), 0, "the controller got there first");
}

#[tokio::test]
async fn a_node_without_labels_or_annotations_registers() {
    let s = scenario().exclusive().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    let bare = s.kubelet("w1", &vm).edit(|node| {
        node["metadata"] = json!({"name": "w1"});
        node["spec"].take();
    });
    assert_complete(&bare.register().await, s.pve(), 101);
}

#[tokio::test]
async fn a_sku_or_tag_that_is_no_valid_label_is_left_out() {
    let s = scenario().config(json!({"labels": {"tags": ["*"]}})).build().await;
    let long = "x".repeat(64);
    let awkward = Guest::vm(101).sku("Large / fast (EU)").tags(&["c++", "_edge", &long, "gpu"]);
    let awkward = s.pve().seed(awkward);
    let tidy = s.pve().seed(Guest::vm(102).sku("c5.large"));
    let _replica = s.start().await;

    let born = s.kubelet("w1", &awkward).register().await;
    assert_complete(&born, s.pve(), 101);
    let tags: Vec<_> =
        born.labels().into_iter().filter(|(key, _)| key.starts_with("tag.")).collect();
    assert_eq!(tags, [("tag.proxmox-node-webhook/gpu", "true")]);

    let born = s.kubelet("w2", &tidy).register().await;
    assert_eq!(born.label(keys::INSTANCE_TYPE), Some("c5.large"));
}

#[tokio::test]
async fn a_dry_run_shows_the_labels_and_leaves_no_trace() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    let rehearsal = s.kubelet("rehearsal", &vm);
    assert_complete(&rehearsal.register_dry_run().await, s.pve(), 101);
    assert_complete(&s.kubelet("w1", &vm).register().await, s.pve(), 101);
    assert_eq!((rehearsal.find().await, rehearsal.events().await), (None, vec![]));
}
