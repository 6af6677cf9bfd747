//! Kubernetes Events. They are sent in the background, and no Node waits for one.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Client;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::mpsc;

use super::post;
use crate::domain::{Node, Reason, Severity};

/// Beyond this, Events are dropped. The log has them all.
const MOST_WAITING: usize = 8192;
const PATH: &str = "/apis/events.k8s.io/v1/namespaces/default/events";

#[derive(Clone)]
pub struct Events(mpsc::Sender<Event>);

struct Event {
    node: Arc<str>,
    uid: String,
    reason: Reason,
    at: Timestamp,
}

impl Events {
    /// The future does the sending. It ends when every handle is dropped and all is sent.
    pub fn new(client: Client, instance: String) -> (Self, impl Future<Output = ()>) {
        let (sender, mut waiting) = mpsc::channel::<Event>(MOST_WAITING);
        let sending = async move {
            let mut is_failing = false;
            while let Some(Event { node, uid, reason, at }) = waiting.recv().await {
                let is_warning = reason.code.severity() == Severity::Warning;
                let stem = node.get(..200).unwrap_or(&node).trim_end_matches(['.', '-']);
                let event = json!({
                    "apiVersion": "events.k8s.io/v1",
                    "kind": "Event",
                    "metadata": {"name": format!("{stem}.{:x}{:04x}", at.as_nanosecond(), fastrand::u16(..))},
                    "eventTime": MicroTime(at),
                    "type": if is_warning { "Warning" } else { "Normal" },
                    "action": if reason.code.is_hold() { "Hold" } else { "Change" },
                    "reason": reason.code,
                    "note": reason.detail,
                    "regarding": {"apiVersion": "v1", "kind": "Node", "name": node, "uid": uid},
                    "reportingController": env!("CARGO_PKG_NAME"),
                    "reportingInstance": instance,
                });
                let outcome = post::<IgnoredAny>(&client, PATH, &event).await;
                if let Some(error) = outcome.as_ref().err().filter(|_| !is_failing) {
                    tracing::warn!("cannot create Events: {error}");
                }
                is_failing = outcome.is_err();
            }
        };
        (Self(sender), sending)
    }

    pub fn send(&self, node: &Node, reason: &Reason) {
        let (node, uid) = (node.name.clone(), node.uid.clone());
        if self
            .0
            .try_send(Event { node, uid, reason: reason.clone(), at: Timestamp::now() })
            .is_err()
        {
            tracing::debug!("dropped an Event, as {MOST_WAITING} are waiting");
        }
    }
}
