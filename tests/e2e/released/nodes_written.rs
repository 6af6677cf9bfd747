//! What a replica writes: on Nodes, where the release before it must be able to read it after a
//! rollback, in Events, and in its log.

use harness::{Kubelet, Node, Scenario, keys};
use proxmox_simulator::Guest;
use serde_json::{Value, json};

use super::json::{contents, items, shape};
use super::surface::{Surface, lost_by, until_kept};
use crate::common::scenario;

const KARPENTER: &str = "karpenter.sh/unregistered";

/// An annotation that holds JSON is taken apart, so that it may list more keys.
fn stored(node: &Node) -> Surface {
    let labels = node.labels().into_iter().map(|(key, value)| format!("label {key}={value}"));
    let annotations = node.annotations().into_iter().flat_map(|(key, text)| {
        let record = serde_json::from_str(text).ok().filter(Value::is_object);
        contents(&format!("annotation {key} "), &record.unwrap_or(text.into()))
    });
    let taints = items(&node.0["spec"]["taints"]).iter().map(|taint| {
        let [key, value, effect] =
            ["key", "value", "effect"].map(|it| taint[it].as_str().unwrap_or_default());
        format!("taint {key}={value}:{effect}")
    });
    let id = node.provider_id().map(|id| format!("providerID {id}"));
    labels.chain(annotations).chain(taints).chain(id).collect()
}

async fn written(scenario: &Scenario, kubelet: &Kubelet) -> Surface {
    let registered = stored(&Node(kubelet.manifest().clone()));
    let mut lines = &stored(&kubelet.node().await) - &registered;
    // The API server's own.
    lines.retain(|line| !line.contains(keys::NOT_READY));
    let events = "/apis/events.k8s.io/v1/namespaces/default/events?fieldSelector=regarding.name";
    for event in scenario.admin().list(&format!("{events}={}", kubelet.name())).await {
        let fields = ["reason", "type", "action", "reportingController"];
        lines.insert(format!("Event {}", fields.map(|it| event[it].as_str().unwrap()).join(" ")));
    }
    let uuid = kubelet.manifest()["status"]["nodeInfo"]["systemUUID"].as_str().unwrap();
    let general = |line: String| line.replace(&scenario.unique(""), "").replace(uuid, "UUID");
    lines.iter().map(|line| general(format!("{} {line}", kubelet.name()))).collect()
}

#[tokio::test]
async fn nodes_events_and_logs_are_written_as_they_were() {
    let config =
        json!({"labels": {"tags": ["*"], "pool": true}, "taints": {"out_of_service_after": "1ms"}});
    let scenario = scenario().config(config).build().await;
    let pve = scenario.pve();
    let on =
        |name, guest: Guest| scenario.kubelet(name, &pve.seed(guest.cores(2).memory_mib(4096)));
    let kubelets = [
        on("vm", Guest::vm(101).host("pve2").tags(&["gpu"]).pool("k8s"))
            .external()
            .node_ip("192.0.2.1"),
        on("container", Guest::lxc(102)).provider_id(&pve.provider_id(102)),
        on("stopped", Guest::vm(103).stopped()),
        on("karpenter", Guest::vm(104)).taint(KARPENTER, "", "NoExecute"),
    ];
    pve.set_ha_group("rack", "pve2", &[101]);
    for kubelet in &kubelets {
        kubelet.register().await;
    }
    let replica = scenario.replica().args(["--no-webhook", "--log-format=json"]).start().await;
    kubelets[0].until_event("Initialized").await;
    kubelets[2].until_event("OutOfService").await;

    until_kept("nodes-written.txt", async || {
        let mut present = Surface::new();
        for kubelet in &kubelets[..3] {
            present.extend(written(&scenario, kubelet).await);
        }
        let log = replica.log();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let changes = entries.filter(|entry| entry["reason"] == "Bound");
        present.extend(changes.flat_map(|entry| shape("log", &entry, &["level"])));
        present
    })
    .await;

    // The only sign that this taint is read is something that is not written.
    let karpenter = kubelets[3].until("the Node is bound", Node::is_bound).await;
    assert!(!karpenter.annotation(keys::OWNED).unwrap().contains(keys::INSTANCE_TYPE));
}

#[test]
fn a_record_may_list_more_but_not_change_its_form() {
    let read = |text: &str| stored(&Node(json!({"metadata": {"annotations": {"owned": text}}})));
    let record = r#"{"version":1,"labels":["zone"]}"#;
    assert_eq!(lost_by(read, record, ":1", ":2"), ["annotation owned .version = 1"]);
    assert_eq!(lost_by(read, record, "labels", "keys"), [r#"annotation owned .labels[] = "zone""#]);
    assert_eq!(lost_by(read, record, "[", r#"["rack","#), [""; 0]);
}
