//! Which guest is this Node?

use harness::keys;
use proxmox_simulator::Guest;
use serde_json::json;

use super::{A_WHILE, initialize, until_label};
use crate::common::{assert_complete, assert_labelled, is_untouched, scenario};

const UUID: &str = "3f0c9a52-7b1e-4c55-9d20-6a8e41b7c903";
const OTHER: &str = "7d41e0b8-52c6-4f0a-8b77-0c2d9e5a1f64";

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
    kubelet.stays(A_WHILE, "also once it stops", |node| node.vmid() == Some(102)).await;

    let _renewing = kubelet.keep_renewing_lease().await;
    assert_labelled(&until_label(&kubelet, keys::ZONE, Some("pve1")).await, s.pve(), 101);
    assert!(kubelet.until_event("ProviderIDMismatch").await.warning);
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
