//! The clusters that people really have, and the rules that make them work.

mod addresses;
mod distributions;
mod guest_networks;
mod ha_rules;
mod high_availability;
mod hybrid;
mod identity;
mod impostors;
mod incumbent;
mod labels;
mod neighbour;
mod provisioners;
mod rancher;

use std::time::Duration;

use harness::{Kubelet, Node, Replica, Scenario, eventually};
use serde_json::json;

use crate::common::until_label;

/// A few refreshes: long enough for a controller that wants to write to do so.
const A_WHILE: Duration = Duration::from_secs(2);

/// Waits until the controller writes no Node for a while, which one in a fight never does.
async fn until_at_rest(s: &Scenario, replica: &Replica) {
    eventually("no Node is written for a while", async || {
        let before = s.node_writes(replica).len();
        tokio::time::sleep(A_WHILE).await;
        let writes = s.node_writes(replica).split_off(before);
        if writes.is_empty() { Ok(()) } else { Err(writes) }
    })
    .await;
}

/// Registers the kubelet, and waits until the controller is done with its Node.
async fn initialize(kubelet: &Kubelet) -> Node {
    kubelet.register().await;
    kubelet.until_initialized().await
}

/// Sets or removes a label as an administrator.
async fn relabel(kubelet: &Kubelet, key: &str, value: Option<&str>) -> Node {
    kubelet.patch(json!({"metadata": {"labels": {key: value}}})).await.node()
}

async fn until_internal_ips(kubelet: &Kubelet, ips: &[&str]) -> Node {
    let what = format!("the InternalIPs are {ips:?}");
    kubelet.until(&what, |node| node.addresses("InternalIP") == ips).await
}

/// The keys of the labels under `prefix`, without it.
fn labels_under<'a>(node: &'a Node, prefix: &str) -> Vec<&'a str> {
    node.labels().into_keys().filter_map(|key| key.strip_prefix(prefix)).collect()
}
