//! The values of the labels, and who owns them.

use harness::keys;
use proxmox_simulator::Guest;
use serde_json::{Value, json};

use super::{labels_under, relabel, until_label};
use crate::common::{assert_complete, scenario};

const TAG: &str = "tag.proxmox-node-webhook/";

#[tokio::test]
async fn the_instance_type_is_the_sku_or_else_the_size() {
    let s = scenario().build().await;
    let sized = |vmid| Guest::vm(vmid).sockets(2).cores(3).memory_mib(6000);
    let vms = [sized(101), sized(102).sku("c1.large"), sized(103).sku("To be filled")];
    let vms = vms.map(|vm| s.pve().seed(vm));
    let _replica = s.start().await;

    let kubelets = vms.each_ref().map(|vm| s.kubelet(&format!("w{}", vm.vmid), vm));
    for (kubelet, expected) in kubelets.iter().zip(["6VCPU-5GB", "c1.large", "6VCPU-5GB"]) {
        assert_eq!(kubelet.register().await.label(keys::INSTANCE_TYPE), Some(expected));
    }
    assert!(kubelets[2].until_event("LabelInvalid").await.note.contains("To be filled"));
    s.pve().resize(101, 4, 16384);
    until_label(&kubelets[0], keys::INSTANCE_TYPE, Some("8VCPU-16GB")).await;
}

#[tokio::test]
async fn somebody_elses_values_are_kept_until_they_are_removed() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    let _replica = s.start().await;

    let kubelet = s.kubelet("w1", &vm).label(keys::ZONE, "rack-1").label(keys::REGION, "eu");
    kubelet.register().await;
    assert!(kubelet.until_event("LabelKept").await.warning);
    s.pve().migrate(101, "pve2");
    let node = until_label(&kubelet, keys::HOST, Some("pve2")).await;
    assert_eq!((node.zone(), node.label(keys::REGION)), (Some("rack-1"), Some("eu")));
    assert_eq!(node.label(keys::PROXMOX_ZONE), Some("pve2"));
    assert_eq!(node.label(keys::PROXMOX_REGION), None, "CSI could not register");
    let owned: Value = serde_json::from_str(node.annotation(keys::OWNED).unwrap()).unwrap();
    let ours = [keys::INSTANCE_TYPE, keys::HOST, keys::PROXMOX_ZONE];
    assert_eq!(owned, json!({"version": 1, "labels": ours}));

    assert_eq!(relabel(&kubelet, keys::ZONE, Some("rack-2")).await.zone(), Some("rack-2"));
    relabel(&kubelet, keys::ZONE, None).await;
    relabel(&kubelet, keys::REGION, None).await;
    let node = until_label(&kubelet, keys::PROXMOX_REGION, Some(&s.pve().region)).await;
    assert_complete(&node, s.pve(), 101);
}

#[tokio::test]
async fn chosen_tags_and_the_pool_come_and_go_with_their_source() {
    let config = json!({"labels": {"tags": ["k8s-*", "gpu", "c*"], "pool": true}});
    let s = scenario().config(config).build().await;
    let vm = s.pve().seed(Guest::vm(101).tags(&["backup", "c++", "gpu", "k8s-db"]).pool("prod"));
    let replica = s.start().await;

    let kubelet = s.kubelet("w1", &vm);
    let node = kubelet.register().await;
    assert_complete(&node, s.pve(), 101);
    assert_eq!(labels_under(&node, TAG), ["gpu", "k8s-db"]);
    assert_eq!(node.label(&format!("{TAG}gpu")), Some("true"));
    assert_eq!(node.label(keys::POOL), Some("prod"));
    assert!(kubelet.until_event("LabelInvalid").await.note.contains("c++"));

    s.pve().retag(101, &["gpu", "k8s-web"]);
    kubelet.until("the tags follow", |it| labels_under(it, TAG) == ["gpu", "k8s-web"]).await;
    s.pve().set_pool(101, Some("staging"));
    until_label(&kubelet, keys::POOL, Some("staging")).await;
    s.pve().set_pool(101, Some("nested/pool"));
    until_label(&kubelet, keys::POOL, None).await;
    s.pve().set_pool(101, Some("prod"));
    until_label(&kubelet, keys::POOL, Some("prod")).await;

    // Both are opt-in.
    s.configure(json!({"labels": null}));
    replica.terminate().await;
    replica.restart().await;
    let node = until_label(&kubelet, keys::POOL, None).await;
    assert!(labels_under(&node, TAG).is_empty(), "{node:?}");
    assert_complete(&node, s.pve(), 101);
}
