//! A kubelet can report any UUID and any annotation, and the CSI plugin attaches disks by ours.

use harness::{Kubelet, Scenario, keys};
use proxmox_simulator::Guest;
use serde_json::json;

use super::A_WHILE;
use crate::common::{assert_complete, is_untouched, scenario};

/// Adds the annotations that a bound Node of `vm` has.
fn forging(s: &Scenario, kubelet: Kubelet, vm: &Guest) -> Kubelet {
    let binding = json!({"version": 1, "region": s.pve().region, "vmid": vm.vmid, "uuid": vm.uuid});
    kubelet
        .annotation(keys::INSTANCE_ID, &vm.vmid.to_string())
        .annotation(keys::BINDING, &binding.to_string())
}

#[tokio::test]
async fn the_uuid_of_a_ready_node_is_no_use_to_another() {
    let s = scenario().build().await;
    let vms = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let _replica = s.start().await;
    let elder = s.join("a", &vms[1]).await;
    let owner = s.join("b", &vms[0]).await;
    owner.ready().await;

    let newcomer = s.kubelet("c", &vms[0]).external();
    assert!(is_untouched(&newcomer.register().await));
    s.kubelet("a", &vms[0]).restart().await.success();
    for claimant in [&newcomer, &elder] {
        let event = claimant.until_event("GuestHeld").await;
        assert!(event.warning && event.note.contains(owner.name()), "{event:?}");
    }
    newcomer
        .stays(2 * A_WHILE, "it gets nothing", |node| {
            is_untouched(node) && node.has_taint(keys::UNINITIALIZED)
        })
        .await;
    assert_eq!(elder.node().await.vmid(), None);
    assert_complete(&owner.node().await, s.pve(), 101);
}

#[tokio::test]
async fn a_renamed_node_gets_its_vm_once_the_old_name_has_been_silent_for_the_grace() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;
    let old = s.join("old", &vm).await;
    old.ready().await;

    let renamed = s.kubelet("renamed", &vm).external();
    assert!(is_untouched(&renamed.register().await));
    renamed.ready().await;
    old.unreachable().await;
    assert_complete(&renamed.until_initialized().await, s.pve(), 101);
}

#[tokio::test]
async fn forged_annotations_are_never_stored() {
    let s = scenario().build().await;
    let [target, own] = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let _replica = s.start().await;

    let stranger = forging(&s, s.kubelet_with_uuid("stranger", "none"), &target);
    assert!(is_untouched(&stranger.register().await));
    let member = forging(&s, s.kubelet("member", &own), &target);
    assert_complete(&member.register().await, s.pve(), 102);

    let patch = json!({"metadata": {"annotations": {keys::INSTANCE_ID: "101"}}});
    assert_eq!(stranger.patch_status(patch.clone()).await.node().vmid(), None);
    assert_eq!(member.patch_status(patch).await.node().vmid(), Some(102));
}

#[tokio::test]
async fn what_was_forged_while_the_webhook_was_down_is_taken_back() {
    let s = scenario().build().await;
    let [target, own] = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let replica = s.start().await;
    let owner = s.join("a", &target).await;
    owner.ready().await;
    replica.terminate().await;

    let stranger = |name| s.kubelet_with_uuid(name, "none");
    let forgers = [
        forging(&s, s.kubelet("b", &target), &target),
        forging(&s, stranger("c"), &target),
        forging(&s, stranger("d"), &target.clone().no_uuid()),
        stranger("e").annotation(keys::INSTANCE_ID, "101"),
    ];
    let member = forging(&s, s.kubelet("f", &own), &target);
    for kubelet in forgers.iter().chain([&member]) {
        assert_eq!(kubelet.register().await.vmid(), Some(101));
    }

    replica.restart().await;
    for forger in &forgers {
        let node = forger.until("the VMID is gone", |node| node.vmid().is_none()).await;
        assert_eq!(node.provider_id(), None, "{node:?}");
    }
    for (kubelet, vmid) in [(owner, 101), (member, 102)] {
        let node = kubelet.until("it has an ID", |node| node.provider_id().is_some()).await;
        assert_complete(&node, s.pve(), vmid);
    }
}

#[tokio::test]
async fn an_ignored_node_claims_no_vm() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let ignored = s.kubelet("a", &vm).label(keys::IGNORE, "true");
    ignored.register().await;
    ignored.ready().await;
    let _replica = s.start().await;

    assert_complete(&s.kubelet("b", &vm).register().await, s.pve(), 101);
}

#[tokio::test]
async fn what_the_api_server_drops_from_an_update_finds_no_guest() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    s.pve().seed(Guest::lxc(102));
    s.keep_controllers_idle().await;
    let _replica = s.start().await;
    let stranger = s.kubelet_with_uuid("stranger", "none");
    stranger.register().await;

    let status = json!({"status": {"nodeInfo": {"systemUUID": vm.uuid}}});
    let node = stranger.patch(status).await.node();
    assert!(is_untouched(&node), "{node:?}");

    let id = format!("proxmox://{}/102", s.pve().region);
    let spec = json!({"metadata": {"labels": {"team": "a"}}, "spec": {"providerID": id}});
    let node = stranger.patch_status(spec).await.node();
    assert!(!node.is_bound(), "{node:?}");
}
