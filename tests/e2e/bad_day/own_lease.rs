//! Our own Lease is no other controller's, whatever it is called.

use harness::{Port, Process, eventually};
use proxmox_simulator::Guest;
use serde_json::json;

use crate::operator::support::{Diagnosis, install, installed, scenario};

const FLAGS: [&str; 2] = ["--namespace=kube-system", "--lease-name=pve-cloud-controller-manager"];

#[tokio::test]
async fn nobody_waits_for_a_lease_of_ours_that_is_named_like_a_cloud_controller() {
    let s =
        scenario().exclusive().config(json!({"taints": {"handover_grace": "1h"}})).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let kubelet = s.kubelet("w1", &vm).external().node_ip("192.0.2.10");
    let lease = harness::lease("pve-cloud-controller-manager", "", jiff::Timestamp::now());
    s.admin().upsert("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases", &lease).await;
    install(&s, json!({"extraArgs": FLAGS})).await;
    // `doctor` takes the first of a repeated flag.
    let workload =
        format!("/apis/apps/v1/namespaces/{}/deployments/test-proxmox-node-webhook", s.namespace());
    let path = "/spec/template/spec/containers/0/args/2";
    let is_namespace =
        json!({"op": "test", "path": path, "value": format!("--namespace={}", s.namespace())});
    s.admin()
        .patch(&workload, &json!([is_namespace, {"op": "remove", "path": path}]))
        .await
        .success();
    kubelet.register().await;

    let diagnosis = Diagnosis::of_release(&s).await;
    assert!(diagnosis.with("ok").contains(&"controllers"), "{diagnosis:?}");
    for output in [installed(&s, &["plan"]).await, s.cli(&["explain", "w1"]).await] {
        let text = output.success();
        assert!(text.contains("w1") && !text.contains("cloud-controller-manager"), "{text}");
    }

    let (mut run, admin) = (s.command(), Port::reserve());
    run.args(["run", "--no-webhook", "--config=config.yaml"]).args(FLAGS);
    run.arg(format!("--admin-listen={}", admin.address()));
    run.arg("--kubeconfig").arg(s.api_server().kubeconfig());
    let _replica = Process::spawn("replica", run);
    eventually("the taint is removed", async || kubelet.node().await.is_initialized()).await;
}
