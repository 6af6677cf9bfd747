//! Whether the installation's ServiceAccount may make each call that its flags lead to.

use futures::future::try_join_all;
use kube::Client;

use super::finding::Finding;
use crate::installation::Installation;

pub async fn check(client: &Client, installation: &Installation) -> Finding {
    let permissions = installation.needed_permissions();
    let reviews = permissions.iter().map(|permission| permission.is_granted(client, installation));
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
    let missing = permissions.iter().zip(granted).filter(|(_, is_granted)| !is_granted);
    let missing: Vec<_> = missing.map(|(permission, _)| permission.in_words()).collect();
    let who = format!("ServiceAccount {}/{}", installation.namespace, installation.service_account);
    if missing.is_empty() {
        return Finding::ok(
            "rbac",
            format!("{who} has the {} permissions that it needs", permissions.len()),
        );
    }
    let fix = "restore the installation's roles and bindings: run `helm upgrade`, or apply the manifests again";
    Finding::fail("rbac", format!("{who} may not {}", missing.join("; ")), fix)
}
