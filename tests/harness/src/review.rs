//! What the API server sends to a webhook.

use serde_json::{Value, json};

/// The review of an administrator's CREATE or, with an `old` revision, UPDATE.
pub fn review(node: &Value, old: Option<&Value>) -> Value {
    let kind = json!({"group": "", "version": "v1", "kind": "Node"});
    let resource = json!({"group": "", "version": "v1", "resource": "nodes"});
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": format!("{:032x}", fastrand::u128(..)),
            "kind": kind,
            "resource": resource,
            "requestKind": kind,
            "requestResource": resource,
            "name": node["metadata"]["name"],
            "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
            "userInfo": {"username": "admin", "groups": ["system:masters"]},
            "object": node,
            "oldObject": old,
            "dryRun": false,
        },
    })
}
