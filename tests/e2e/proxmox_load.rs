//! The limits on what the product asks of Proxmox.

use std::time::{Duration, Instant};

use futures::future::join_all;
use harness::{Scenario, eventually, stays};
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::{Value, json};

use crate::common::{assert_complete, is_untouched, scenario};

/// `guests` VMs from 1000 upwards, spread over the hosts.
async fn cluster_of(guests: u32, refresh_interval: impl Into<Value>) -> Scenario {
    let config = json!({"inventory": {"refresh_interval": refresh_interval.into()}});
    let s = scenario().config(config).build().await;
    for (vmid, host) in (1000..1000 + guests).zip(s.pve().hosts().iter().cycle()) {
        s.pve().seed(Guest::vm(vmid).host(host).name(format!("vm-{vmid}")));
    }
    s
}

#[tokio::test]
async fn a_known_vm_costs_one_request_and_a_new_one_at_most_four() {
    let s = cluster_of(200, "1h").await;
    s.keep_controllers_idle().await;
    let _replica = s.start().await;

    for (vm, allowed) in [(s.pve().guest(1100).unwrap(), 1), (s.pve().create(Guest::vm(101)), 4)] {
        s.pve().reset_traffic();
        let born = s.kubelet(&format!("w{}", vm.vmid), &vm).register().await;
        assert_complete(&born, s.pve(), vm.vmid);
        assert!(s.pve().traffic().total <= allowed, "{:#?}", s.pve().requests());
    }
}

#[tokio::test]
async fn a_scan_and_a_burst_have_at_most_8_requests_in_flight_and_only_read() {
    let s = cluster_of(90, "500ms").await;
    s.pve().set_service_time(Duration::from_millis(20));
    let _replica = s.start().await;

    let new: Vec<_> = (101..116).map(|vmid| s.pve().create(Guest::vm(vmid))).collect();
    let known = (1000..1015).filter_map(|vmid| s.pve().guest(vmid));
    join_all(known.chain(new).map(async |vm| {
        let born = s.kubelet(&format!("w{}", vm.vmid), &vm).register().await;
        assert_complete(&born, s.pve(), vm.vmid);
    }))
    .await;

    let traffic = s.pve().traffic();
    assert!((2..=8).contains(&traffic.peak_in_flight), "{traffic:?}");
    assert_eq!(traffic.count(Endpoint::Unknown), 0);
    assert!(s.pve().requests().iter().all(|request| request.method == http::Method::GET));
}

#[tokio::test]
async fn a_host_that_does_not_answer_holds_two_requests_and_delays_no_other() {
    let s = cluster_of(3, "500ms").await;
    let _replica = s.start().await;

    s.pve().inject(Fault::hang().target("pve3"));
    s.pve().reset_traffic();
    for vmid in 200..230 {
        s.pve().create(Guest::vm(vmid).host("pve3"));
    }
    eventually("the product tries the host", async || s.pve().traffic().peak_for("pve3") > 0).await;

    let vm = s.pve().create(Guest::vm(300).host("pve2"));
    assert_complete(&s.kubelet("w1", &vm).register().await, s.pve(), 300);
    assert!(s.pve().traffic().peak_for("pve3") <= 2, "{:?}", s.pve().traffic());
}

#[tokio::test]
async fn a_uuid_that_is_not_on_proxmox_causes_no_scan_per_request() {
    let s = cluster_of(60, "1h").await;
    let _replica = s.start().await;
    s.pve().reset_traffic();

    let start = Instant::now();
    for _ in 0..3 {
        join_all((0..10).map(async |machine| {
            let uuid = format!("00000000-0000-0000-0000-aabbccddee{machine:02}");
            let metal = s.kubelet_with_uuid(&format!("metal{machine}"), &uuid);
            assert!(is_untouched(&metal.register_dry_run().await));
        }))
        .await;
    }
    let traffic = s.pve().traffic();
    assert!(traffic.count(Endpoint::Config) <= 2 * 60, "{traffic:?}");
    let twice_a_second = 1 + start.elapsed().as_millis() as usize / 500;
    assert!(traffic.count(Endpoint::Resources) <= twice_a_second, "{traffic:?}");
}

#[tokio::test]
async fn a_config_is_read_again_when_its_row_changes() {
    let s = cluster_of(300, "500ms").await;
    s.pve().stop(1290);
    s.pve().lock(1291, "backup");
    s.pve().publish_statistics();
    let _replica = s.start().await;
    s.pve().reset_traffic();

    s.pve().start(1290);
    s.pve().unlock(1291);
    s.pve().reboot(1292);
    s.pve().rename(1293, "renamed");
    s.pve().migrate(1294, "pve2");
    s.pve().resize(1295, 8, 16384);
    let read = || s.pve().requests().into_iter().filter(|r| r.endpoint == Endpoint::Config);
    eventually("the changed guests are read", async || {
        let unread: Vec<_> =
            (1290..=1295).filter(|&id| read().all(|r| r.vmid != Some(id))).collect();
        unread.is_empty().then_some(()).ok_or(unread)
    })
    .await;
    assert!(read().count() < 100, "{} configs were read", read().count());
}

#[tokio::test]
async fn an_idle_cluster_gets_under_one_request_a_second() {
    let s = cluster_of(300, Value::Null).await;
    let _replica = s.start().await;
    for vmid in 1000..1005 {
        s.join(&format!("w{vmid}"), &s.pve().guest(vmid).unwrap()).await.ready().await;
    }
    tokio::time::sleep(Duration::from_secs(1)).await;
    s.pve().reset_traffic();

    stays(Duration::from_secs(20), "fewer than 20 requests", async || {
        let traffic = s.pve().traffic();
        (traffic.total < 20).then_some(()).ok_or(traffic)
    })
    .await;
    assert!(s.pve().traffic().count(Endpoint::Resources) > 0, "the inventory is not refreshed");
}
