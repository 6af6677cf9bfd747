//! Install, run, upgrade and uninstall, in each TLS mode, with Helm and with kubectl.

use serde_json::{Value, json};

use super::support::{Installation, PRODUCT, Pod, Release, cert_manager, in_repository};
use crate::common::{assert_complete, in_both_webhooks};

#[tokio::test]
async fn helm_with_a_self_managed_certificate() {
    let it = Installation::prepare(Release::Renamed).await;
    let notes = it.install(json!({})).await;
    assert!(notes.contains(&format!("-n {} rollout status deployment/{}", it.namespace, it.name)));
    assert_eq!(it.get(&it.self_managed_secret_path()).await["data"], Value::Null);
    assert_eq!(it.ca_bundle().await, "");

    let pod = it.start().await;
    let stored = it.get(&it.self_managed_secret_path()).await["data"].take();
    let pod = upgrade(&it, pod, json!({})).await;
    assert_eq!(it.get(&it.self_managed_secret_path()).await["data"], stored);
    uninstall(&it, pod).await;
}

#[tokio::test]
async fn helm_with_cert_manager() {
    let it = Installation::prepare(Release::Renamed).await;
    let values = json!({"tls": {"mode": "cert-manager"}});
    it.install(values.clone()).await;
    let pod = start_before_the_certificate(&it, cert_manager::issue(&it)).await;
    uninstall(&it, upgrade(&it, pod, values).await).await;
}

#[tokio::test]
async fn helm_with_an_existing_secret() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(it.existing_tls("mine")).await;
    let pod = start_before_the_certificate(&it, it.put_certificate("mine")).await;
    uninstall(&it, upgrade(&it, pod, it.existing_tls("mine")).await).await;
}

#[tokio::test]
async fn helm_changes_from_each_mode_to_the_next() {
    let it = Installation::prepare(Release::Default).await;
    it.put_certificate("mine").await;
    let cert_manager = json!({"tls": {"mode": "cert-manager"}});
    for values in [json!({}), it.existing_tls("mine"), cert_manager.clone(), json!({})] {
        it.install(values.clone()).await;
        if values == cert_manager {
            cert_manager::issue(&it).await;
        }
        let pod = it.start().await;
        it.join().await;
        pod.stop().await;
    }
}

#[tokio::test]
async fn helm_without_the_webhook_runs_the_controller_alone() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(json!({"webhook": {"enabled": false}})).await;
    assert_eq!(it.scenario.admin().get(&it.webhook_path()).await.status, 404);
    let pod = it.spawn_pod().await;
    pod.until_ready().await;
    assert_the_controller_works(&it).await;
}

#[tokio::test]
async fn kubectl_applies_the_plain_manifests() {
    let it = apply("webhook").await;
    let pod = it.start().await;
    delete(&it, pod, "webhook").await;
}

#[tokio::test]
async fn kubectl_applies_the_cert_manager_overlay() {
    let it = apply("certs").await;
    assert!(!it.objects().await.contains("-tls"), "the self-managed Secret and roles must go");
    let pod = start_before_the_certificate(&it, cert_manager::issue(&it)).await;
    delete(&it, pod, "certs").await;
}

async fn start_before_the_certificate(it: &Installation, issue: impl Future) -> Pod {
    let pod = it.spawn_pod().await;
    assert_the_controller_works(it).await;
    assert_eq!(pod.probe("livenessProbe").await, Some(200));
    assert_eq!(pod.probe("readinessProbe").await, Some(503));
    issue.await;
    pod.sync_volumes().await;
    it.route(&[&pod]).await;
    pod
}

async fn assert_the_controller_works(it: &Installation) {
    let (vmid, kubelet) = it.new_machine();
    assert!(!kubelet.register().await.is_bound());
    assert_complete(&kubelet.until_initialized().await, it.scenario.pve(), vmid);
}

/// A changed configuration must change the pod template, keep the caBundle and take effect.
async fn upgrade(it: &Installation, old: Pod, mut values: Value) -> Pod {
    let (before, ca_bundle) = (it.pod_template().await, it.ca_bundle().await);
    assert_restricted(it, &before).await;
    old.stop().await;

    values["config"] = json!({"features": {"provider": "none"}});
    it.install(values).await;
    assert_ne!(it.pod_template().await, before);
    assert_eq!(it.ca_bundle().await, ca_bundle);
    let new = it.start().await;
    let born = it.new_machine().1.register().await;
    assert_eq!((born.zone(), born.provider_id()), (Some("pve2"), None));
    new
}

async fn assert_restricted(it: &Installation, template: &Value) {
    let create = async |spec: &Value| {
        let pod = json!({"metadata": {"name": "probe"}, "spec": spec});
        it.scenario.admin().post(&it.path("pods?dryRun=All"), &pod).await
    };
    create(&template["spec"]).await.success();
    let mut laxer = template["spec"].clone();
    laxer["securityContext"]["runAsNonRoot"] = false.into();
    assert_eq!(create(&laxer).await.status, 403, "the level must be enforced");
}

async fn uninstall(it: &Installation, pod: Pod) {
    let (_, kubelet) = it.new_machine();
    kubelet.register().await;
    let before = kubelet.until_initialized().await;
    pod.stop().await;
    it.uninstall().await;
    assert_eq!(it.objects().await, "");
    assert_eq!(kubelet.node().await.labels(), before.labels());
}

async fn apply(directory: &str) -> Installation {
    let it = Installation::prepare(Release::Default).await;
    cert_manager::define_resources(it.scenario.admin()).await;
    it.put_secret(PRODUCT, json!({"config.yaml": it.config().to_string()})).await;
    kustomize(&it, "apply", directory).await;
    let port = it.service.address().port();
    let admin = it.scenario.admin();
    for (field, value) in [("clientConfig/service/port", port), ("timeoutSeconds", 30)] {
        admin.patch(&it.webhook_path(), &in_both_webhooks(field, value)).await.success();
    }
    let service = json!([{"op": "replace", "path": "/spec/ports/0/port", "value": port}]);
    admin.patch(&it.service_path(), &service).await.success();
    it
}

/// Shows that the installation works, that applying again keeps its caBundle, and removes it.
async fn delete(it: &Installation, pod: Pod, directory: &str) {
    it.join().await.1.until_initialized().await;
    drop(pod);
    // Its port was changed for loopback, and would not merge.
    it.scenario.admin().delete(&it.service_path()).await.success();
    let ca_bundle = it.ca_bundle().await;
    kustomize(it, "apply", directory).await;
    assert_eq!(it.ca_bundle().await, ca_bundle);
    kustomize(it, "delete", directory).await;
    assert_eq!(it.objects().await, "");
}

async fn kustomize(it: &Installation, verb: &str, directory: &str) {
    it.scenario.api_server().kubectl(&[verb, "-k", &in_repository(directory)]).await.success();
}
