//! One installation's webhook sees the writes of another's controller.

use harness::{Port, Process, keys};
use proxmox_simulator::Guest;
use serde_json::json;

use crate::common::{scenario, until_label};

#[tokio::test]
async fn the_other_controllers_writes_pass_but_not_a_kubelets_in_its_name() {
    let s = scenario().build().await;
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101)));
    s.keep_controllers_idle().await;
    let _webhook = s.start().await;
    assert_eq!(kubelet.register().await.zone(), Some("pve1"));

    let forged = json!({"metadata": {"labels": {keys::ZONE: "forged"}}});
    let as_kubelet = s.admin().as_kubelet(kubelet.name());
    for resource in ["", "/status"] {
        let path = format!("{}{resource}?fieldManager=proxmox-node-webhook", kubelet.path());
        assert_eq!(as_kubelet.patch(&path, &forged).await.node().zone(), Some("pve1"));
    }

    let (mut run, admin) = (s.command(), Port::reserve());
    run.args(["run", "--no-webhook", "--config=config.yaml", "--lease-name=other"]);
    run.args(["--namespace", s.namespace(), &format!("--admin-listen={}", admin.address())]);
    run.arg("--kubeconfig").arg(s.api_server().kubeconfig());
    let _other = Process::spawn("other", run);
    s.pve().migrate(101, "pve2");
    until_label(&kubelet, keys::ZONE, Some("pve2")).await;
}
