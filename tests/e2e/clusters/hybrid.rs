//! Bare metal, other clouds and several Proxmox clusters under one API server.

use std::time::Instant;

use harness::{Kubelet, Node, Scenario, keys};
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;

use super::neighbour::{Instance, renew_lease};
use super::{initialize, until_label};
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
