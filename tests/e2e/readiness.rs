//! `/readyz` waits for the Nodes, the certificate and the first scan; `/healthz` for nothing.

use std::time::Duration;

use harness::{Link, Replica, eventually, stays};
use proxmox_simulator::{Endpoint, Fault, Guest, Logged};

use crate::common::scenario;

async fn assert_alive_but_not_ready(replica: &Replica) {
    let status = async |path| replica.probe(path).await.map(|(status, _)| status);
    eventually("/healthz answers 200", async || status("/healthz").await == Some(200)).await;
    stays(Duration::from_secs(2), "/readyz answers 503", async || {
        status("/readyz").await == Some(503)
    })
    .await;
}

#[tokio::test]
async fn it_waits_for_the_first_scan() {
    let s = scenario().proxmox(|pve| pve.service_time(Duration::from_millis(100))).build().await;
    for vmid in 100..130 {
        s.pve().seed(Guest::vm(vmid));
    }
    let _replica = s.replica().start().await;
    let is_read =
        |request: &Logged| request.endpoint == Endpoint::Config && request.status.is_some();
    assert!(s.pve().requests().into_iter().filter(is_read).count() >= 30);
}

#[tokio::test]
async fn it_does_not_wait_for_ever_on_a_cluster_that_hangs() {
    let s = scenario().build().await;
    s.pve().inject(Fault::hang());
    let replica = s.replica().spawn().await;
    assert_alive_but_not_ready(&replica).await;
    replica.until_ready().await;
}

#[tokio::test]
async fn it_stays_ready_when_a_failed_first_scan_resumes() {
    let s = scenario().build().await;
    s.pve().seed(Guest::vm(100));
    let outage = s.pve().inject(Fault::status(500));
    let replica = s.replica().start().await;
    s.pve().inject(Fault::hang().endpoint(Endpoint::Config));
    s.pve().remove_fault(outage);
    let is_read = |request: &Logged| request.endpoint == Endpoint::Config;
    eventually("the scan resumes", async || s.pve().requests().iter().any(is_read)).await;
    assert_eq!(replica.probe("/readyz").await.map(|(status, _)| status), Some(200));
}

#[tokio::test]
async fn it_waits_for_the_nodes() {
    let s = scenario().build().await;
    let replica = s.replica().behind_proxy().spawn().await;
    replica.set_link(Link::Closed);
    assert_alive_but_not_ready(&replica).await;
    replica.set_link(Link::Up);
    replica.until_ready().await;
}

#[tokio::test]
async fn it_waits_for_the_certificate() {
    let s = scenario().build().await;
    let flags = ["--tls-cert-file=late.crt", "--tls-private-key-file=late.key"];
    let replica = s.replica().args(flags).spawn().await;
    assert_alive_but_not_ready(&replica).await;

    let leaf = s.authority().issue_for_loopback();
    s.write_file("late.crt", leaf.certificate);
    s.write_file("late.key", leaf.key);
    replica.until_ready().await;
}
