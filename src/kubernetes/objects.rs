//! Reads and compare-and-swaps one named object. It patches, so that unknown fields stay intact.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use http::{StatusCode, header};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::api::{GetParams, Patch, PatchParams};
use kube::core::{Request, Status};
use kube::{Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{FIELD_MANAGER, call_within};

const DEADLINE: Duration = Duration::from_secs(10);

pub struct Object<K> {
    client: Client,
    collection: Request,
    name: String,
    /// Kind and name, for messages.
    pub title: String,
    kind: PhantomData<K>,
}

pub struct Revision<K> {
    pub body: K,
    /// The API server's wall clock. It judges the certificate, and replicas with skewed clocks still agree on it.
    pub read_at: Timestamp,
}

impl<K: Resource<DynamicType = ()> + DeserializeOwned> Object<K> {
    pub fn new(client: Client, namespace: Option<&str>, name: &str) -> Self {
        let scope = namespace.map(|it| format!("{it}/")).unwrap_or_default();
        let title = format!("{} {scope}{name}", K::kind(&()));
        let collection = Request::new(K::url_path(&(), namespace));
        Self { client, collection, name: name.into(), title, kind: PhantomData }
    }

    pub async fn get(&self) -> Result<Revision<K>> {
        let request = self.collection.get(&self.name, &GetParams::default())?;
        self.send("get", request).await?.with_context(|| format!("cannot get {}", self.title))
    }

    /// Applies a strategic merge patch if the object is still at `revision`, and returns whether it was.
    pub async fn swap(&self, revision: &Revision<K>, mut patch: Value) -> Result<bool> {
        patch["metadata"] = json!({"resourceVersion": revision.body.meta().resource_version});
        let params = PatchParams::apply(FIELD_MANAGER);
        let request = self.collection.patch(&self.name, &params, &Patch::Strategic(patch))?;
        Ok(self.send("patch", request).await?.is_some())
    }

    /// `None` for a conflict. `Api<K>` would hide the `Date` header.
    async fn send(
        &self,
        verb: &str,
        request: http::Request<Vec<u8>>,
    ) -> Result<Option<Revision<K>>> {
        let cannot = format!("cannot {verb} {}", self.title);
        let exchange = async {
            let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
            Ok((head, body.collect_bytes().await?))
        };
        let (head, body) = call_within(DEADLINE, exchange).await.context(cannot.clone())?;
        let date = head.headers.get(header::DATE);
        let read_at = date.and_then(|date| DateTimeParser::new().parse_timestamp(date).ok());
        let read_at = read_at.unwrap_or_else(Timestamp::now);
        // The parser's error, and the message of a rejected patch, can quote a key.
        let cause = match head.status {
            status if status.is_success() => match serde_json::from_slice(&body) {
                Ok(body) => return Ok(Some(Revision { body, read_at })),
                Err(_) => "the answer is no such object".into(),
            },
            StatusCode::CONFLICT => return Ok(None),
            StatusCode::NOT_FOUND => {
                "it does not exist; apply the chart or the manifests, which create it".into()
            }
            StatusCode::FORBIDDEN => "grant the ServiceAccount get and patch on it".into(),
            _ => serde_json::from_slice(&body)
                .map_or("see the API server's log".into(), |it: Status| it.reason),
        };
        bail!("{cannot} ({}): {cause}", head.status)
    }
}
