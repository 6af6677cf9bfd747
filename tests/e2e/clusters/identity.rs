//! Which guest is this Node?

use harness::keys;
use proxmox_simulator::Guest;
use serde_json::json;

use super::{A_WHILE, initialize, until_label};
use crate::common::{assert_complete, assert_labelled, is_untouched, scenario};

const UUID: &str = "3f0c9a52-7b1e-4c55-9d20-6a8e41b7c903";
const SWAPPED: &str = "529a0c3f-1e7b-554c-9d20-6a8e41b7c903";
const OTHER: &str = "7d41e0b8-52c6-4f0a-8b77-0c2d9e5a1f64";

#[tokio::test]
async fn of_two_vms_with_one_name_the_uuid_decides() {
    let s = scenario().config(json!({"inventory": {"match_by_name": true}})).build().await;
    let name = s.unique("worker");
    s.pve().seed(Guest::vm(101).name(&name));
    s.pve().seed(Guest::vm(102).name(&name).no_uuid());
    s.pve().seed(Guest::vm(103).name(&name).host("pve2").uuid(UUID.to_uppercase()));
    let _replica = s.start().await;

    let node = s.kubelet_with_uuid("worker", UUID).register().await;
    assert_complete(&node, s.pve(), 103);
    let stored = json!({"version": 1, "region": s.pve().region, "vmid": 103, "uuid": UUID});
    assert_eq!(node.binding(), Some(stored));
}

#[tokio::test]
async fn the_swapped_uuid_counts_only_if_nothing_has_the_plain_one() {
    let s = scenario().build().await;
    s.pve().seed(Guest::vm(101).uuid(UUID));
    let _replica = s.start().await;
    let kubelet = s.kubelet_with_uuid("w1", SWAPPED);
    assert_complete(&kubelet.register_dry_run().await, s.pve(), 101);

    s.pve().seed(Guest::vm(102).uuid(SWAPPED));
    harness::eventually("the exact match wins", async || {
        kubelet.register_dry_run().await.vmid() == Some(102)
    })
    .await;
}

#[tokio::test]
async fn templates_and_pending_uuids_never_match() {
    let s = scenario().build().await;
    s.pve().seed(Guest::vm(100).uuid(UUID).template());
    let vm = s.pve().seed(Guest::vm(101));
    s.pve().edit_uuid(101, OTHER);
    let _replica = s.start().await;

    for uuid in [UUID, OTHER] {
        let node = s.kubelet_with_uuid("w0", uuid).register_dry_run().await;
        assert!(is_untouched(&node), "{node:?}");
    }
    assert_complete(&s.kubelet("w1", &vm).register().await, s.pve(), 101);
}

#[tokio::test]
async fn of_two_vms_with_one_uuid_the_running_one_is_taken_and_then_kept() {
    let s = scenario().build().await;
    s.pve().seed(Guest::vm(101).uuid(UUID).stopped());
    let vm = s.pve().seed(Guest::vm(102).uuid(UUID).host("pve2"));
    let _replica = s.start().await;

    let kubelet = s.kubelet("w1", &vm);
    assert_complete(&kubelet.register().await, s.pve(), 102);
    kubelet.ready().await;
    s.pve().start(101);
    kubelet.stays(A_WHILE, "the bound one is kept", |node| node.vmid() == Some(102)).await;

    s.pve().stop(102);
    assert_labelled(&until_label(&kubelet, keys::ZONE, Some("pve1")).await, s.pve(), 101);
    assert!(kubelet.until_event("ProviderIDMismatch").await.warning);
}

#[tokio::test]
async fn of_two_running_vms_with_one_uuid_none_is_taken_until_one_stops() {
    let s = scenario().build().await;
    let [vm, _] = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid).uuid(UUID)));
    let _replica = s.start().await;

    let kubelet = s.kubelet("w1", &vm).external();
    kubelet.register().await;
    let event = kubelet.until_event("DuplicateGuests").await;
    assert!(event.warning && event.note.contains("/101") && event.note.contains("/102"));
    kubelet
        .stays(2 * A_WHILE, "nothing is guessed", |node| {
            is_untouched(node) && node.has_taint(keys::UNINITIALIZED)
        })
        .await;

    s.pve().stop(102);
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
}

#[tokio::test]
async fn a_guest_without_a_uuid_is_found_by_provider_id_but_not_by_name() {
    let s = scenario().build().await;
    let named = s.pve().seed(Guest::vm(100).no_uuid().name(s.unique("named")));
    let vm = s.pve().seed(Guest::vm(101).no_uuid());
    s.pve().seed(Guest::lxc(102).host("pve3").cores(2).memory_mib(2048));
    let _replica = s.start().await;

    assert!(is_untouched(&s.kubelet("named", &named).register().await));
    // A container reports the UUID of its host.
    for (kubelet, vmid) in [(s.kubelet("vm", &vm), 101), (s.kubelet_with_uuid("ct", OTHER), 102)] {
        let kubelet = kubelet.external().provider_id(&s.pve().provider_id(vmid));
        let node = kubelet.register().await;
        assert_complete(&node, s.pve(), vmid);
        let stored = json!({"version": 1, "region": s.pve().region, "vmid": vmid});
        assert_eq!(node.binding(), Some(stored));
        kubelet.until_initialized().await;
        s.pve().migrate(vmid, "pve2");
        until_label(&kubelet, keys::ZONE, Some("pve2")).await;
    }
}

#[tokio::test]
async fn a_provider_id_is_not_believed_while_its_guest_is_locked() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::lxc(101).locked("create"));
    let _replica = s.start().await;

    let kubelet = s.kubelet("ct", &vm).external().provider_id(&s.pve().provider_id(101));
    assert!(!kubelet.register().await.is_bound());
    assert!(kubelet.until_event("LookupFailed").await.note.contains("locked"));
    s.pve().unlock(101);
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
}

#[tokio::test]
async fn match_by_name_takes_only_a_guest_without_uuid_that_alone_has_the_name() {
    let s = scenario().config(json!({"inventory": {"match_by_name": true}})).build().await;
    let seed = |guest: Guest, name| s.pve().seed(guest.name(s.unique(name)));
    let full = seed(Guest::vm(101).no_uuid(), "full");
    let short = s.pve().seed(Guest::lxc(102).name("short"));
    let twice = seed(Guest::lxc(103), "twice");
    seed(Guest::lxc(104), "twice");
    seed(Guest::vm(105), "has-uuid");
    let prefix = s.pve().seed(Guest::lxc(106).name(s.unique("prefix") + "0"));
    let _replica = s.start().await;

    assert_complete(&initialize(&s.kubelet("full", &full).external()).await, s.pve(), 101);
    assert_complete(&s.kubelet("short.example.com", &short).register().await, s.pve(), 102);
    let ambiguous = s.kubelet("twice", &twice);
    for kubelet in
        [&ambiguous, &s.kubelet_with_uuid("has-uuid", OTHER), &s.kubelet("prefix", &prefix)]
    {
        let node = kubelet.register().await;
        assert!(is_untouched(&node), "{node:?}");
    }
    assert!(ambiguous.until_event("DuplicateGuests").await.note.contains("name"));
    s.pve().rename(104, "other");
    let node = ambiguous.until("it has an ID", |node| node.provider_id().is_some()).await;
    assert_complete(&node, s.pve(), 103);
}

#[tokio::test]
async fn a_vm_rebuilt_under_the_same_node_name_is_bound_anew() {
    let s = scenario().config(json!({"deletion": {"grace": "1h"}})).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    s.pve().seed(Guest::vm(199));
    let _replica = s.start().await;
    let kubelet = s.join("w1", &vm).await;

    s.pve().destroy(101);
    let rebuilt = s.pve().create(Guest::vm(102).host("pve3").cores(8));
    // A guest without a UUID takes the old VMID, which the providerID still names.
    s.pve().create(Guest::lxc(101));
    s.kubelet("w1", &rebuilt).restart().await.success();
    assert_labelled(&until_label(&kubelet, keys::ZONE, Some("pve3")).await, s.pve(), 102);
    assert!(kubelet.until_event("ProviderIDMismatch").await.warning);

    s.kubelet_with_uuid("w1", OTHER).restart().await.success();
    let node = until_label(&kubelet, keys::ZONE, None).await;
    assert_eq!(node.vmid(), None, "{node:?}");
}
