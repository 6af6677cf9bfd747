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
