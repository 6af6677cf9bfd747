//! Reads and compare-and-swaps the Secret and the webhook configuration.
//! They are handled as plain JSON, which keeps two large API types out of the binary and unknown fields intact.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http::{Method, StatusCode, header};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::{Value, json};

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Object {
    client: kube::Client,
    path: String,
    /// Kind and name, for messages.
    pub title: String,
}

pub struct Revision {
    pub body: Value,
    /// The API server's wall clock. It judges the certificate, and replicas with skewed clocks still agree on it.
    pub read_at: Timestamp,
}

impl Object {
    pub fn secret(client: kube::Client, namespace: &str, name: &str) -> Self {
        let path = format!("/api/v1/namespaces/{namespace}/secrets/{name}");
        Self { client, path, title: format!("Secret {namespace}/{name}") }
    }

    pub fn webhook_config(client: kube::Client, name: &str) -> Self {
        let path =
            format!("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{name}");
        Self { client, path, title: format!("MutatingWebhookConfiguration {name}") }
    }

    pub async fn get(&self) -> Result<Revision> {
        let (status, revision) =
            self.call(Method::GET, Vec::new()).await.with_context(|| self.cannot("get"))?;
        self.check("get", status, &revision.body)?;
        Ok(revision)
    }

    /// Applies a strategic merge patch if the object is still at `revision`, and returns whether it was.
    pub async fn swap(&self, revision: &Revision, mut patch: Value) -> Result<bool> {
        patch["metadata"] =
            json!({"resourceVersion": revision.body["metadata"]["resourceVersion"]});
        let (status, answer) = self
            .call(Method::PATCH, patch.to_string().into_bytes())
            .await
            .with_context(|| self.cannot("patch"))?;
        if status == StatusCode::CONFLICT {
            return Ok(false);
        }
        self.check("patch", status, &answer.body).map(|()| true)
    }

    async fn call(&self, method: Method, body: Vec<u8>) -> Result<(StatusCode, Revision)> {
        let query = if method == Method::PATCH { "?fieldManager=proxmox-node-webhook" } else { "" };
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}{query}", self.path))
            .header(header::CONTENT_TYPE, "application/strategic-merge-patch+json")
            .body(body.into())?;
        let exchange = async {
            let (head, body) = self.client.send(request).await?.into_parts();
            let date = head.headers.get(header::DATE);
            let read_at = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
            let body = match serde_json::from_slice(&body.collect_bytes().await?) {
                Ok(body) => body,
                Err(_) => bail!("the answer ({}) is not JSON", head.status),
            };
            Ok((head.status, Revision { body, read_at: read_at.unwrap_or_else(Timestamp::now) }))
        };
        tokio::time::timeout(DEADLINE, exchange)
            .await
            .map_err(|_| anyhow!("no answer in {DEADLINE:?}"))?
    }

    fn check(&self, verb: &str, status: StatusCode, body: &Value) -> Result<()> {
        let cause = match status {
            _ if status.is_success() => return Ok(()),
            StatusCode::NOT_FOUND => {
                "it does not exist; apply the chart or the manifests, which create it"
            }
            StatusCode::FORBIDDEN => "grant the ServiceAccount get and patch on it",
            // The message of a rejected patch can quote the patch, and so a key.
            _ => body["reason"].as_str().unwrap_or("see the API server's log"),
        };
        bail!("{} ({status}): {cause}", self.cannot(verb))
    }

    fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} {}", self.title)
    }
}
