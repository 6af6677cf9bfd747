//! Whether the release's ServiceAccount may make each call that its flags lead to.

use futures::future::try_join_all;
use kube::Client;
use serde_json::{Value, json};

use super::finding::Finding;
use crate::cli::args::ControllerName;
use crate::cli::release::{Release, text};
use crate::kubernetes::{Error, post};

const LEASES: &str = "leases.coordination.k8s.io";

/// An empty namespace or name means any.
struct Right {
    verb: &'static str,
    /// As `kubectl auth can-i` takes it: `nodes/status`, `events.events.k8s.io`.
    resource: &'static str,
    namespace: String,
    name: String,
}

fn needed(release: &Release) -> Vec<Right> {
    let mut rights = Vec::new();
    let mut need = |verbs: &[&'static str], resource, namespace: &str, name: &str| {
        let right =
            |&verb| Right { verb, resource, namespace: namespace.into(), name: name.into() };
        rights.extend(verbs.iter().map(right));
    };
    let home = release.own_namespace();
    need(&["get", "list", "watch", "patch"], "nodes", "", "");
    if release.controllers().has(ControllerName::CloudNodeLifecycle) {
        need(&["delete"], "nodes", "", "");
    }
    need(&["patch"], "nodes/status", "", "");
    need(&["create"], "events.events.k8s.io", "default", "");
    need(&["create"], LEASES, &home, "");
    need(&["get", "update"], LEASES, &home, &release.lease_name());
    need(&["get"], LEASES, "kube-node-lease", "");
    need(&["list"], LEASES, "kube-system", "");
    if let Some((secret, webhook)) =
        release.flag("--tls-secret").zip(release.flag("--webhook-config"))
    {
        need(&["get", "patch"], "secrets", &home, &secret);
        let configurations = "mutatingwebhookconfigurations.admissionregistration.k8s.io";
        need(&["get", "patch"], configurations, "", &webhook);
    }
    rights
}

pub async fn check(client: &Client, release: &Release) -> Finding {
    let account = Some(text(&release.pod()["serviceAccountName"])).filter(|it| !it.is_empty());
    let (namespace, account) = (&release.namespace, account.as_deref().unwrap_or("default"));
    let rights = needed(release);
    let reviews = rights.iter().map(|right| right.is_granted(client, namespace, account));
    let granted = match try_join_all(reviews).await {
        Ok(granted) => granted,
        Err(error) if error.status == Some(403) => {
            return Finding::skip(
                "rbac",
                "not checked, as you may not create SubjectAccessReviews",
            );
        }
        Err(error) => return Finding::skip("rbac", format!("not checked: {error}")),
    };
    let missing = rights.iter().zip(granted).filter(|(_, is_granted)| !is_granted);
    let missing: Vec<_> = missing.map(|(right, _)| right.in_words()).collect();
    let who = format!("ServiceAccount {namespace}/{account}");
    if missing.is_empty() {
        return Finding::ok("rbac", format!("{who} has the {} rights that it needs", rights.len()));
    }
    let fix = "restore the release's roles and bindings: run `helm upgrade`, or apply the manifests again";
    Finding::fail("rbac", format!("{who} may not {}", missing.join("; ")), fix)
}

impl Right {
    async fn is_granted(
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

    fn in_words(&self) -> String {
        let resource = self.resource.split('.').next().unwrap_or_default();
        let scope = if self.namespace.is_empty() { "" } else { "in" };
        let words = [self.verb, resource, &self.name, scope, &self.namespace];
        words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }
}
