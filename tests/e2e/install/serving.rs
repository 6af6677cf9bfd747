//! The HTTPS server's certificate files and its shutdown.

use std::time::Duration;

use harness::{Leaf, eventually, stays};
use proxmox_simulator::{Endpoint, Fault, Guest};
use serde_json::json;

use super::support::{der, served_certificate};
use crate::common::{assert_complete, scenario};

#[tokio::test]
async fn changed_files_are_served_and_the_last_good_pair_stays() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let replica = s.start().await;
    let ca = s.authority().pem();
    let serves = async |leaf: &Leaf| {
        let served = served_certificate(replica.webhook_address(), "localhost", &ca).await;
        served == Some(der(&leaf.certificate))
    };
    let write = |name, content: &str| std::fs::write(s.folder().join(name), content).unwrap();
    let [good, next] = [(); 2].map(|()| s.authority().issue_for_loopback());

    write("tls.crt", &good.certificate);
    write("tls.key", &good.key);
    eventually("the new pair is served", async || serves(&good).await).await;

    write("tls.key", "junk");
    replica.until_logged("there is no unencrypted PEM private key").await;
    assert!(serves(&good).await);
    write("tls.key", &next.key);
    stays(Duration::from_secs(2), "half a pair is not served", async || serves(&good).await).await;
    std::fs::remove_file(s.folder().join("tls.crt")).unwrap();
    replica.until_logged("cannot read").await;
    assert!(serves(&good).await);
    assert_eq!(replica.probe("/readyz").await.unwrap().0, 200);
    assert_complete(&s.kubelet("w1", &vm).register().await, s.pve(), 101);

    write("tls.crt", &next.certificate);
    eventually("the repaired pair is served", async || serves(&next).await).await;
}

#[tokio::test]
async fn sigterm_drains_a_review_in_flight() {
    // No background read may pass for the review's.
    let s = scenario().config(json!({"inventory": {"refresh_interval": "1h"}})).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let replica = s.start().await;
    s.pve().reset_traffic();
    s.pve().inject(Fault::delay(Duration::from_secs(2)).endpoint(Endpoint::Config));

    let kubelet = s.kubelet("w1", &vm);
    let terminate = async {
        let is_asking = async || s.pve().traffic().count(Endpoint::Config) > 0;
        eventually("the review waits for Proxmox", is_asking).await;
        replica.terminate().await
    };
    let (node, exit) = tokio::join!(kubelet.register(), terminate);
    assert_complete(&node, s.pve(), 101);
    assert!(exit.success(), "{exit}");
}

#[tokio::test]
async fn the_shutdown_delay_keeps_the_webhook_answering() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let replica = s.replica().args(["--shutdown-delay=1m"]).start().await;
    s.route_webhook(replica.webhook_address()).await;

    replica.signal("TERM");
    let is_unready = async || replica.probe("/readyz").await.is_some_and(|(code, _)| code == 503);
    eventually("it asks the Service to stop sending", is_unready).await;
    assert_complete(&s.kubelet("w1", &vm).register().await, s.pve(), 101);
}
