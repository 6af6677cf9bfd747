//! Plays another cloud controller, as those built on k8s.io/cloud-provider behave.

use harness::{Kubelet, Node, Scenario, eventually, keys, lease};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const TWINS: [(&str, &str); 3] = [
    (keys::REGION, keys::BETA_REGION),
    (keys::ZONE, keys::BETA_ZONE),
    (keys::INSTANCE_TYPE, keys::BETA_INSTANCE_TYPE),
];

/// What the other controller's provider says of a machine.
pub struct Instance<'a> {
    pub provider_id: &'a str,
    pub labels: &'a [(&'a str, &'a str)],
    /// Types and addresses.
    pub addresses: &'a [(&'a str, &'a str)],
}

impl Instance<'_> {
    /// One update sets an empty providerID, writes each label with its beta twin and drops the taint.
    /// The addresses follow.
    pub async fn initialize(&self, kubelet: &Kubelet) -> Node {
        eventually("the other controller's update goes through", async || {
            let node = kubelet.node().await;
            assert!(node.has_taint(keys::UNINITIALIZED), "it would skip {node:?}");
            let reply = kubelet.patch(self.update(&node)).await;
            if reply.is_success() { Ok(()) } else { Err(reply) }
        })
        .await;
        set_addresses(kubelet, self.addresses).await
    }

    fn update(&self, node: &Node) -> Value {
        let mut labels = json!({});
        for (key, value) in self.labels {
            labels[key] = json!(value);
            if let Some((_, beta)) = TWINS.iter().find(|(stable, _)| stable == key) {
                labels[beta] = json!(value);
            }
        }
        let mut taints = node.0["spec"]["taints"].as_array().cloned().unwrap_or_default();
        taints.retain(|taint| taint["key"] != keys::UNINITIALIZED);
        json!({
            "metadata": {"resourceVersion": node.resource_version(), "labels": labels},
            "spec": {"providerID": node.provider_id().unwrap_or(self.provider_id), "taints": taints},
        })
    }
}

pub async fn set_addresses(kubelet: &Kubelet, addresses: &[(&str, &str)]) -> Node {
    let all = addresses.iter().copied().chain([("Hostname", kubelet.name())]);
    let all: Vec<_> =
        all.map(|(kind, address)| json!({"type": kind, "address": address})).collect();
    kubelet.patch_status(json!({"status": {"addresses": all}})).await.node()
}

/// Whether it would copy a beta label over its stable twin, which it does after every update.
pub fn would_copy_a_label(node: &Node) -> bool {
    let differs = |stable, beta| node.label(beta).is_some_and(|it| node.label(stable) != Some(it));
    TWINS.iter().any(|(stable, beta)| differs(stable, beta))
}

/// Stores its leader Lease, last renewed that many minutes ago.
pub async fn renew_lease(s: &Scenario, name: &str, minutes_ago: i64) {
    let renewed = Timestamp::now() - SignedDuration::from_mins(minutes_ago);
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    s.admin().upsert(leases, &lease(name, "its-leader", renewed)).await;
}
