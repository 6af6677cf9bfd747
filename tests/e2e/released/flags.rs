//! The flags of `run` are still acted on. Those for TLS are in `tls_secret`, and the harness cannot
//! start a replica without those for files and addresses.

use harness::{eventually, keys};
use proxmox_simulator::Guest;

use crate::common::scenario;

#[tokio::test]
async fn the_flags_of_the_controller_have_their_effect() {
    let scenario = scenario().build().await;
    let kubelet = scenario.kubelet("worker", &scenario.pve().seed(Guest::vm(101)));
    kubelet.register().await;

    let watching = scenario.replica().args(["--no-webhook", "--dry-run"]).start().await;
    watching.until_logged(kubelet.name()).await;
    assert!(!watching.log().contains("TRACE"));
    assert_eq!(watching.terminate().await.code(), Some(0));
    assert!(!kubelet.node().await.is_bound(), "--dry-run");

    let flags =
        "--no-webhook --controllers=cloud-node-lifecycle --lease-name=own --shutdown-delay=1h -v5";
    let replica = scenario.replica().args(flags.split(' ')).start().await;
    let bound = kubelet.until("the Node is bound", |node| node.is_bound()).await;
    assert_eq!(bound.label(keys::HOST), None, "--controllers");
    assert!(replica.log().contains("TRACE"), "-v");
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", scenario.namespace());
    let lease = scenario.admin().get(&format!("{leases}/own")).await.success();
    assert!(lease["spec"]["holderIdentity"].as_str().unwrap().starts_with(replica.name()));

    replica.signal("TERM");
    eventually("the Lease is given up", async || {
        let lease = scenario.admin().get(&format!("{leases}/own")).await.success();
        lease["spec"]["holderIdentity"].as_str().is_none_or(str::is_empty)
    })
    .await;
    assert_eq!(replica.probe("/readyz").await.map(|it| it.0), Some(503), "--shutdown-delay");
}
