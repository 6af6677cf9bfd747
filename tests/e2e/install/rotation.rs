//! No Node misses its labels while certificates change or pods restart.

use std::cell::Cell;
use std::time::Duration;

use harness::{Link, eventually};
use serde_json::{Value, json};

use super::support::{Installation, Pod, Release, cert_manager, decode, der, served_certificate};
use crate::common::in_both_webhooks;

#[tokio::test]
async fn a_secret_volume_changes_by_symlink_swap() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(json!({"tls": {"mode": "cert-manager"}})).await;
    cert_manager::issue(&it).await;
    let pods = two_pods(&it).await;

    while_nodes_register(&it, Connections::New, async {
        for _ in 0..3 {
            let renewed = cert_manager::issue(&it).await;
            for pod in &pods {
                pod.sync_volumes().await;
                until_serving(&it, pod, async || renewed.clone()).await;
            }
        }
    })
    .await;
}

#[tokio::test]
async fn two_replicas_agree_on_a_ca_and_renew_the_leaf() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(json!({"tls": {"lifetime": "15s"}})).await;
    let pods = two_pods(&it).await;
    let ca = stored(&it, "ca.crt").await;

    while_nodes_register(&it, Connections::New, async {
        for _ in 0..2 {
            let old = stored(&it, "tls.crt").await;
            eventually("a renewal", async || stored(&it, "tls.crt").await != old).await;
            until_all_serve_the_stored(&it, &pods).await;
        }
    })
    .await;
    assert_eq!(stored(&it, "ca.crt").await, ca);
    assert_eq!(der(&it.ca_bundle().await), der(&ca));
    assert_eq!(it.ca_bundle().await.matches("BEGIN").count(), 1);
}

#[tokio::test]
async fn emptying_the_secret_starts_afresh_and_a_lost_ca_bundle_comes_back() {
    let it = Installation::prepare(Release::Renamed).await;
    // The steps of a change of CA shrink with the lifetime.
    it.install(json!({"tls": {"lifetime": "16s"}})).await;
    let pods = two_pods(&it).await;
    let (admin, old) = (it.scenario.admin(), stored(&it, "ca.crt").await);
    let until_only_the_stored_ca_is_trusted = async || {
        eventually("the caBundle is the stored CA", async || {
            let (bundle, ca) = (it.ca_bundle().await, stored(&it, "ca.crt").await);
            ca != old && !ca.is_empty() && bundle == ca
        })
        .await;
    };

    while_nodes_register(&it, Connections::New, async {
        admin.patch(&it.self_managed_secret_path(), &json!({"data": Value::Null})).await.success();
        until_only_the_stored_ca_is_trusted().await;
        until_all_serve_the_stored(&it, &pods).await;
    })
    .await;

    let loss = in_both_webhooks("clientConfig/caBundle", Value::Null);
    admin.patch(&it.webhook_path(), &loss).await.success();
    until_only_the_stored_ca_is_trusted().await;
}

#[tokio::test]
async fn a_rolling_restart_replaces_both_pods() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(json!({"webhook": {"shutdownDelay": "3s"}})).await;
    let [first, second] = two_pods(&it).await;

    let _new = while_nodes_register(&it, Connections::Kept, async {
        let replace = async |old: &Pod, other: &Pod| {
            let new = it.spawn_pod().await;
            // A pod gets its signal while the Service still sends to it. Until that ends, nothing
            // may wait for the API server, or the shutdown delay could run out.
            old.process.signal("TERM");
            tokio::time::sleep(Duration::from_millis(500)).await;
            it.service.set_targets(vec![other.port("https")]);
            assert!(old.process.exited().await.success());
            new.until_ready().await;
            it.set_endpoints(&[other, &new]).await;
            new
        };
        let third = replace(&first, &second).await;
        (replace(&second, &third).await, third)
    })
    .await;
    it.join().await.1.until_initialized().await;
}

/// Both start at once, so that they race for the empty Secret.
async fn two_pods(it: &Installation) -> [Pod; 2] {
    let (first, second) = tokio::join!(it.spawn_pod(), it.spawn_pod());
    it.route(&[&first, &second]).await;
    [first, second]
}

async fn stored(it: &Installation, key: &str) -> String {
    decode(&it.get(&it.self_managed_secret_path()).await["data"][key])
}

async fn until_all_serve_the_stored(it: &Installation, pods: &[Pod]) {
    for pod in pods {
        until_serving(it, pod, async || stored(it, "tls.crt").await).await;
    }
}

async fn until_serving(it: &Installation, pod: &Pod, expected: impl AsyncFn() -> String) {
    eventually("the pod serves the new certificate", async || {
        let (name, ca) = (it.dns_name(), it.ca_bundle().await);
        served_certificate(pod.port("https"), &name, &ca).await == Some(der(&expected().await))
    })
    .await;
}

#[derive(PartialEq)]
enum Connections {
    /// The API server's habit, which would hide a bad certificate.
    Kept,
    /// Every review needs a handshake.
    New,
}

/// Registers one Node after another until just after `change`, and asserts that each is born complete.
async fn while_nodes_register<T>(
    it: &Installation,
    connections: Connections,
    change: impl Future<Output = T>,
) -> T {
    const PAUSE: Duration = Duration::from_millis(100);
    let done = Cell::new(false);
    let registrations = async {
        loop {
            let last = done.get();
            if connections == Connections::New {
                it.service.set(Link::Closed);
            }
            tokio::time::sleep(PAUSE).await;
            it.service.set(Link::Up);
            it.join().await;
            if last {
                return;
            }
        }
    };
    let change = async {
        let outcome = change.await;
        done.set(true);
        outcome
    };
    tokio::join!(change, registrations).0
}
