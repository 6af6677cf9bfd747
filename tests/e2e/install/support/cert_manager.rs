//! Does for the rendered resources what cert-manager's controller and cainjector do.

use base64::prelude::{BASE64_STANDARD, Engine};
use harness::{Client, eventually};
use serde_json::{Value, json};

use super::{Installation, WEBHOOK_CONFIGURATIONS, items, text};
use crate::common::in_both_webhooks;

const GROUP: &str = "/apis/cert-manager.io/v1";

pub async fn define_resources(admin: &Client) {
    for (kind, plural) in [("Issuer", "issuers"), ("Certificate", "certificates")] {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({
            "name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema},
        });
        let definition = json!({
            "metadata": {"name": format!("{plural}.cert-manager.io")},
            "spec": {
                "group": "cert-manager.io",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [version],
            },
        });
        admin.upsert("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition).await;
        eventually("the resource is in discovery", async || {
            let served = admin.get(GROUP).await.body;
            items(&served["resources"]).iter().any(|resource| resource["name"] == plural)
        })
        .await;
    }
}

/// Issues or renews the Certificate that the webhook configuration names, and injects its CA.
/// Returns the certificate.
pub async fn issue(installation: &Installation) -> String {
    let admin = installation.scenario.admin();
    let configuration = installation.webhook_configuration().await;
    let source = text(&configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]);
    let (namespace, name) = source.split_once('/').expect("NAMESPACE/NAME");
    let resources = format!("{GROUP}/namespaces/{namespace}");
    let spec =
        admin.get(&format!("{resources}/certificates/{name}")).await.success()["spec"].take();
    assert_chain(admin, &resources, &spec).await;

    let authority = installation.scenario.authority();
    let leaf = authority.issue(&items(&spec["dnsNames"]).iter().map(text).collect::<Vec<_>>());
    let data = json!({"tls.crt": leaf.certificate, "tls.key": leaf.key, "ca.crt": authority.pem()});
    installation.put_secret(text(&spec["secretName"]), data).await;
    let path = format!("{WEBHOOK_CONFIGURATIONS}/{}", text(&configuration["metadata"]["name"]));
    let injection =
        in_both_webhooks("clientConfig/caBundle", BASE64_STANDARD.encode(authority.pem()));
    admin.patch(&path, &injection).await.success();
    leaf.certificate
}

/// The leaf's Issuer must sign with the Secret of a self-signed CA Certificate.
async fn assert_chain(admin: &Client, resources: &str, leaf: &Value) {
    let issuer_of = async |certificate: &Value| {
        assert_eq!(certificate["issuerRef"]["kind"], "Issuer");
        let name = text(&certificate["issuerRef"]["name"]);
        admin.get(&format!("{resources}/issuers/{name}")).await.success()["spec"].take()
    };
    let signer = issuer_of(leaf).await["ca"]["secretName"].take();
    let certificates = admin.list(&format!("{resources}/certificates")).await;
    let mut specs = certificates.iter().map(|certificate| &certificate["spec"]);
    let ca = specs.find(|spec| spec["secretName"] == signer).expect("the CA's Certificate");
    assert_eq!(ca["isCA"], true);
    assert_eq!(issuer_of(ca).await, json!({"selfSigned": {}}));
}
