//! The JSON of `doctor`, the names of its checks, and its exit codes.

use harness::{Port, Scenario};
use proxmox_simulator::Guest;
use serde_json::json;

use super::json::shape;
use super::surface::{Surface, assert_kept};
use crate::common::scenario;

async fn doctor(scenario: &Scenario, namespace: &str, code: i32) -> Surface {
    let output = scenario.cli(&["doctor", "-o", "json", "-n", namespace]).await;
    assert_eq!(output.code, Some(code), "{}", output.text());
    shape("doctor", &serde_json::from_str(&output.stdout).unwrap(), &["check", "status"])
}

/// As little as makes `doctor` run each check of an installation. They need not pass.
async fn install(scenario: &Scenario, webhook: &str) {
    let labels = json!({"app.kubernetes.io/part-of": "proxmox-node-webhook"});
    let metadata = json!({"name": "test", "labels": labels});
    let container = json!({"name": "proxmox-node-webhook", "image": "any", "args": ["run"]});
    let deployment = json!({"metadata": metadata, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }});
    let path = format!("/apis/apps/v1/namespaces/{}/deployments", scenario.namespace());
    scenario.admin().post(&path, &deployment).await.success();
    let configuration = json!({"metadata": metadata, "webhooks": [{
        "name": "create.proxmox-node-webhook.internal",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": webhook},
    }]});
    let path = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
    scenario.admin().post(path, &configuration).await.success();
}

#[tokio::test]
async fn every_check_and_field_is_reported() {
    let (scenario, closed) = (scenario().exclusive().build().await, Port::reserve());
    let closed = format!("https://{}", closed.address());
    scenario.pve().seed(Guest::vm(101));
    install(&scenario, &closed).await;

    // Where nothing is installed there are only warnings.
    let mut present = doctor(&scenario, "default", 0).await;
    // A label this long is refused without asking a name server.
    let nameless = format!("https://{}.invalid", "a".repeat(64));
    scenario.configure_cluster(0, json!({"fallback_urls": [closed, nameless]}));
    present.extend(doctor(&scenario, scenario.namespace(), 1).await);
    assert_kept("doctor.txt", &present);
}
