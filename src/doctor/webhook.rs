//! The webhook's configuration, its certificate, and a dry run through the API server.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use kube::Client;
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use serde_json::{Value, json};
use url::Url;

use super::finding::Finding;
use crate::domain::keys;
use crate::installation::{Installation, OURS, items, text, volumes};
use crate::kubernetes::{call_within, get, send};
use crate::pki::Certificate;
use crate::util::some_of;

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const RESTORE: &str = "run `helm upgrade`, or apply the manifests again";
/// The API server waits for a webhook for 30 s at most.
const LONGEST_PROBE: Duration = Duration::from_secs(35);
const UNANSWERED: &str = "unanswered";
/// The ways in which a rule can name each resource.
const NODES: &[&str] = &["nodes", "*", "*/*"];
const STATUS: &[&str] = &["nodes/status", "nodes/*", "*/status", "*/*"];

pub async fn check(client: &Client, installation: &Installation) -> Vec<Finding> {
    if installation.has_switch("--no-webhook") {
        let detail = "turned off, so Nodes get their labels just after they register";
        return vec![Finding::skip("webhook", detail)];
    }
    let list = match get(client, &format!("{CONFIGURATIONS}?{OURS}")).await {
        Ok(list) => list,
        Err(error) => return vec![Finding::skip("webhook", format!("not checked: {error}"))],
    };
    let is_installations = |entry: &Value| {
        let namespace = entry["clientConfig"]["service"]["namespace"].as_str();
        namespace.is_none_or(|namespace| namespace == installation.namespace)
    };
    let Some(own) = items(&list["items"]).find(|it| items(&it["webhooks"]).any(is_installations))
    else {
        let detail =
            "the installation has no MutatingWebhookConfiguration, so Nodes register unlabelled";
        return vec![Finding::fail("webhook", detail, RESTORE)];
    };
    let mut entries: Vec<_> = items(&own["webhooks"]).collect();
    let creating = entries.iter().copied().find(|entry| covers(entry, NODES, "CREATE"));
    let mut findings = vec![configuration(&text(&own["metadata"]["name"]), &entries)];
    entries.dedup_by_key(|entry| entry["clientConfig"].clone());
    for entry in entries {
        findings.push(certificate(client, installation, entry).await);
    }
    findings.push(probe(client, installation, creating.unwrap_or(&Value::Null)).await);
    findings
}

fn covers(entry: &Value, spellings: &[&str], operation: &str) -> bool {
    let has =
        |list: &Value, any_of: &[&str]| items(list).any(|it| any_of.iter().any(|one| it == one));
    items(&entry["rules"]).any(|rule| {
        has(&rule["resources"], spellings) && has(&rule["operations"], &[operation, "*"])
    })
}

fn configuration(name: &str, entries: &[&Value]) -> Finding {
    let title = format!("MutatingWebhookConfiguration {name}");
    if entries.iter().any(|entry| entry["failurePolicy"] != "Ignore") {
        let detail =
            format!("{title} has failurePolicy Fail, so Nodes are blocked while the pods are down");
        return Finding::fail("webhook", detail, format!("set it to Ignore: {RESTORE}"));
    }
    for (resource, operation, what) in [
        (NODES, "CREATE", "creating Nodes"),
        (NODES, "UPDATE", "updating Nodes"),
        (STATUS, "UPDATE", "nodes/status, through which kubelets change labels"),
    ] {
        if !entries.iter().any(|entry| covers(entry, resource, operation)) {
            return Finding::fail("webhook", format!("{title} has no rule for {what}"), RESTORE);
        }
    }
    let timeouts = entries.iter().filter_map(|entry| entry["timeoutSeconds"].as_u64());
    Finding::ok("webhook", format!("{title} fails open after {}s", timeouts.max().unwrap_or(0)))
}

/// Judges the stored certificate as the API server judges the one that is served.
async fn certificate(client: &Client, installation: &Installation, entry: &Value) -> Finding {
    let (stored, fix, command) = match installation.flag("--tls-secret") {
        Some(secret) => (
            volumes::read_secret(client, &installation.own_namespace(), secret, "tls.crt").await,
            "the pods keep the certificate and the caBundle themselves; see why they cannot:",
            installation.logs_command(),
        ),
        None => (
            installation
                .read_file(client, &installation.flag("--tls-cert-file").unwrap_or_default())
                .await,
            "issue one for the Service's name, with its CA in tls.caBundle. With cert-manager, see:",
            format!("kubectl -n {} describe certificates", installation.namespace),
        ),
    };
    let fail = |detail: String| Finding::fail("certificate", detail, fix).run([command.clone()]);
    let bundle = entry["clientConfig"]["caBundle"].as_str().unwrap_or_default();
    let roots = certificates(&BASE64_STANDARD.decode(bundle).unwrap_or_default());
    if roots.is_empty() {
        return fail("the webhook's caBundle is empty, so the API server trusts no pod".into());
    }
    let (chain, origin) = match stored {
        Ok((pem, origin)) => (certificates(&pem), origin),
        Err(why) if why.is_absent => return fail(format!("the serving certificate {why}")),
        Err(why) => return Finding::skip("certificate", format!("not checked, as it {why}")),
    };
    let Some(leaf) = chain.first().and_then(|der| Certificate::parse(der)) else {
        return fail(format!("the {origin} holds no certificate"));
    };
    let (name, day) = (server_name(entry), leaf.last_day());
    let problem = match verify(&chain, roots, &name) {
        Ok(()) if leaf.ends_soon() => {
            let detail = format!("that in the {origin} ends on {day}, and was not renewed");
            return Finding::warn("certificate", detail, fix).run([command]);
        }
        Ok(()) => return Finding::ok("certificate", format!("for {name}, good until {day}")),
        Err(_) if leaf.has_expired() => format!("expired on {day}"),
        Err(why) if why.contains("not valid for name") => {
            format!("is for {}, not for {name}", some_of(&leaf.names))
        }
        Err(why) => {
            format!("is issued by {}, which the caBundle does not vouch for ({why})", leaf.issuer)
        }
    };
    fail(format!("that in the {origin} {problem}"))
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).map_while(Result::ok).collect()
}

fn server_name(entry: &Value) -> String {
    let (config, service) = (&entry["clientConfig"], &entry["clientConfig"]["service"]);
    match config["url"].as_str().and_then(|url| Url::parse(url).ok()) {
        Some(url) => url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
        None => format!("{}.{}.svc", text(&service["name"]), text(&service["namespace"])),
    }
}

fn verify(chain: &[CertificateDer], roots: Vec<CertificateDer>, name: &str) -> Result<(), String> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots);
    let verifier =
        WebPkiServerVerifier::builder_with_provider(Arc::new(store), crate::pki::provider().into())
            .build();
    let verifier = verifier.map_err(|error| error.to_string())?;
    let name = ServerName::try_from(name).map_err(|error| error.to_string())?;
    let (leaf, rest) = chain.split_first().ok_or("no certificate")?;
    let verdict = verifier.verify_server_cert(leaf, rest, &name, &[], UnixTime::now());
    verdict.map(drop).map_err(|error| error.to_string())
}

/// The webhook fails open, so only its mark on the answer shows that it was reached.
async fn probe(client: &Client, installation: &Installation, entry: &Value) -> Finding {
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {
        "name": format!("proxmox-node-webhook-doctor-{:08x}", fastrand::u32(..)),
        "labels": entry["objectSelector"]["matchLabels"],
        "annotations": {keys::PROBE: UNANSWERED},
    }});
    let request = send::<Value>(client, Method::POST, "/api/v1/nodes?dryRun=All", node.to_string());
    let mark = match call_within(LONGEST_PROBE, request).await {
        Ok(node) => text(&node["metadata"]["annotations"][keys::PROBE]),
        Err(error) if error.status == Some(403) && error.to_string().contains("cannot create") => {
            return Finding::skip("dry-run", "not tried, as you may not create Nodes");
        }
        Err(error) => {
            let detail = format!("the API server refuses a new Node: {error}");
            return Finding::fail(
                "dry-run",
                detail,
                "repair or remove the webhook or policy that it names",
            );
        }
    };
    let finding = match mark.split_once(": ").unwrap_or((&mark, "")) {
        (UNANSWERED, _) => Finding::fail(
            "dry-run",
            "the API server admitted a Node without an answer from the webhook",
            "check that a pod is ready, and that the control plane can reach the pods' HTTPS port \
             (NetworkPolicy, firewall, CNI). The API server logs the cause as \"failing open\"",
        ),
        ("unknown", why) => Finding::fail(
            "dry-run",
            format!("the webhook answers, but cannot look for a guest: {why}"),
            "the pods themselves must reach Proxmox; restart them if their Secret has changed",
        ),
        _ => {
            return Finding::ok(
                "dry-run",
                "a trial Node went through the API server to the webhook and back",
            );
        }
    };
    finding.run([installation.logs_command()])
}
