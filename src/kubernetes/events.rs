//! Kubernetes Events. They are sent in the background, and no Node waits for one.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::{Api, Client};
use tokio::sync::mpsc;

use super::call;
use crate::domain::{Node, Reason, Severity};

/// Beyond this, Events are dropped. The log has them all.
const MOST_WAITING: usize = 8192;

#[derive(Clone)]
pub struct Events(mpsc::Sender<Waiting>);

/// Far smaller than an `Event`.
struct Waiting {
    node: Arc<str>,
    uid: String,
    reason: Reason,
    at: Timestamp,
}

impl Events {
    /// The future does the sending. It ends when every handle is dropped and all is sent.
    pub fn new(client: Client, instance: String) -> (Self, impl Future<Output = ()>) {
        let (sender, mut queue) = mpsc::channel::<Waiting>(MOST_WAITING);
        let sending = async move {
            let (api, mut is_failing) = (Api::namespaced(client, "default"), false);
            while let Some(waiting) = queue.recv().await {
                let sent =
                    call(api.create(&Default::default(), &waiting.into_event(&instance))).await;
                // Not `LastError`: a refusal can name its Event, so each would look new.
                if let Some(error) = sent.as_ref().err().filter(|_| !is_failing) {
                    tracing::warn!("cannot create Events: {error}");
                }
                is_failing = sent.is_err();
            }
        };
        (Self(sender), sending)
    }

    pub fn send(&self, node: &Node, reason: &Reason) {
        let (node, uid, reason) = (node.name.clone(), node.uid.clone(), reason.clone());
        if self.0.try_send(Waiting { node, uid, reason, at: Timestamp::now() }).is_err() {
            tracing::debug!("dropped an Event, as {MOST_WAITING} are waiting");
        }
    }
}

impl Waiting {
    fn into_event(self, instance: &str) -> Event {
        let Self { node, uid, reason, at } = self;
        let is_warning = reason.code.severity() == Severity::Warning;
        let stem = node.get(..200).unwrap_or(&node).trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:x}{:04x}", at.as_nanosecond(), fastrand::u16(..));
        Event {
            metadata: ObjectMeta { name: Some(name), ..Default::default() },
            event_time: Some(MicroTime(at)),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
            action: Some(if reason.code.is_hold() { "Hold" } else { "Change" }.into()),
            reason: Some(reason.code.to_string()),
            note: Some(reason.detail),
            regarding: Some(ObjectReference {
                api_version: Some("v1".into()),
                kind: Some("Node".into()),
                name: Some(node.to_string()),
                uid: Some(uid),
                ..Default::default()
            }),
            reporting_controller: Some(env!("CARGO_PKG_NAME").into()),
            reporting_instance: Some(instance.into()),
            ..Default::default()
        }
    }
}
