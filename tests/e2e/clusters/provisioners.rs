//! Talos, Cluster API and Karpenter, and the providerID that each one needs.

use harness::keys;
use proxmox_simulator::Guest;
use serde_json::json;

use super::neighbour::Instance;
use super::{A_WHILE, initialize, until_at_rest};
use crate::common::{assert_labelled, scenario};

const CLUSTER_API: &str = "node.cluster.x-k8s.io/uninitialized";
const KARPENTER: &str = "karpenter.sh/unregistered";
const UUID: &str = "3F0C9A52-7B1E-4C55-9D20-6A8E41B7C903";

#[tokio::test]
async fn beside_the_talos_controller_only_annotations_are_written_and_the_node_is_deleted() {
    let s = scenario().build().await;
    let vms = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let [earlier, later] = [0, 1].map(|index| {
        s.kubelet(&format!("talos-{index}"), &vms[index]).external().node_ip("192.0.2.21")
    });
    let bare = earlier.register().await;
    let replica = s.replica().args(["--controllers=cloud-node-lifecycle"]).start().await;
    s.route_webhook(replica.webhook_address()).await;
    assert!(later.register().await.is_bound());
    earlier.until("the Node is bound", |node| node.is_bound()).await;
    until_at_rest(&s, &replica).await;

    for (kubelet, vmid) in [(&earlier, 101), (&later, 102)] {
        let node = kubelet.node().await;
        let mut added = node.annotations();
        added.retain(|key, _| bare.annotation(key).is_none());
        assert_eq!(
            Vec::from_iter(added.into_keys()),
            [keys::BINDING, keys::LAST_SEEN, keys::INSTANCE_ID]
        );
        assert_eq!(node.vmid(), Some(vmid));
        assert!(node.labels().keys().eq(bare.labels().keys()), "{node:?}");
        assert_eq!(node.0["spec"], bare.0["spec"]);
    }
    let talos = Instance {
        provider_id: "talos://nocloud/192.0.2.21",
        labels: &[(keys::ZONE, "rack-1")],
        addresses: &[("InternalIP", "192.0.2.21")],
    };
    assert_eq!(talos.initialize(&later).await.zone(), Some("rack-1"));

    s.pve().destroy(102);
    later.until_deleted().await;
    assert!(earlier.find().await.is_some());
}

#[tokio::test]
async fn cluster_api_gets_the_uuid_in_lower_case_and_keeps_its_taint() {
    let s = scenario().config(json!({"features": {"provider": "capmox"}})).build().await;
    let vm = s.pve().seed(Guest::vm(101).uuid(UUID));
    let missed = s.pve().seed(Guest::vm(102).uuid(UUID.replace("3F0C", "4E1D")));
    let early = s.kubelet("w2", &missed).external().node_ip("192.0.2.22");
    early.register().await;
    let _replica = s.start().await;

    let kubelet = s.kubelet_with_uuid("w1", UUID).external().taint(CLUSTER_API, "", "NoSchedule");
    let first = kubelet.register().await;
    assert_labelled(&first, s.pve(), vm.vmid);
    assert_eq!(first.provider_id(), Some("proxmox://3f0c9a52-7b1e-4c55-9d20-6a8e41b7c903"));
    assert!(kubelet.until_initialized().await.has_taint(CLUSTER_API));

    let late = early.until_initialized().await;
    assert_labelled(&late, s.pve(), 102);
    assert_eq!(late.provider_id(), Some("proxmox://4e1d9a52-7b1e-4c55-9d20-6a8e41b7c903"));
}

#[tokio::test]
async fn karpenter_keeps_its_instance_type_and_taint() {
    let s = scenario().build().await;
    let vms = [101, 102].map(|vmid| s.pve().seed(Guest::vm(vmid)));
    let _replica = s.start().await;
    let launched = |name, vm| {
        s.kubelet(name, vm).external().node_ip("192.0.2.21").taint(KARPENTER, "", "NoExecute")
    };

    // The type comes as a kubelet flag, or with the update by which Karpenter registers the Node.
    let by_flag = launched("w1", &vms[0]).label(keys::INSTANCE_TYPE, "c1.4VCPU-8GB");
    let by_update = launched("w2", &vms[1]);
    for (kubelet, vmid) in [(&by_flag, 101), (&by_update, 102)] {
        let node = initialize(kubelet).await;
        assert!(node.has_taint(KARPENTER));
        assert_eq!(node.provider_id(), Some(s.pve().provider_id(vmid).as_str()));
    }
    let labels = json!({keys::INSTANCE_TYPE: "c1.4VCPU-8GB"});
    by_update
        .patch(json!({"metadata": {"labels": labels}, "spec": {"taints": []}}))
        .await
        .success();

    for kubelet in [by_flag, by_update] {
        kubelet
            .stays(A_WHILE, "the type is Karpenter's", |node| {
                node.label(keys::INSTANCE_TYPE) == Some("c1.4VCPU-8GB")
            })
            .await;
    }
}
