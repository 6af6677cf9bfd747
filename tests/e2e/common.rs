//! What tests of every topic share.

use std::time::Duration;

use harness::{Kubelet, Node, Proxmox, Scenario, ScenarioBuilder, keys, repository};
use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_proxmox-node-webhook");

/// Long enough for any of a scenario's 2 s graces to run out, and for the product to act on that.
pub const PAST_GRACE: Duration = Duration::from_secs(5);

pub fn scenario() -> ScenarioBuilder {
    Scenario::builder(BINARY)
}

pub fn chart() -> String {
    repository().join("charts/proxmox-node-webhook").display().to_string()
}

/// A JSON patch that sets `field` in both entries of the shipped webhook configuration.
pub fn in_both_webhooks(field: &str, value: impl Into<Value>) -> Value {
    let value = value.into();
    let set =
        |index| json!({"op": "add", "path": format!("/webhooks/{index}/{field}"), "value": value});
    json!([set(0), set(1)])
}

/// Asserts that `node` has the labels and annotations of the guest `vmid` as it is now.
#[track_caller]
pub fn assert_labelled(node: &Node, pve: &Proxmox, vmid: u32) {
    let guest = pve.guest(vmid).expect("the guest exists");
    let size = format!("{}VCPU-{}GB", guest.sockets * guest.cores, guest.memory_mib / 1024);
    for (key, value) in [
        (keys::REGION, &pve.region),
        (keys::PROXMOX_REGION, &pve.region),
        (keys::ZONE, &guest.host),
        (keys::PROXMOX_ZONE, &guest.host),
        (keys::HOST, &guest.host),
        (keys::INSTANCE_TYPE, &size),
    ] {
        assert_eq!(node.label(key), Some(value.as_str()), "{key} of {node:?}");
    }
    assert_eq!(node.vmid(), Some(vmid), "{node:?}");
    let binding = node.binding().unwrap_or_else(|| panic!("not bound: {node:?}"));
    assert_eq!((&binding["region"], &binding["vmid"]), (&pve.region.as_str().into(), &vmid.into()));
}

/// [`assert_labelled`], and the providerID `proxmox://REGION/VMID`.
#[track_caller]
pub fn assert_complete(node: &Node, pve: &Proxmox, vmid: u32) {
    assert_labelled(node, pve, vmid);
    assert_eq!(node.provider_id(), Some(pve.provider_id(vmid).as_str()), "{node:?}");
}

/// Whether the Node has none of the product's labels, annotations or providerIDs.
pub fn is_untouched(node: &Node) -> bool {
    let ours = [keys::REGION, keys::ZONE, keys::INSTANCE_TYPE, keys::HOST];
    ours.iter().all(|key| node.label(key).is_none())
        && node.vmid().is_none()
        && !node.is_bound()
        && !node.provider_id().is_some_and(|id| id.starts_with("proxmox://"))
}

pub async fn until_label(kubelet: &Kubelet, key: &str, value: Option<&str>) -> Node {
    kubelet.until(&format!("{key} is {value:?}"), |node| node.label(key) == value).await
}
