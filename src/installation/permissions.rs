//! What the installation's ServiceAccount must be allowed to do.

use kube::Client;
use serde_json::{Value, json};

use super::Installation;
use crate::kubernetes::{Error, post};

const LEASES: &str = "leases.coordination.k8s.io";

/// An empty namespace or name means any.
pub struct Permission {
    verb: &'static str,
    /// As `kubectl auth can-i` takes it: `nodes/status`, `events.events.k8s.io`.
    resource: &'static str,
    namespace: String,
    name: String,
}

impl Installation {
    /// What its flags lead the ServiceAccount to do.
    pub fn needed_permissions(&self) -> Vec<Permission> {
        let mut permissions = Vec::new();
        let mut need = |verbs: &[&'static str], resource, namespace: &str, name: &str| {
            let permission = |&verb| Permission {
                verb,
                resource,
                namespace: namespace.into(),
                name: name.into(),
            };
            permissions.extend(verbs.iter().map(permission));
        };
        let home = self.own_namespace();
        need(&["get", "list", "watch", "patch"], "nodes", "", "");
        if self.controllers().lifecycle {
            need(&["delete"], "nodes", "", "");
        }
        need(&["patch"], "nodes/status", "", "");
        need(&["create"], "events.events.k8s.io", "default", "");
        need(&["create"], LEASES, &home, "");
        need(&["get", "update"], LEASES, &home, &self.lease_name());
        need(&["get"], LEASES, "kube-node-lease", "");
        need(&["list"], LEASES, "kube-system", "");
        if let Some((secret, webhook)) =
            self.flag("--tls-secret").zip(self.flag("--webhook-config"))
        {
            need(&["get", "patch"], "secrets", &home, &secret);
            let configurations = "mutatingwebhookconfigurations.admissionregistration.k8s.io";
            need(&["get", "patch"], configurations, "", &webhook);
        }
        permissions
    }
}

impl Permission {
    pub async fn is_granted(
        &self,
        client: &Client,
        namespace: &str,
        account: &str,
    ) -> Result<bool, Error> {
        let (resource, subresource) = self.resource.split_once('/').unwrap_or((self.resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{namespace}:{account}"),
            "groups": [
                "system:authenticated",
                "system:serviceaccounts",
                format!("system:serviceaccounts:{namespace}"),
            ],
            "resourceAttributes": {
                "verb": self.verb, "group": group, "resource": resource, "subresource": subresource,
                "namespace": self.namespace, "name": self.name,
            },
        }});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        Ok(post::<Value>(client, path, &review).await?["status"]["allowed"] == true)
    }

    pub fn in_words(&self) -> String {
        let resource = self.resource.split('.').next().unwrap_or_default();
        let scope = if self.namespace.is_empty() { "" } else { "in" };
        let words = [self.verb, resource, &self.name, scope, &self.namespace];
        words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}
