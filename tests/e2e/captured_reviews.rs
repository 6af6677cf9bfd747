//! Replays the reviews in `reviews/`, which an API server sent for a real kubelet.

use base64::prelude::{BASE64_STANDARD, Engine};
use harness::{Node, Replica, Scenario, repository};
use proxmox_simulator::Guest;
use serde_json::Value;

use crate::common::{assert_complete, assert_labelled, is_untouched, scenario};

async fn on_the_kubelets_vm() -> (Scenario, Replica) {
    let s = scenario().exclusive().build().await;
    s.pve().seed(Guest::vm(100).host("pve2").uuid("3f2a6c1e-8b4d-4e7a-9c55-0d1e2f3a4b5c"));
    let replica = s.replica().start().await;
    (s, replica)
}

/// Checks what must hold for any answer, and returns the patched Node.
async fn replay(replica: &Replica, name: &str) -> Node {
    let file = repository().join(format!("tests/e2e/reviews/{name}.json"));
    let mut review: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let sent = review["request"]["object"].clone();
    let patched = admit(replica, &review).await;

    assert_eq!(patched["status"], sent["status"], "{name}");
    assert_eq!(patched["spec"]["taints"], sent["spec"]["taints"], "{name}");
    if review["request"]["subResource"] == "status" || sent["spec"]["providerID"].is_string() {
        assert_eq!(patched["spec"], sent["spec"], "{name}");
    }
    review["request"]["object"] = patched.clone();
    assert_eq!(admit(replica, &review).await, patched, "a second pass changes {name}");
    Node(patched)
}

async fn admit(replica: &Replica, review: &Value) -> Value {
    let response = replica.review(review).await;
    assert_eq!((&response["allowed"], &response["uid"]), (&true.into(), &review["request"]["uid"]));
    let mut object = review["request"]["object"].clone();
    if let Some(patch) = response.get("patch") {
        assert_eq!(response["patchType"], "JSONPatch");
        let patch = BASE64_STANDARD.decode(patch.as_str().expect("a string")).unwrap();
        let patch: json_patch::Patch = serde_json::from_slice(&patch).unwrap();
        json_patch::patch(&mut object, &patch).expect("the patch applies");
    }
    object
}

#[tokio::test]
async fn creates() {
    let (s, replica) = on_the_kubelets_vm().await;
    for name in ["create-external", "create-external-node-ip", "create-no-cloud-provider"] {
        assert_complete(&replay(&replica, name).await, s.pve(), 100);
    }
    for name in ["create-external-no-dmi-uuid", "create-bare-node-no-labels-no-annotations"] {
        assert!(is_untouched(&replay(&replica, name).await), "{name}");
    }
    let with_flag = replay(&replica, "create-on-restart-with-node-labels").await;
    assert_eq!((with_flag.zone(), with_flag.vmid()), (Some("from-flag"), Some(100)));
}

#[tokio::test]
async fn updates() {
    let (s, replica) = on_the_kubelets_vm().await;
    let missed = replay(&replica, "update-controller-manager-removes-not-ready-taint").await;
    assert_labelled(&missed, s.pve(), 100);
    assert_eq!(missed.provider_id(), None);

    // These carry another controller's labels and providerID.
    for name in [
        "status-first-after-create",
        "status-becomes-ready",
        "status-heartbeat",
        "status-kubelet-resets-addresses",
        "status-restart-overwrites-zone-label",
        "update-admin-removes-labels",
    ] {
        assert_eq!(replay(&replica, name).await.provider_id(), Some("proxmox://cluster-1/100"));
    }
}
