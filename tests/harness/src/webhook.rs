//! The MutatingWebhookConfiguration that sends Nodes to the product.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Client, Port, eventually};

pub(crate) const CONFIGURATIONS: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

/// Keeps heartbeats away, as the chart does.
const NO_HEARTBEATS: &str = "!has(request.subResource) || request.subResource != 'status' \
    || (has(object.metadata.labels) ? object.metadata.labels : {}) \
    != (has(oldObject.metadata.labels) ? oldObject.metadata.labels : {}) \
    || (has(object.metadata.annotations) ? object.metadata.annotations : {}) \
    != (has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {})";

pub(crate) fn entry(address: SocketAddr, ca_pem: &str, match_labels: Value) -> Value {
    json!({
        "name": "nodes.harness.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        // Above the scenario's admission deadline, which allows for a busy machine.
        "timeoutSeconds": 30,
        "clientConfig": {
            "url": format!("https://{address}/mutate"),
            "caBundle": BASE64_STANDARD.encode(ca_pem),
        },
        "objectSelector": {"matchLabels": match_labels},
        "matchConditions": [{"name": "no-heartbeats", "expression": NO_HEARTBEATS}],
        "rules": [{
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE", "UPDATE"],
            "resources": ["nodes", "nodes/status"],
        }],
    })
}

/// Stores the configuration, and returns once the API server acts on this very revision.
///
/// The proof is a further webhook in the same object, which fails closed on a closed port and matches
/// only one dry-run ConfigMap. So the product sees no request that the test did not cause.
pub(crate) async fn install(admin: &Client, name: &str, mut entries: Vec<Value>) {
    let closed = Port::reserve();
    let labels = json!({"harness.test/canary": fastrand::u64(..).to_string()});
    let canary = json!({
        "name": "canary.harness.test",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"url": format!("https://{}/", closed.address())},
        "objectSelector": {"matchLabels": labels},
        "rules": [{
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["configmaps"],
        }],
    });
    entries.push(canary);
    let configuration = json!({"metadata": {"name": name}, "webhooks": entries});
    admin.upsert(CONFIGURATIONS, &configuration).await;

    let probe = json!({"metadata": {"name": "canary", "labels": labels}});
    eventually("the webhook configuration is live", async || {
        let reply = admin.post("/api/v1/namespaces/default/configmaps?dryRun=All", &probe).await;
        reply.body.to_string().contains("canary.harness.test").then_some(()).ok_or(reply)
    })
    .await;
}
