//! The inventory against the simulator's core, with the default timings on a virtual clock.

mod quorum;

use std::time::Duration;

use proxmox_simulator::{Endpoint, Fault, Guest, Simulator};
use tokio::time::{Instant, sleep};

use super::{Inventory, Query};
use crate::domain::{Fact, Health, Uuid, VmidUse};
use crate::proxmox::Priority;
use crate::testing::{scanned_inventory, simulated_client};

const REFRESH: Duration = Duration::from_secs(10);

fn cluster(guests: u32) -> Simulator {
    let pve = Simulator::builder().service_time(Duration::from_millis(10)).build();
    for (vmid, host) in (100..100 + guests).zip(pve.hosts().iter().cycle()) {
        pve.seed(Guest::vm(vmid).host(host));
    }
    pve
}

async fn start(pve: &Simulator, urls: usize) -> Inventory {
    let client = simulated_client(pve, &pve.hosts()[..urls]);
    scanned_inventory([("lab".into(), client)], REFRESH).await
}

#[tokio::test(start_paused = true)]
async fn an_idle_cluster_gets_under_one_request_a_second() {
    let pve = cluster(300);
    let _inventory = start(&pve, 3).await;
    pve.reset_traffic();
    sleep(Duration::from_secs(600)).await;
    assert!((60..600).contains(&pve.requests().len()), "{}", pve.requests().len());
}

#[tokio::test(start_paused = true)]
async fn a_new_guest_is_found_while_two_hosts_hold_every_background_place() {
    let pve = cluster(30);
    let inventory = start(&pve, 1).await;
    for host in ["pve2", "pve3"] {
        pve.inject(Fault::hang().target(host));
    }
    (100..130).for_each(|vmid| pve.retag(vmid, &["changed"]));
    sleep(REFRESH).await;
    pve.reset_traffic();

    let uuid = Uuid::parse(&pve.create(Guest::vm(500).host("pve1")).uuid.unwrap());
    let (began, relist_after) = (Instant::now(), Some(inventory.next_sequence()));
    inventory
        .search(&Query { uuid, name: "w1", relist_after, priority: Priority::Admission })
        .await;
    assert_eq!(inventory.snapshot().with_uuid(uuid.unwrap()).count(), 1);
    assert!(began.elapsed() < Duration::from_secs(1), "it waited for a hung host");
}

#[tokio::test(start_paused = true)]
async fn a_member_that_lists_only_itself_has_no_quorum() {
    let pve = cluster(3);
    let inventory = start(&pve, 1).await;
    let lab = inventory.cluster("lab").unwrap();
    assert_eq!(lab.vmid_use(500).await, Fact::Live(VmidUse::Free));

    // What a host answers when its cluster filesystem has started without corosync.
    let status = r#"{"data":[{"type":"node","name":"pve1","nodeid":0,"online":1,"local":1}]}"#;
    let hosts = r#"{"data":[{"node":"pve1","status":"online"}]}"#;
    pve.inject(Fault::reply(200, "OK", status).endpoint(Endpoint::ClusterStatus));
    pve.inject(Fault::reply(200, "OK", hosts).endpoint(Endpoint::Nodes));
    assert!(matches!(lab.vmid_use(500).await, Fact::Unknown(cause) if cause.contains("no quorum")));
    sleep(REFRESH).await;
    assert!(lab.view(|view| matches!(view.health, Health::Down(_))));
}

#[tokio::test(start_paused = true)]
async fn a_vmid_that_one_read_misses_is_not_free() {
    let pve = cluster(3);
    let inventory = start(&pve, 1).await;
    pve.miss_once(100);
    let vmid_use = inventory.cluster("lab").unwrap().vmid_use(100).await;
    assert!(matches!(vmid_use, Fact::Live(VmidUse::Guest(..))), "{vmid_use:?}");
}
