//! The Lease goes to a replica that can do the work, and stays where it is if none can.

use std::time::{Duration, Instant};

use harness::{Replica, Scenario, eventually, stays};
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;

use super::until_not_ready;
use crate::common::scenario;

/// A replica whose only URL is that of `host`. It has read its configuration on return.
async fn via(s: &Scenario, host: &str) -> Replica {
    s.configure_cluster(0, json!({"url": s.pve().server.url(host)}));
    let replica = s.replica().spawn().await;
    replica.until_logged("starting").await;
    replica
}

#[tokio::test]
async fn a_replica_that_still_scans_leads_alone_but_leaves_all_to_one_that_has_scanned() {
    let s = scenario().build().await;
    for vmid in 100..400 {
        s.pve().seed(Guest::vm(vmid));
    }
    s.pve().inject(Fault::delay(Duration::from_secs(5)).via("pve2").endpoint(Endpoint::Config));
    let cold = via(&s, "pve2").await;
    s.until_leading(&cold).await;

    let warm = via(&s, "pve1").await;
    s.until_leading(&warm).await;
    until_not_ready(&cold, "another replica serves").await;

    let next = via(&s, "pve1").await;
    next.until_ready().await;
    warm.terminate().await;
    s.until_leading(&next).await;
    until_not_ready(&cold, "another replica serves").await;
}

#[tokio::test]
async fn a_leader_without_proxmox_makes_way_only_for_a_replica_that_has_it() {
    let s = scenario().build().await;
    s.pve().seed(Guest::vm(101));
    let first = via(&s, "pve1").await;
    first.until_ready().await;
    s.until_leading(&first).await;
    let second = via(&s, "pve2").await;
    second.until_ready().await;

    s.pve().inject(Fault::refuse().via("pve1"));
    let struck = Instant::now();
    s.until_leading(&second).await;
    println!("handed over after {:?}", struck.elapsed());

    s.pve().inject(Fault::refuse().via("pve2"));
    let lease = async || s.admin().get(&s.lease_path()).await.success();
    eventually("the leader says that it is unfit", async || {
        lease().await["metadata"]["annotations"]["proxmox-node-webhook/leader-unfit"] == "NoProxmox"
    })
    .await;
    stays(Duration::from_secs(15), "the Lease has moved only once", async || {
        lease().await["spec"]["leaseTransitions"] == 1
    })
    .await;
}
