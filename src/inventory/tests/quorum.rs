//! Which hosts the inventory believes, and how far.

use std::time::Duration;

use proxmox_simulator::Privilege::{self, VmAudit};
use proxmox_simulator::{Builder, Endpoint, Fault, Guest, Simulator, TOKEN_ID};
use tokio::time::{Instant, sleep};

use super::REFRESH;
use crate::domain::{Fact, Health, VmidUse};
use crate::inventory::{Inventory, Query};
use crate::proxmox::Priority;
use crate::testing::{scanned_inventory, simulated_client};

const ALL: &[Privilege] = &Privilege::ALL;

/// With the guest 100 on the first host, 101 on the second, and so on.
fn cluster(builder: Builder, rights: &[Privilege]) -> Simulator {
    let pve = builder.service_time(Duration::from_millis(10)).build();
    pve.set_rights(TOKEN_ID, rights);
    for (vmid, host) in (100..).zip(pve.hosts()) {
        pve.seed(Guest::vm(vmid).host(host));
    }
    pve
}

fn three_hosts(rights: &[Privilege]) -> Simulator {
    cluster(Simulator::builder(), rights)
}

fn two_hosts_and_a_qdevice(rights: &[Privilege]) -> Simulator {
    cluster(Simulator::builder().hosts(&["pve1", "pve2"]).qdevice(), rights)
}

async fn start(pve: &Simulator, urls: &[&str]) -> Inventory {
    let urls: Vec<_> = urls.iter().map(ToString::to_string).collect();
    scanned_inventory([("lab".into(), simulated_client(pve, &urls))], REFRESH).await
}

/// A search for a guest that does not exist, after a listing with a check of quorum.
async fn search(inventory: &Inventory) -> Fact<()> {
    let relist_after = Some(inventory.next_sequence());
    let query = Query { uuid: None, name: "none", relist_after, priority: Priority::Control };
    inventory.search(&query).await.clusters["lab"].clone()
}

async fn vmid_use(inventory: &Inventory, vmid: u32) -> Fact<VmidUse> {
    inventory.cluster("lab").unwrap().vmid_use(vmid).await
}

fn health(inventory: &Inventory) -> Health {
    inventory.snapshot().clusters["lab"].health.clone()
}

fn is_read(inventory: &Inventory, vmid: u32) -> bool {
    inventory.snapshot().clusters["lab"].guests().get(&vmid).is_some_and(|it| it.config.is_some())
}

async fn assert_proves_absence(inventory: &Inventory) {
    assert_eq!(search(inventory).await, Fact::Live(()));
    assert_eq!(vmid_use(inventory, 900).await, Fact::Live(VmidUse::Free));
}

async fn assert_lists_but_proves_nothing(inventory: &Inventory, why: &str) {
    assert!(matches!(search(inventory).await, Fact::Unknown(cause) if cause.contains(why)));
    assert!(matches!(vmid_use(inventory, 900).await, Fact::Unknown(cause) if cause.contains(why)));
    assert_eq!(health(inventory), Health::Up);
    assert!(is_read(inventory, 100));
}

/// How many of 30 listings, a refresh apart, take a second or more of the virtual clock.
async fn slow_listings(inventory: &Inventory) -> usize {
    let mut slow = 0;
    for _ in 0..30 {
        let (began, lab) = (Instant::now(), inventory.cluster("lab").unwrap());
        lab.relist(inventory.next_sequence(), Priority::Control).await.unwrap();
        slow += usize::from(began.elapsed() >= Duration::from_secs(1));
        sleep(REFRESH).await;
    }
    slow
}

#[tokio::test(start_paused = true)]
async fn a_hung_pvedaemon_stops_neither_listings_nor_proofs() {
    for rights in [ALL, &[VmAudit]] {
        let pve = three_hosts(rights);
        pve.hang_pvedaemon("pve1");
        pve.inject(Fault::hang().endpoint(Endpoint::ClusterStatus));
        let inventory = start(&pve, &["pve1"]).await;
        assert_proves_absence(&inventory).await;
        assert!(slow_listings(&inventory).await <= 2);

        pve.reset_traffic();
        sleep(Duration::from_secs(600)).await;
        assert!(pve.requests().len() < 600, "{}", pve.requests().len());

        pve.lose_quorum("pve1");
        assert!(matches!(vmid_use(&inventory, 900).await, Fact::Unknown(_)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dead_pvedaemon_is_no_outage() {
    let pve = three_hosts(ALL);
    pve.inject(Fault::status(595).endpoint(Endpoint::ClusterStatus));
    assert_proves_absence(&start(&pve, &["pve1"]).await).await;
}

#[tokio::test(start_paused = true)]
async fn with_sys_audit_a_count_of_hosts_does_not_replace_the_clusters_word() {
    let pve = three_hosts(ALL);
    pve.hang_pvedaemon("pve1");
    pve.inject(Fault::status(501).endpoint(Endpoint::HaStatus));
    let inventory = start(&pve, &["pve1"]).await;
    assert_lists_but_proves_nothing(&inventory, "pvedaemon").await;
    assert!(slow_listings(&inventory).await <= 2);

    pve.heal();
    assert_proves_absence(&inventory).await;
}

#[tokio::test(start_paused = true)]
async fn a_slow_host_keeps_its_word_on_quorum() {
    let pve = three_hosts(ALL);
    pve.set_service_time(Duration::from_secs(2));
    pve.inject(Fault::status(501).endpoint(Endpoint::HaStatus));
    assert_proves_absence(&start(&pve, &["pve1"]).await).await;
}

#[tokio::test(start_paused = true)]
async fn hosts_without_statistics_leave_quorum_in_doubt() {
    let pve = three_hosts(&[VmAudit]);
    ["pve2", "pve3"].iter().for_each(|host| pve.set_statistics_stuck(host, true));
    let inventory = start(&pve, &["pve1", "pve2"]).await;
    assert_lists_but_proves_nothing(&inventory, "Sys.Audit").await;
    assert!(is_read(&inventory, 102));

    // Admission's listing checks no quorum, and so cannot end the doubt.
    let lab = inventory.cluster("lab").unwrap();
    lab.relist(inventory.next_sequence(), Priority::Admission).await.unwrap();
    assert!(lab.view(|view| view.may_hide_a_guest()));

    pve.heal();
    assert_proves_absence(&inventory).await;
}

#[tokio::test(start_paused = true)]
async fn half_of_the_hosts_prove_quorum_only_with_sys_audit() {
    let pve = two_hosts_and_a_qdevice(&[VmAudit]);
    pve.host_offline("pve2");
    pve.inject(Fault::hang().via("pve2"));
    let inventory = start(&pve, &["pve2", "pve1"]).await;
    assert_lists_but_proves_nothing(&inventory, "Sys.Audit").await;

    pve.set_rights(TOKEN_ID, ALL);
    assert_proves_absence(&inventory).await;
}

#[tokio::test(start_paused = true)]
async fn a_url_in_doubt_does_not_wait_out_a_silent_one() {
    let pve = two_hosts_and_a_qdevice(&[VmAudit]);
    pve.lose_quorum("pve2");
    pve.inject(Fault::hang().via("pve2"));
    let began = Instant::now();
    assert!(is_read(&start(&pve, &["pve1", "pve2"]).await, 100));
    assert!(began.elapsed() < Duration::from_secs(8), "it waited for the timeout");
}

#[tokio::test(start_paused = true)]
async fn a_url_with_quorum_is_preferred_to_one_in_doubt() {
    let pve = three_hosts(&[VmAudit]);
    pve.lose_quorum("pve1");
    pve.create(Guest::vm(500).host("pve2"));
    // What a host says five minutes after its corosync has died.
    let hosts = r#"{"data":[{"node":"pve1","status":"online"},{"node":"pve2","status":"unknown"},
        {"node":"pve3","status":"unknown"}]}"#;
    pve.inject(Fault::reply(200, "OK", hosts).via("pve1").endpoint(Endpoint::Nodes));
    let inventory = start(&pve, &["pve1", "pve2"]).await;
    assert!(is_read(&inventory, 500));
    assert_proves_absence(&inventory).await;
}

#[tokio::test(start_paused = true)]
async fn a_member_without_corosync_is_passed_over_by_old_and_new_replicas_alike() {
    for (rights, sees_other_hosts_guests) in
        [(ALL, true), (&[VmAudit][..], true), (&[VmAudit][..], false)]
    {
        let pve = three_hosts(rights);
        if !sees_other_hosts_guests {
            [101, 102].into_iter().for_each(|vmid| _ = pve.destroy(vmid));
        }
        let old = start(&pve, &["pve1", "pve2"]).await;
        pve.lose_corosync("pve1");
        pve.create(Guest::vm(500).host("pve3"));
        let new = start(&pve, &["pve1", "pve2"]).await;
        for inventory in [&old, &new] {
            assert_proves_absence(inventory).await;
            assert!(is_read(inventory, 500), "{rights:?}");
        }

        // With the fallback gone, only the member is left to ask.
        pve.host_offline("pve2");
        for inventory in [&old, &start(&pve, &["pve1", "pve2"]).await] {
            assert!(matches!(vmid_use(inventory, 500).await, Fact::Unknown(_)), "{rights:?}");
            assert!(matches!(search(inventory).await, Fact::Unknown(_)), "{rights:?}");
            assert_eq!(health(inventory) == Health::Up, !sees_other_hosts_guests);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_without_corosync_is_found_out_by_a_url_that_has_no_quorum_either() {
    let pve = three_hosts(&[VmAudit]);
    [101, 102].into_iter().for_each(|vmid| _ = pve.destroy(vmid));
    pve.lose_corosync("pve1");
    pve.host_offline("pve3");
    let health = health(&start(&pve, &["pve1", "pve2"]).await);
    assert!(matches!(&health, Health::Down(cause) if cause.contains("corosync")), "{health:?}");
}

#[tokio::test(start_paused = true)]
async fn a_member_without_corosync_that_is_the_only_url() {
    let pve = three_hosts(ALL);
    pve.lose_corosync("pve1");
    let health = health(&start(&pve, &["pve1"]).await);
    assert!(matches!(&health, Health::Down(cause) if cause.contains("corosync")), "{health:?}");

    // It cannot be told from a standalone host that keeps the files of former members.
    let pve = three_hosts(&[VmAudit]);
    pve.lose_corosync("pve1");
    let inventory = start(&pve, &["pve1"]).await;
    assert_lists_but_proves_nothing(&inventory, "corosync").await;
    assert!(inventory.snapshot().clusters["lab"].is_offline("pve2"));
}

#[tokio::test(start_paused = true)]
async fn a_standalone_host_has_quorum_under_one_url_or_two() {
    for rights in [ALL, &[VmAudit]] {
        let pve = cluster(Simulator::builder().standalone("pve1"), rights);
        assert_proves_absence(&start(&pve, &["pve1"]).await).await;
        assert_proves_absence(&start(&pve, &["pve1", "pve1"]).await).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_standalone_host_is_not_passed_over_for_another_cluster() {
    let pve = three_hosts(&[VmAudit]);
    let hosts = r#"{"data":[{"node":"solo","status":"online"}]}"#;
    let guests = r#"{"data":[{"type":"qemu","vmid":700,"node":"solo"}]}"#;
    pve.inject(Fault::reply(200, "OK", hosts).via("pve1").endpoint(Endpoint::Nodes));
    pve.inject(Fault::reply(200, "OK", guests).via("pve1").endpoint(Endpoint::Resources));
    let inventory = start(&pve, &["pve1", "pve2"]).await;
    assert!(inventory.snapshot().clusters["lab"].guests().keys().eq(&[700]));
}
