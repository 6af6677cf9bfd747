//! Trial Nodes, which go through the API server's admission and are not stored.

use std::time::Duration;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhook;
use k8s_openapi::api::core::v1::Node;
use kube::api::{ApiResource, DynamicObject, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::finding::Finding;
use crate::config::Config;
use crate::domain::keys;
use crate::installation::Installation;
use crate::kubernetes::{Error, call_within};
use crate::settings::ProviderForm;

/// The API server waits for a webhook for 30 s at most.
const LONGEST_TRIAL: Duration = Duration::from_secs(35);
const UNANSWERED: &str = "unanswered";

/// `entry` is the webhook for creating Nodes.
pub async fn check(
    client: &Client,
    installation: &Installation,
    entry: Option<&MutatingWebhook>,
    config: Option<&Config>,
) -> Vec<Finding> {
    let mut findings = vec![round_trip(client, installation, entry).await];
    // The trial Node has no guest, so the webhook has given it no providerID.
    let id = config.filter(|_| installation.controllers().cloud_node).and_then(sample_provider_id);
    if findings[0].status == super::Status::Ok
        && id.is_some()
        && let Err(error) = create(client, entry, id).await
        && error.status.is_some_and(|status| (400..500).contains(&status) && status != 429)
    {
        findings.push(Finding::fail(
            "dry-run",
            format!("the API server refuses a new Node that has our providerID: {error}"),
            "let the policy or webhook that it names allow spec.providerID, or set \
             features.provider: none. Until then no Node that has a guest can register",
        ));
    }
    findings
}

fn sample_provider_id(config: &Config) -> Option<String> {
    match config.settings.features.provider {
        ProviderForm::Vmid => {
            Some(format!("proxmox://{}/999999999", config.clusters.first()?.region))
        }
        ProviderForm::Uuid => Some("proxmox://00000000-0000-4000-8000-000000000001".into()),
        ProviderForm::None => None,
    }
}

async fn create(
    client: &Client,
    entry: Option<&MutatingWebhook>,
    provider_id: Option<String>,
) -> Result<DynamicObject, Error> {
    // A dynamic object keeps the large `Node` type out of the binary.
    let nodes = ApiResource::erase::<Node>(&());
    let name = format!("proxmox-node-webhook-doctor-{:08x}", fastrand::u32(..));
    let mut node =
        DynamicObject::new(&name, &nodes).data(json!({"spec": {"providerID": provider_id}}));
    node.metadata.labels = entry.and_then(|it| it.object_selector.clone()?.match_labels);
    node.annotations_mut().insert(keys::PROBE.into(), UNANSWERED.into());
    let dry_run = PostParams { dry_run: true, field_manager: None };
    call_within(LONGEST_TRIAL, Api::all_with(client.clone(), &nodes).create(&dry_run, &node)).await
}

/// The webhook fails open, so only its mark on the answer shows that it was reached.
async fn round_trip(
    client: &Client,
    installation: &Installation,
    entry: Option<&MutatingWebhook>,
) -> Finding {
    let mark = match create(client, entry, None).await {
        Ok(node) => node.annotations().get(keys::PROBE).cloned().unwrap_or_default(),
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
