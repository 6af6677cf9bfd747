//! The Secret that a release filled is still served from, and renewed in the same format.
//!
//! A replica judges certificates by the API server's `Date` header, so a stand-in with a stopped
//! clock keeps the fixture valid for ever. By the real clock its keys have long expired.

use std::sync::Arc;

use axum::Json;
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use harness::{Metrics, Port, Process, command, eventually, http_client, scratch, write_file};
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::surface::parsed_fixture;
use crate::common::BINARY;

/// When the fixture was issued, for 30 days and for this name.
const ISSUED: Timestamp = Timestamp::constant(1_262_304_000, 0);
const NAME: &str = "proxmox-node-webhook.kube-system.svc";

type Object = Arc<Mutex<Value>>;

fn day(number: i64) -> Timestamp {
    ISSUED + SignedDuration::from_hours(24 * number)
}

fn decoded(field: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(field.as_str().unwrap()).unwrap()).unwrap()
}

fn stand_in(now: Timestamp, secret: &Object, webhooks: &Object) -> axum::Router {
    let date = [("date", now.strftime("%a, %d %b %Y %T GMT").to_string())];
    let serve = |object: &Object| {
        let (object, date) = (object.clone(), date.clone());
        let answer = async move |patch: String| {
            let mut object = object.lock().await;
            json_patch::merge(&mut object, &serde_json::from_str(&patch).unwrap_or(json!({})));
            (date, Json(object.clone()))
        };
        get(answer.clone()).patch(answer)
    };
    let configuration = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/hooks";
    axum::Router::new()
        .route("/api/v1/namespaces/own/secrets/tls", serve(secret))
        .route(configuration, serve(webhooks))
}

/// Runs a replica until it serves a certificate and has set the caBundle. Returns the Secret's
/// data by then, and when that certificate ends.
async fn run_on(now: Timestamp, released: &Value, flags: &[&str]) -> (Value, Timestamp) {
    let secret = Object::new(released.clone().into());
    let hooks = json!({"metadata": {"resourceVersion": "1"}, "webhooks": [{"name": "create"}]});
    let hooks = Object::new(hooks.into());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let serving = axum::serve(listener, stand_in(now, &secret, &hooks));
    let _serving = JoinSet::from_iter([serving.into_future()]);

    let (folder, [proxmox, webhook, admin]) = (scratch(), [(); 3].map(|()| Port::reserve()));
    let kubeconfig = json!({
        "current-context": "own",
        "contexts": [{"name": "own", "context": {"cluster": "own"}}],
        "clusters": [{"name": "own", "cluster": {"server": server}}],
    });
    let ca = decoded(&released["data"]["ca.crt"]);
    let config = json!({"clusters": [{
        "region": "lab", "url": format!("https://{}", proxmox.address()), "ca_data": ca,
        "token_id": "any@pve!any", "token_secret": "any",
    }]});
    let mut run = command(BINARY);
    run.args(["run", "--namespace=own", "--tls-secret=tls", "--webhook-config=hooks"]).args(flags);
    run.arg("--config").arg(write_file(folder.path(), "config", config.to_string()));
    run.arg("--kubeconfig").arg(write_file(folder.path(), "kubeconfig", kubeconfig.to_string()));
    run.arg(format!("--listen={}", webhook.address()));
    run.arg(format!("--admin-listen={}", admin.address()));
    let replica = Process::spawn("replica", run);

    let http = http_client(&ca);
    let (bundle, end) = eventually("a certificate is served and trusted", async || {
        replica.assert_running();
        let answer = http.get(format!("http://{}/metrics", admin.address())).send().await.ok()?;
        let metrics = Metrics { text: answer.text().await.ok()? };
        let end = metrics.sum("proxmox_node_webhook_certificate_expiry_timestamp_seconds", &[]);
        let bundle = hooks.lock().await["webhooks"][0]["clientConfig"]["caBundle"].clone();
        (end > 0.0 && bundle.is_string()).then_some((bundle, end as i64))
    })
    .await;
    assert_eq!(decoded(&bundle), ca, "the released CA is no longer the one that is trusted");
    let data = secret.lock().await["data"].clone();
    (data, Timestamp::from_second(end).unwrap())
}

#[tokio::test]
async fn the_released_secret_is_served_as_it_is() {
    let released: Value = parsed_fixture("tls-secret.json");
    let (data, end) = run_on(day(1), &released, &["--tls-dns-name", NAME]).await;
    for (key, value) in released["data"].as_object().unwrap() {
        assert_eq!(&data[key], value, "{key}");
    }
    assert_eq!(end, day(30));
}

#[tokio::test]
async fn the_released_ca_renews_under_the_same_keys() {
    let mut released: Value = parsed_fixture("tls-secret.json");
    // Left out, to see them written.
    let data = released["data"].as_object_mut().unwrap();
    let [version, ..] = ["version", "tls.crt", "tls.key"].map(|key| data.remove(key).unwrap());
    let flags = ["--tls-dns-name=other.example", "--tls-leaf-lifetime=48h"];
    let (data, end) = run_on(day(40), &released, &flags).await;

    assert_eq!((&data["version"], end), (&version, day(42)));
    for key in ["ca.crt", "ca.key"] {
        assert_eq!(data[key], released["data"][key], "{key}");
    }
    assert!(decoded(&data["tls.key"]).starts_with("-----BEGIN PRIVATE KEY-----"));
    let leaf = CertificateDer::from_pem_slice(decoded(&data["tls.crt"]).as_bytes()).unwrap();
    assert!(String::from_utf8_lossy(&leaf).contains("other.example"), "--tls-dns-name");
}
