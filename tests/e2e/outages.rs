//! No fault of Proxmox or of the webhook stops a Node from registering.

use std::time::{Duration, Instant};

use harness::{Kubelet, Node, keys, until_in_time};
use proxmox_simulator::{Fault, Guest};
use serde_json::json;

use crate::common::{PAST_GRACE, assert_complete, is_untouched, scenario};

/// Half of the API server's timeout: an answer within it came from the product.
const ANSWERED: Duration = Duration::from_secs(15);

async fn register_promptly(kubelet: &Kubelet) -> Node {
    let start = Instant::now();
    let born = kubelet.register().await;
    assert!(start.elapsed() < ANSWERED, "registering took {:?}", start.elapsed());
    born
}

/// A guest that the product has seen gets its labels, and a new one nothing. What cannot be undone
/// waits for Proxmox.
async fn nodes_register_during(fault: Fault) {
    let s = scenario().config(json!({"admission": {"deadline": "1s"}})).build().await;
    let known = s.kubelet("known", &s.pve().seed(Guest::vm(101).host("pve2"))).external();
    let replica = s.replica().start().await;
    // Failing closed shows that the product itself lets the Node in.
    s.route_webhook_with(replica.webhook_address(), json!({"failurePolicy": "Fail"})).await;

    s.pve().inject(fault);
    let new = s.kubelet("new", &s.pve().create(Guest::vm(102))).external();
    let (from_snapshot, unlabelled) =
        tokio::join!(register_promptly(&known), register_promptly(&new));
    assert_eq!(from_snapshot.zone(), Some("pve2"), "{from_snapshot:?}");
    assert!(is_untouched(&unlabelled), "{unlabelled:?}");

    let waits = |node: &Node| {
        node.has_taint(keys::UNINITIALIZED) && node.provider_id().is_none() && node.vmid().is_none()
    };
    tokio::join!(
        known.stays(PAST_GRACE, "the known guest's Node waits for proof", waits),
        new.stays(PAST_GRACE, "the new guest's Node waits for proof", waits),
    );

    s.pve().clear_faults();
    assert_complete(&known.until_initialized().await, s.pve(), 101);
    assert_complete(&new.until_initialized().await, s.pve(), 102);
}

#[tokio::test]
async fn proxmox_refuses_connections() {
    nodes_register_during(Fault::refuse()).await;
}

#[tokio::test]
async fn proxmox_closes_connections() {
    nodes_register_during(Fault::close()).await;
}

#[tokio::test]
async fn proxmox_hangs() {
    nodes_register_during(Fault::hang()).await;
}

#[tokio::test]
async fn proxmox_answers_401() {
    nodes_register_during(Fault::status(401)).await;
}

#[tokio::test]
async fn proxmox_answers_junk() {
    nodes_register_during(Fault::junk()).await;
}

#[tokio::test]
async fn a_cluster_known_to_be_down_is_not_waited_for() {
    let s = scenario().config(json!({"admission": {"deadline": "25s"}})).build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101))).external();
    s.pve().inject(Fault::refuse());
    let _replica = s.start().await;

    assert!(is_untouched(&register_promptly(&kubelet).await));
    s.pve().clear_faults();
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
}

#[tokio::test]
async fn the_api_servers_timeout_cuts_a_longer_deadline_short() {
    // The product leaves one second to spare, which a busy machine can use up.
    until_in_time(Duration::from_secs(4), "the answer beats the timeout", async |_| {
        let s = scenario().config(json!({"admission": {"deadline": "25s"}})).build().await;
        let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101)));
        let replica = s.replica().start().await;
        let impatient = json!({"timeoutSeconds": 4, "failurePolicy": "Fail"});
        s.route_webhook_with(replica.webhook_address(), impatient).await;

        s.pve().inject(Fault::hang());
        let reply = kubelet.try_register().await;
        let is_in_time = reply.is_success();
        if is_in_time {
            assert_eq!(reply.node().zone(), Some("pve1"));
        }
        is_in_time
    })
    .await;
}

#[tokio::test]
async fn the_webhook_is_down() {
    let s = scenario().build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101))).external();
    let replica = s.start().await;

    assert!(replica.terminate().await.success());
    assert!(is_untouched(&register_promptly(&kubelet).await));
    replica.restart().await;
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
}

#[tokio::test]
async fn the_webhook_is_frozen() {
    let s = scenario().build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101))).external();
    let replica = s.replica().start().await;
    s.route_webhook_with(replica.webhook_address(), json!({"timeoutSeconds": 2})).await;

    replica.signal("STOP");
    assert!(is_untouched(&register_promptly(&kubelet).await));
    replica.signal("CONT");
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
}
