//! Which HA groups and rules count for a zone.

use proxmox_simulator::{Guest, Version};
use serde_json::json;

use super::{labels_under, until_label};
use crate::common::scenario;

const GROUP: &str = "group.topology.proxmox.sinextra.dev/";

#[tokio::test]
async fn the_guests_own_group_is_its_zone_whatever_rules_are_added() {
    let config = json!({"features": {"ha_group": true}});
    let s = scenario().proxmox(|pve| pve.version(Version::Pve8)).config(config).build().await;
    let vm = s.pve().seed(Guest::vm(101));
    s.pve().set_ha_group("all", "pve1,pve2", &[900]);
    s.pve().set_ha_group("rack", "pve1", &[101]);
    let _replica = s.start().await;
    let kubelet = s.kubelet("w1", &vm);
    assert_eq!(kubelet.register().await.zone(), Some("rack"));

    s.pve().upgrade_to_9();
    s.pve().set_negative_ha_rule("avoid", "pve1", &[901]);
    s.pve().set_ha_rule("clash-elsewhere", "pve3", &[902]);
    s.pve().set_ha_rule("clash", "pve1", &[902]);
    s.pve().set_ha_rule("db", "pve1", &[903]);
    let node = until_label(&kubelet, &format!("{GROUP}db"), Some("")).await;
    assert_eq!(labels_under(&node, GROUP), ["all", "db", "rack"]);
    assert_eq!(node.zone(), Some("rack"));
}
