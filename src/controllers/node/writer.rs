//! The only code that writes Nodes. Every write names the revision that it was decided on.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::domain::{Node, Reason, differences, keys};
use crate::kubernetes::{self, Events, Leadership, NodeStore, PartialNode, call};
use crate::settings::PolicySettings;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("something changed since the decision")]
    Conflict,
    #[error("this replica can no longer be sure that it leads")]
    NotLeader,
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Main,
    Status,
}

/// The model test has its own.
pub trait Writer: Send + Sync {
    /// Applies a JSON merge patch, and answers with the stored Node.
    fn merge<'a>(
        &'a self,
        name: &'a str,
        part: Part,
        patch: Value,
    ) -> BoxFuture<'a, Result<Node, WriteError>>;
    fn delete<'a>(&'a self, node: &'a Node) -> BoxFuture<'a, Result<(), WriteError>>;
    fn announce(&self, node: &Node, reason: &Reason);
}

/// The addresses go before the taint. Either patch can fail alone, so each has its own annotations.
pub async fn patch(
    writer: &dyn Writer,
    before: &Node,
    after: &Node,
    nodes: &NodeStore,
) -> Result<(), WriteError> {
    let mut annotations = differences(&before.annotations, &after.annotations);
    let mut patches = Vec::new();
    if before.addresses != after.addresses {
        let record = BTreeMap::from_iter(annotations.remove_entry(keys::OWNED_ADDRESSES));
        let status = json!({"addresses": after.addresses});
        patches
            .push((Part::Status, json!({"metadata": {"annotations": record}, "status": status})));
    }
    let mut main = Value::Null;
    let labels = differences(&before.labels, &after.labels);
    for (field, changes) in [("labels", labels), ("annotations", annotations)] {
        if !changes.is_empty() {
            main["metadata"][field] = json!(changes);
        }
    }
    if before.provider_id != after.provider_id {
        main["spec"]["providerID"] = json!(after.provider_id);
    }
    if before.taints != after.taints {
        main["spec"]["taints"] = json!(after.taints);
    }
    if !main.is_null() {
        patches.push((Part::Main, main));
    }
    let mut revision = before.resource_version.clone();
    for (part, mut patch) in patches {
        patch["metadata"]["resourceVersion"] = json!(revision);
        let stored = writer.merge(&before.name, part, patch).await?;
        revision.clone_from(&stored.resource_version);
        nodes.written(stored);
    }
    Ok(())
}

pub struct ApiWriter {
    api: Api<PartialNode>,
    policy: Arc<PolicySettings>,
    leadership: Leadership,
    events: Events,
}

impl ApiWriter {
    pub fn new(
        client: Client,
        policy: Arc<PolicySettings>,
        leadership: Leadership,
        events: Events,
    ) -> Self {
        Self { api: Api::all(client), policy, leadership, events }
    }

    async fn fenced<T>(
        &self,
        write: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, WriteError> {
        if !self.leadership.is_certain() {
            return Err(WriteError::NotLeader);
        }
        call(write).await.map_err(|error: kubernetes::Error| match error.status {
            Some(404 | 409) => WriteError::Conflict,
            _ => WriteError::Failed(error.to_string()),
        })
    }
}

impl Writer for ApiWriter {
    fn merge<'a>(
        &'a self,
        name: &'a str,
        part: Part,
        patch: Value,
    ) -> BoxFuture<'a, Result<Node, WriteError>> {
        Box::pin(async move {
            let params = PatchParams {
                field_manager: Some(env!("CARGO_PKG_NAME").into()),
                ..Default::default()
            };
            let patch = Patch::Merge(patch);
            let stored = match part {
                Part::Main => self.fenced(self.api.patch(name, &params, &patch)).await,
                Part::Status => self.fenced(self.api.patch_status(name, &params, &patch)).await,
            };
            Ok(stored?.into_node(&self.policy.settings))
        })
    }

    fn delete<'a>(&'a self, node: &'a Node) -> BoxFuture<'a, Result<(), WriteError>> {
        Box::pin(async move {
            let params = DeleteParams::default().preconditions(Preconditions {
                uid: Some(node.uid.clone()),
                resource_version: Some(node.resource_version.clone()),
            });
            self.fenced(self.api.delete(&node.name, &params)).await.map(drop)
        })
    }

    fn announce(&self, node: &Node, reason: &Reason) {
        self.events.send(node, reason);
    }
}
