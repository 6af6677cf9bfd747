//! Keeps a CA and a serving certificate in a Secret, and the CA in the webhook configuration.
//! Every replica runs this loop. There is no leader: each write names the revision that it replaces.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Map, json};
use tokio::time::Instant;

use super::stored::{self, Data, Stored};
use super::trust::{self, Bundle, Ca, Pace};
use super::{Certificates, FaultLog};
use crate::kubernetes::{Object, Revision};

pub const DEFAULT_LEAF_LIFETIME: Duration = Duration::from_hours(30 * 24);

const RETRY: Duration = Duration::from_secs(1);

pub struct SelfManaged {
    pub namespace: String,
    pub secret: String,
    pub dns_names: Vec<String>,
    pub webhook_config: String,
    pub leaf_lifetime: Duration,
}

/// Issues, renews and serves the certificate. Never returns.
pub async fn self_manage(client: kube::Client, options: SelfManaged, into: Certificates) {
    let pace = Pace::for_lifetime(options.leaf_lifetime);
    let mut replica = Replica {
        secret: Object::new(client.clone(), Some(&options.namespace), &options.secret),
        webhook_config: Object::new(client, None, &options.webhook_config),
        options,
        pace,
        into: into.clone(),
        serving: None,
        observed: None,
    };
    let mut faults = FaultLog::default();
    loop {
        let outcome = replica.reconcile().await;
        let pause =
            if matches!(outcome, Ok(Round::Settled)) { pace.poll } else { RETRY.min(pace.poll) };
        faults.record(&outcome.map(drop), &into);
        tokio::time::sleep(pause).await;
    }
}

enum Round {
    Settled,
    LookAgainSoon,
}

struct Replica {
    secret: Object<Secret>,
    webhook_config: Object<MutatingWebhookConfiguration>,
    options: SelfManaged,
    pace: Pace,
    into: Certificates,
    /// The CA of the certificate being served.
    serving: Option<Ca>,
    observed: Option<Observation>,
}

struct Observation {
    state: (Ca, Vec<Bundle>),
    since: Instant,
}

impl Replica {
    async fn reconcile(&mut self) -> Result<Round> {
        // In this order the Secret is never older than the caBundle, so a CA that another replica just added stays.
        let config = self.webhook_config.get().await;
        let secret = self.secret.get().await?;
        let Some(Stored { ca, leaf, .. }) = self.bring_up_to_date(&secret).await? else {
            return Ok(Round::LookAgainSoon);
        };
        if self.into.expires_at().is_some_and(|expiry| expiry < secret.read_at)
            && self.serving.as_ref() != Some(&ca)
        {
            self.serving = None;
        }
        if self.serving.as_ref() == Some(&ca) {
            // A renewal needs no new trust, so it goes ahead even if the webhook configuration is out of reach.
            self.into.serve(&leaf);
        }

        let config = config?;
        let webhooks = config.body.webhooks.as_deref().unwrap_or_default();
        let bundles =
            webhooks.iter().map(|it| it.client_config.ca_bundle.clone().unwrap_or_default());
        let bundles: Vec<_> = bundles.map(|pem| Bundle::decode(&pem.0)).collect();
        let unchanged_for = self.observe(&ca, &bundles);
        if trust::may_serve(&ca, self.serving.as_ref(), &bundles, unchanged_for, self.pace) {
            self.into.serve(&leaf);
            self.serving = Some(ca.clone());
        }

        let mut changes = Vec::new();
        for (webhook, bundle) in webhooks.iter().zip(&bundles) {
            let wanted = bundle.wanted(&ca, unchanged_for, self.pace);
            if wanted != *bundle {
                let client_config = json!({"caBundle": ByteString(wanted.encode())});
                changes.push(json!({"name": webhook.name, "clientConfig": client_config}));
            }
        }
        if changes.is_empty() {
            return Ok(Round::Settled);
        }
        if self.webhook_config.swap(&config, json!({"webhooks": changes})).await? {
            tracing::info!("set the caBundle of {}", self.webhook_config.title);
        }
        Ok(Round::LookAgainSoon)
    }

    /// The Secret's state, written first if need be. `None` if another replica wrote in between.
    async fn bring_up_to_date(&self, secret: &Revision<Secret>) -> Result<Option<Stored>> {
        let (title, kind) = (&self.secret.title, secret.body.type_.as_deref().unwrap_or_default());
        ensure!(
            kind == "Opaque",
            "{title} has type {kind:?}, so something else manages it; give --tls-secret an empty Opaque Secret"
        );
        let stored = stored::review(
            &data(secret),
            &self.options.dns_names,
            self.options.leaf_lifetime,
            secret.read_at,
        )
        .with_context(|| format!("cannot use {title}"))?;
        if let Some(update) = &stored.update {
            let encode = |(key, text): (String, String)| (key, json!(ByteString(text.into())));
            let data: Map<_, _> = update.data.clone().into_iter().map(encode).collect();
            if !self.secret.swap(secret, json!({"data": data})).await? {
                return Ok(None);
            }
            tracing::info!(expires = %stored.leaf.parsed.not_after, "stored a new certificate in {title}: {}", update.reason);
        }
        Ok(Some(stored))
    }

    /// How long this replica has seen this CA with these bundles.
    fn observe(&mut self, ca: &Ca, bundles: &[Bundle]) -> Duration {
        let state = (ca.clone(), bundles.to_vec());
        self.observed.take_if(|observed| observed.state != state);
        self.observed
            .get_or_insert_with(|| Observation { state, since: Instant::now() })
            .since
            .elapsed()
    }
}

fn data(secret: &Revision<Secret>) -> Data {
    let entries = secret.body.data.clone().into_iter().flatten();
    entries.map(|(key, bytes)| (key, String::from_utf8(bytes.0).unwrap_or_default())).collect()
}
