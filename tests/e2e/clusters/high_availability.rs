//! HA groups up to PVE 8, and the node-affinity rules that replace them in PVE 9.

use harness::{Kubelet, Node, Scenario, eventually, keys};
use proxmox_simulator::{Endpoint, Fault, Guest, Privilege, TOKEN_ID, Version};
use serde_json::json;

use super::{A_WHILE, labels_under, until_label};
use crate::common::{assert_complete, scenario};

const GROUP: &str = "group.topology.proxmox.sinextra.dev/";

async fn zones_by_group(version: Version) -> Scenario {
    let config = json!({"features": {"ha_group": true}});
    scenario().proxmox(|pve| pve.version(version)).config(config).build().await
}

async fn until_groups(kubelet: &Kubelet, groups: &[&str]) -> Node {
    let what = format!("the groups are {groups:?}");
    kubelet.until(&what, |node| labels_under(node, GROUP) == groups).await
}

/// The groups are the host's, whether or not the guest is one of their resources.
async fn groups_label_the_node_and_name_its_zone(version: Version) {
    let s = zones_by_group(version).await;
    let vm = s.pve().seed(Guest::vm(101));
    let groups = [("rack-b", "pve2"), ("ssd", "pve2,pve1:2"), ("rack-a", "pve1:1")];
    for ((name, hosts), other) in groups.into_iter().zip(900..) {
        match version {
            Version::Pve9 => s.pve().set_ha_rule(name, hosts, &[other]),
            _ => s.pve().set_ha_group(name, hosts, &[other]),
        }
    }
    let _replica = s.start().await;

    let kubelet = s.kubelet("w1", &vm);
    let node = kubelet.register().await;
    assert_eq!(labels_under(&node, GROUP), ["rack-a", "ssd"]);
    assert_eq!(node.label(&format!("{GROUP}ssd")), Some(""));
    assert_eq!((node.zone(), node.label(keys::PROXMOX_ZONE)), (Some("rack-a"), Some("rack-a")));
    assert_eq!(node.label(keys::HOST), Some("pve1"));

    s.pve().migrate(101, "pve2");
    assert_eq!(until_groups(&kubelet, &["rack-b", "ssd"]).await.zone(), Some("rack-b"));
    s.pve().remove_ha("rack-b");
    assert_eq!(until_groups(&kubelet, &["ssd"]).await.zone(), Some("ssd"));
    s.pve().migrate(101, "pve3");
    assert_complete(&until_groups(&kubelet, &[]).await, s.pve(), 101);
    assert!(kubelet.until_event("NoHAGroup").await.note.contains("pve3"));
}

#[tokio::test]
async fn groups_on_pve_7() {
    groups_label_the_node_and_name_its_zone(Version::Pve7).await;
}

#[tokio::test]
async fn groups_on_pve_8() {
    groups_label_the_node_and_name_its_zone(Version::Pve8).await;
}

#[tokio::test]
async fn rules_on_pve_9() {
    groups_label_the_node_and_name_its_zone(Version::Pve9).await;
}

#[tokio::test]
async fn the_upgrade_to_pve_9_changes_no_label() {
    let s = zones_by_group(Version::Pve8).await;
    let vm = s.pve().seed(Guest::vm(101));
    s.pve().set_ha_group("rack-a", "pve1,pve2", &[101]);
    let replica = s.start().await;
    let kubelet = s.kubelet("w1", &vm);
    let before = kubelet.register().await;
    assert_eq!((before.zone(), labels_under(&before, GROUP)), (Some("rack-a"), vec!["rack-a"]));

    s.pve().upgrade_to_9();
    s.pve().set_ha_resource_rule("together", &[101, 102]);
    s.pve().reset_traffic();
    eventually("the rules were read twice", async || {
        s.pve().traffic().count(Endpoint::HaRules) >= 2
    })
    .await;
    assert_eq!(kubelet.node().await.labels(), before.labels());
    assert!(s.node_writes(&replica).is_empty());

    s.pve().disable_ha_rule("ha-group-rack-a");
    assert_eq!(until_groups(&kubelet, &[]).await.zone(), Some("pve1"));
}

#[tokio::test]
async fn groups_that_cannot_be_read_hold_up_nothing_and_remove_nothing() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101));
    s.pve().set_ha_group("ssd", "pve1", &[]);
    s.pve().inject(Fault::status(500).endpoint(Endpoint::HaGroups));
    let replica = s.start().await;
    let kubelet = s.join("w1", &vm).await;
    assert_complete(&kubelet.node().await, s.pve(), 101);

    s.pve().clear_faults();
    let node = until_label(&kubelet, &format!("{GROUP}ssd"), Some("")).await;
    assert_eq!(node.zone(), Some("pve1"));

    s.pve().set_rights(TOKEN_ID, &[Privilege::VmAudit]);
    replica.terminate().await;
    replica.restart().await;
    s.until_leading(&replica).await;
    kubelet.stays(A_WHILE, "the group stays", |it| it.labels() == node.labels()).await;
}

#[tokio::test]
async fn ha_group_without_the_privilege_falls_back_to_the_host_and_says_so() {
    let s = zones_by_group(Version::Pve8).await;
    let vm = s.pve().seed(Guest::vm(101));
    s.pve().set_ha_group("rack-a", "pve1", &[]);
    s.pve().set_rights(TOKEN_ID, &[Privilege::VmAudit]);
    let _replica = s.start().await;

    let kubelet = s.join("w1", &vm).await;
    assert_complete(&kubelet.node().await, s.pve(), 101);
    assert!(kubelet.until_event("NoHAGroup").await.note.contains("Sys.Audit"));
    s.pve().set_rights(TOKEN_ID, &[Privilege::VmAudit, Privilege::SysAudit]);
    until_label(&kubelet, keys::ZONE, Some("rack-a")).await;
}
