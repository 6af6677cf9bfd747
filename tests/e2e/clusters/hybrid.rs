//! Bare metal, other clouds and several Proxmox clusters under one API server.

use std::time::Instant;

use harness::{Kubelet, Node, Scenario, keys};
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;

use super::neighbour::{Instance, renew_lease};
use super::{A_WHILE, initialize, relabel, until_label};
use crate::common::{PAST_GRACE, assert_complete, is_untouched, scenario};

/// Some boards report nothing but a MAC address.
fn metal(s: &Scenario, name: &str) -> Kubelet {
    s.kubelet_with_uuid(name, "00000000-0000-0000-0000-aabbccddeeff").external()
}

fn is_left_tainted(node: &Node) -> bool {
    is_untouched(node) && node.has_taint(keys::UNINITIALIZED)
}

async fn until_released(kubelet: &Kubelet) -> Node {
    kubelet.until("the taint is released", |node| !node.has_taint(keys::UNINITIALIZED)).await
}

#[tokio::test]
async fn bare_metal_is_released_and_then_left_in_peace() {
    let s = scenario().build().await;
    // Its name alone must not make it this VM.
    s.pve().seed(Guest::vm(101).name(s.unique("metal-1")));
    for vmid in 102..140 {
        s.pve().seed(Guest::vm(vmid));
    }
    let replica = s.start().await;

    let kubelet = metal(&s, "metal-1");
    let registering = Instant::now();
    assert!(is_left_tainted(&kubelet.register().await));
    until_released(&kubelet).await;
    assert!(registering.elapsed().as_secs() >= 2, "released before release_taint_after");

    kubelet.unreachable().await;
    s.pve().reset_traffic();
    kubelet
        .stays(PAST_GRACE, "it is kept as it is", |node| {
            is_untouched(node) && node.provider_id().is_none()
        })
        .await;
    // The slow sweep reads two configs for each listing. One search would read all 39.
    let traffic = s.pve().traffic();
    assert!(
        traffic.count(Endpoint::Config) <= 2 * (traffic.count(Endpoint::Resources) + 2),
        "{traffic:?}"
    );
    let events = kubelet.events().await;
    assert!(events.len() <= 3 && events.iter().all(|event| !event.warning), "{events:?}");
    let log = replica.log();
    let about_it: Vec<_> = log.lines().filter(|line| line.contains(kubelet.name())).collect();
    assert!(about_it.len() <= 5, "{about_it:#?}");
    assert!(about_it.iter().all(|line| line.contains("INFO")), "{about_it:#?}");
}

#[tokio::test]
async fn bare_metal_gets_the_configured_provider_id_and_is_never_deleted() {
    let s =
        scenario().config(json!({"unmatched": {"provider_id": "metal://{name}"}})).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    let kubelet = metal(&s, "metal-1").version("v1.34.3+rke2r1");
    assert_eq!(kubelet.register().await.provider_id(), None);
    let node = until_released(&kubelet).await;
    assert_eq!(node.provider_id(), Some(format!("metal://{}", kubelet.name()).as_str()));
    assert_complete(&s.join("w1", &vm).await.node().await, s.pve(), 101);
    kubelet.stays(PAST_GRACE, "it is kept", is_untouched).await;
}

#[tokio::test]
async fn the_bare_metal_label_needs_neither_a_wait_nor_proxmox() {
    let unmatched = json!({"release_taint_after": "never", "provider_id": "metal://{name}"});
    let s = scenario().config(json!({"unmatched": unmatched})).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    let unlabelled = metal(&s, "metal-1");
    unlabelled.register().await;
    assert!(unlabelled.until_event("TaintKept").await.note.contains("never"));
    unlabelled.stays(A_WHILE, "the taint stays", is_left_tainted).await;

    s.pve().inject(Fault::refuse());
    let labelled = s.kubelet("metal-2", &vm).external().label(keys::BARE_METAL, "true");
    labelled.register().await;
    relabel(&unlabelled, keys::BARE_METAL, Some("true")).await;
    for kubelet in [labelled, unlabelled] {
        let node = until_released(&kubelet).await;
        assert!(is_untouched(&node), "{node:?}");
        assert_eq!(node.provider_id(), Some(format!("metal://{}", kubelet.name()).as_str()));
    }
}

#[tokio::test]
async fn a_node_with_the_id_of_another_cloud_is_left_alone() {
    let config = json!({"inventory": {"match_by_name": true}});
    let s = scenario().config(config).build().await;
    s.pve().seed(Guest::vm(101).no_uuid().name(s.unique("cloud-1")));
    let replica = s.start().await;

    let kubelet = metal(&s, "cloud-1").provider_id("hcloud://1");
    kubelet.register().await;
    assert!(kubelet.until_event("TaintKept").await.note.contains("another cloud"));
    kubelet.stays(PAST_GRACE, "it waits for its own controller", is_left_tainted).await;
    assert!(s.node_writes(&replica).is_empty());
}

#[tokio::test]
async fn a_late_controller_of_another_cloud_finds_its_node_as_it_registered() {
    let config = json!({"unmatched": {"provider_id": "metal://{name}"}});
    let s = scenario().exclusive().config(config).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    renew_lease(&s, "cloud-controller-manager", 30).await;
    let _replica = s.start().await;

    let kubelet = metal(&s, "cloud-1");
    kubelet.register().await;
    let ours = s.join("w1", &vm).await;
    assert!(ours.until_event("AwaitingHandover").await.note.contains("cloud-controller-manager"));
    kubelet.stays(PAST_GRACE, "it waits for its own controller", is_left_tainted).await;

    let addresses = &[("InternalIP", "198.51.100.7")];
    let late = Instance { provider_id: "hcloud://1", labels: &[], addresses };
    assert_eq!(late.initialize(&kubelet).await.provider_id(), Some("hcloud://1"));

    // A Lease that has lapsed for over an hour belongs to a controller that was removed.
    let unclaimed = metal(&s, "metal-1");
    unclaimed.register().await;
    renew_lease(&s, "cloud-controller-manager", 61).await;
    assert_eq!(until_released(&unclaimed).await.provider_id(), Some("metal://metal-1"));
    assert!(is_untouched(&kubelet.node().await));
}

#[tokio::test]
async fn ignored_nodes_are_neither_labelled_nor_untainted_nor_deleted() {
    let config = json!({"inventory": {"ignore_selector": "example.com/site in (edge, office)"}});
    let s = scenario().exclusive().config(config).build().await;
    let vms = [101, 102, 103].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let _replica = s.start().await;

    let by_label = s.kubelet("w1", &vms[0]).external().label(keys::IGNORE, "true");
    let by_selector = s.kubelet("w2", &vms[1]).external().label("example.com/site", "edge");
    by_label.register().await;
    by_selector.register().await;
    let bound_before = s.join("w3", &vms[2]).await;
    relabel(&bound_before, keys::IGNORE, Some("true")).await;
    relabel(&bound_before, keys::ZONE, Some("mine")).await;
    s.pve().destroy(103);

    bound_before.stays(PAST_GRACE, "it is kept", |node| node.zone() == Some("mine")).await;
    assert!(is_left_tainted(&by_label.node().await) && is_left_tainted(&by_selector.node().await));

    relabel(&by_label, keys::IGNORE, None).await;
    relabel(&by_selector, "example.com/site", Some("lab")).await;
    assert_complete(&by_label.until_initialized().await, s.pve(), 101);
    assert_complete(&by_selector.until_initialized().await, s.pve(), 102);
}

#[tokio::test]
async fn of_two_clusters_with_the_same_vmids_a_silent_one_does_not_hold_up_the_other() {
    let s = scenario().another_cluster("west", |pve| pve).build().await;
    let [east, west] = s.clusters() else { unreachable!() };
    let seed = |pve: &harness::Proxmox| [101, 102].map(|vmid| pve.seed(Guest::vm(vmid).name("w")));
    let (east_vms, west_vms) = (seed(east), seed(west));
    let _replica = s.start().await;
    let (in_east, in_west) = (s.join("e1", &east_vms[0]).await, s.join("w1", &west_vms[0]).await);
    assert_complete(&in_east.node().await, east, 101);
    assert_complete(&in_west.node().await, west, 101);

    east.inject(Fault::hang());
    for (name, vm) in [("w2", west_vms[1].clone()), ("w3", west.create(Guest::vm(103)))] {
        let kubelet = s.kubelet(name, &vm).external();
        let registering = Instant::now();
        assert_complete(&kubelet.register().await, west, vm.vmid);
        assert!(registering.elapsed().as_secs() < 10, "the review ran into admission.deadline");
        kubelet.until_initialized().await;
    }
    west.migrate(101, "pve2");
    until_label(&in_west, keys::ZONE, Some("pve2")).await;
    assert_complete(&in_east.node().await, east, 101);

    east.clear_faults();
    let node = initialize(&s.kubelet("e2", &east_vms[1]).external()).await;
    assert_complete(&node, east, 102);
}

#[tokio::test]
async fn a_node_in_a_cluster_that_is_down_waits_and_keeps_its_vmid() {
    let s = scenario().another_cluster("west", |pve| pve).build().await;
    let [east, west] = s.clusters() else { unreachable!() };
    let (east_vm, west_vm) = (east.seed(Guest::vm(101)), west.seed(Guest::vm(101)));
    let waiting = s.kubelet("e1", &east_vm).external().annotation(keys::INSTANCE_ID, "101");
    waiting.register().await;
    east.inject(Fault::refuse());
    let _replica = s.start().await;

    assert_complete(&s.join("w1", &west_vm).await.node().await, west, 101);
    assert!(waiting.until_event("LookupFailed").await.note.contains(&east.region));
    waiting
        .stays(PAST_GRACE, "unknown is not absent", |node| {
            node.has_taint(keys::UNINITIALIZED) && !node.is_bound() && node.vmid() == Some(101)
        })
        .await;

    east.clear_faults();
    assert_complete(&waiting.until_initialized().await, east, 101);
}
