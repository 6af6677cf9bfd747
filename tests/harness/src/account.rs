//! The product's own user, with no more rights than it is documented to need.

use serde_json::json;

use crate::{Client, eventually};

pub(crate) const NAME: &str = "proxmox-node-webhook";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
pub(crate) const LEASES: (&str, &str) = ("coordination.k8s.io", "leases");

/// Creates `namespace` and the ServiceAccount in it, and returns once its rights are in force.
pub(crate) async fn create(admin: &Client, namespace: &str) {
    admin.post("/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).await.success();
    let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
    admin.post(&accounts, &json!({"metadata": {"name": NAME}})).await.success();

    let rights: [(_, _, &[&str]); 7] = [
        (None, ("", "nodes"), &["get", "list", "watch", "patch", "delete"]),
        (None, ("", "nodes/status"), &["patch"]),
        (None, ("storage.k8s.io", "csinodes"), &["get"]),
        (Some("default"), ("events.k8s.io", "events"), &["create"]),
        (Some("kube-node-lease"), LEASES, &["get"]),
        (Some("kube-system"), LEASES, &["list"]),
        (Some(namespace), LEASES, &["get", "create", "update"]),
    ];
    let grants = rights.into_iter().enumerate().map(async |(index, (scope, resource, verbs))| {
        grant(admin, namespace, scope, &format!("harness-{index}"), resource, verbs).await;
    });
    futures::future::join_all(grants).await;
}

/// Returns the name of the binding, once the first of `verbs` is allowed.
pub(crate) async fn grant(
    admin: &Client,
    namespace: &str,
    scope: Option<&str>,
    role: &str,
    resource: (&str, &str),
    verbs: &[&str],
) -> String {
    let rule = json!({"apiGroups": [resource.0], "resources": [resource.1], "verbs": verbs});
    let object = json!({"metadata": {"name": role}, "rules": [rule]});
    admin.upsert(&format!("{RBAC}/clusterroles"), &object).await;
    let bindings = match scope {
        Some(scope) => format!("{RBAC}/namespaces/{scope}/rolebindings"),
        None => format!("{RBAC}/clusterrolebindings"),
    };
    let name = format!("{role}-{namespace}");
    let binding = json!({
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": NAME}],
    });
    admin.post(&bindings, &binding).await.success();
    until_allowed(admin, namespace, scope, resource, verbs[0]).await;
    name
}

async fn until_allowed(
    admin: &Client,
    namespace: &str,
    scope: Option<&str>,
    (group, resource): (&str, &str),
    verb: &str,
) {
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let review = json!({"spec": {
        "user": format!("system:serviceaccount:{namespace}:{NAME}"),
        "resourceAttributes": {
            "namespace": scope, "group": group, "resource": resource,
            "subresource": subresource, "verb": verb,
        },
    }});
    eventually("the role binding is in force", async || {
        let answer = admin.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        answer.await.success()["status"]["allowed"] == true
    })
    .await;
}
