//! The life of a Node with a real kubelet and containerd. Run it with `make test-kubelet`.

#[expect(dead_code, reason = "shared with the other end-to-end tests")]
#[path = "../e2e/common.rs"]
mod common;
mod machine;

use harness::{Node, Process, Scenario, eventually, keys};
use proxmox_simulator::{Agent, Guest};
use serde_json::Value;

use common::{PAST_GRACE, assert_complete, scenario};
use machine::Machine;

const NAME: &str = "pool1-9f3c1a7e";
const EXTERNAL: &str = "--cloud-provider=external";

#[tokio::test]
async fn a_real_kubelet_is_born_labelled_and_its_node_goes_with_its_vm() {
    let vm = Guest::vm(101).name("another-name").host("pve2").uuid(Machine::uuid().to_uppercase());
    let vm = vm.agent(Agent::Running).container_interfaces().addresses(&["192.0.2.21/24"]);
    let s = scenario().private().build().await;
    let vm = s.pve().seed(vm);
    s.pve().seed(Guest::vm(102).name(NAME));
    let _replica = s.start().await;
    let machine = Machine::boot(&s).await;
    // Only a handle on the Node: the real kubelet does the registering.
    let node = s.kubelet(NAME, &vm);

    let before = s.admin().get("/api/v1/nodes").await.success();
    let kubelet = machine.start_kubelet(NAME, &[EXTERNAL]);
    let first = first_revision(&s, &before, &kubelet).await;
    assert_complete(&first, s.pve(), 101);
    assert!(first.has_taint(keys::UNINITIALIZED) && first.addresses("InternalIP").is_empty());
    let ready = node.until("it is Ready and untainted", |it| is_ready(it) && it.is_initialized());
    assert_eq!(ready.await.addresses("InternalIP"), ["192.0.2.21"]);

    s.pve().migrate(101, "pve3");
    node.until("the zone follows", |it| it.zone() == Some("pve3")).await;

    // At each start a kubelet writes its zone flag again, through nodes/status.
    drop(kubelet);
    node.unreachable().await;
    let stale_zone = format!("--node-labels={}=pve2", keys::ZONE);
    let kubelet = machine.start_kubelet(NAME, &[EXTERNAL, &stale_zone]);
    let restarted = node
        .until("it is Ready again", |it| {
            assert_complete(it, s.pve(), 101);
            is_ready(it)
        })
        .await;
    assert_eq!(restarted.uid(), first.uid());

    s.pve().destroy(101);
    node.stays(PAST_GRACE, "a live kubelet keeps its Node and our address", |it| {
        it.is_initialized() && it.addresses("InternalIP") == ["192.0.2.21"]
    })
    .await;
    drop(kubelet);
    node.unreachable().await;
    node.until_deleted().await;
}

/// The Node as it was first stored, replayed by a watch that starts at the list `before`.
async fn first_revision(s: &Scenario, before: &Value, kubelet: &Process) -> Node {
    let since = before["metadata"]["resourceVersion"].as_str().expect("a revision");
    let watch = format!("/api/v1/nodes?watch=1&timeoutSeconds=1&resourceVersion={since}");
    let mut event: Value = eventually("the kubelet registers", async || {
        kubelet.assert_running();
        match s.admin().get(&watch).await.success() {
            Value::String(lines) => serde_json::from_str(lines.lines().next()?).ok(),
            only_event => Some(only_event),
        }
    })
    .await;
    assert_eq!(event["type"], "ADDED", "{event}");
    Node(event["object"].take())
}

fn is_ready(node: &Node) -> bool {
    let mut conditions = node.0["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}
