//! Connections that die silently, an etcd that is restored, and Nodes that cannot be read.

use std::fs;
use std::path::Path;
use std::time::Instant;

use futures::future::join_all;
use harness::{Link, eventually, keys};
use proxmox_simulator::Guest;

use super::until_not_ready;
use crate::common::{assert_complete, scenario, until_label};

#[tokio::test]
async fn every_open_connection_goes_silent() {
    let s = scenario().build().await;
    let vms: Vec<_> = (100..140).map(|vmid| s.pve().seed(Guest::vm(vmid))).collect();
    let kubelets: Vec<_> = vms.iter().map(|vm| s.kubelet(&format!("w{}", vm.vmid), vm)).collect();
    join_all(kubelets.iter().map(|it| it.register())).await;
    // The burst of writes fills its pool with connections.
    let replica = s.replica().behind_proxy().start().await;
    join_all(kubelets.iter().map(|it| until_label(it, keys::ZONE, Some("pve1")))).await;

    replica.set_link(Link::Rerouted);
    let struck = Instant::now();
    let node = s.join("late", &s.pve().create(Guest::vm(200))).await.node().await;
    println!("working again after {:?}", struck.elapsed());
    assert_complete(&node, s.pve(), 200);
    replica.until_ready().await;
}

#[tokio::test]
async fn a_replica_that_cannot_read_the_nodes_is_not_ready_and_gives_up_the_lease() {
    let s = scenario().build().await;
    let replica = s.replica().start().await;
    s.until_leading(&replica).await;
    let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
    let path = format!("{bindings}/harness-0-{}", s.namespace());
    let mut binding = s.admin().get(&path).await.success();
    s.admin().delete(&path).await.success();

    until_not_ready(&replica, "compare our RBAC").await;
    eventually("the Lease is released", async || s.leader().await.is_none()).await;
    let period = std::time::Duration::from_secs(3);
    harness::stays(period, "it is not taken again", async || s.leader().await.is_none()).await;

    binding["metadata"]["resourceVersion"].take();
    s.admin().post(bindings, &binding).await.success();
    replica.until_ready().await;
    s.until_leading(&replica).await;
}

#[tokio::test]
async fn etcd_is_restored_and_its_revision_overtakes_ours() {
    let s = scenario().private().build().await;
    let (api, snapshot) = (s.api_server(), s.folder().join("snapshot"));
    let kubelet = s.kubelet("w1", &s.pve().seed(Guest::vm(101))).external().node_ip("192.0.2.10");
    kubelet.register().await;
    api.restart_with_data(|data| copy(data, &snapshot)).await;
    let replica = s.replica().behind_proxy().start().await;
    let revision = |node: harness::Node| node.resource_version().parse::<u64>().unwrap();
    kubelet.until_initialized().await;
    // A restart writes too, and must not take the revision past ours by itself.
    for count in 0..50 {
        kubelet
            .patch(serde_json::json!({"metadata": {"labels": {"n": count.to_string()}}}))
            .await
            .success();
    }
    let ours = revision(kubelet.node().await);

    replica.set_link(Link::Closed);
    api.restart_with_data(|data| {
        fs::remove_dir_all(data).unwrap();
        copy(&snapshot, data);
    })
    .await;
    assert!(!kubelet.node().await.is_initialized());
    // The API server's own cache starts before our revision, so it sees no reason to refuse it.
    for count in 0.. {
        if revision(s.kubelet_with_uuid(&format!("other-{count}"), "").register().await) > ours {
            break;
        }
    }
    replica.set_link(Link::Up);
    let back = Instant::now();
    assert_complete(&kubelet.until_initialized().await, s.pve(), 101);
    println!("initialized again after {:?}", back.elapsed());
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        fs::copy(from, to).unwrap();
        return;
    }
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}
