//! The whole AdmissionReview, for when the prefilter is not enough.

use serde::Deserialize;

use super::prefilter::Envelope;
use crate::domain::Node;
use crate::kubernetes::{FIELD_MANAGER, NodeJson, Shape};
use crate::settings::Settings;
use crate::util::printable;

/// A real Node's deepest part, its managedFields, is about a dozen levels down.
const DEEPEST: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("not an AdmissionReview of a Node: {0}")]
pub struct Malformed(String);

impl From<serde_json::Error> for Malformed {
    fn from(error: serde_json::Error) -> Self {
        Self(printable(&error.to_string()))
    }
}

pub struct Request {
    pub node: Node,
    pub shape: Shape,
    pub old: Option<Node>,
    pub user: String,
    pub by_kubelet: bool,
    /// An update by the controller of any installation.
    pub by_controller: bool,
    pub through_status: bool,
    pub dry_run: bool,
}

pub fn parse(body: &[u8], settings: &Settings) -> Result<Request, Malformed> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Whole {
        object: NodeJson,
        old_object: Option<NodeJson>,
        user_info: Option<User>,
        sub_resource: Option<String>,
        dry_run: Option<bool>,
        options: Option<Options>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Options {
        field_manager: Option<String>,
    }
    #[derive(Default, Deserialize)]
    struct User {
        username: Option<String>,
        groups: Option<Vec<String>>,
    }
    if depth(body) > DEEPEST {
        return Err(Malformed(format!("the JSON is nested deeper than {DEEPEST} levels")));
    }
    let Envelope::<Whole> { request } = serde_json::from_slice(body)?;
    let shape = request.object.shape();
    let old = request.old_object.map(|old| old.into_node(settings));
    let through_status = request.sub_resource.is_some_and(|name| !name.is_empty());
    let User { username, groups } = request.user_info.unwrap_or_default();
    let user = username.unwrap_or_default();
    let by_kubelet =
        user.starts_with("system:node:") || groups.iter().flatten().any(|it| it == "system:nodes");
    // A client chooses its field manager, and a kubelet is the one whose word must not count.
    let manager = request.options.and_then(|it| it.field_manager).filter(|_| !by_kubelet);
    Ok(Request {
        by_kubelet,
        by_controller: old.is_some() && manager.as_deref() == Some(FIELD_MANAGER),
        node: as_it_would_be_stored(
            request.object.into_node(settings),
            old.clone(),
            through_status,
        ),
        shape,
        old,
        user,
        through_status,
        dry_run: request.dry_run.unwrap_or(false),
    })
}

/// Only after admission does the API server overrule the creation time that a client sent, and
/// put back the half of the Node that an update cannot change: its spec, or else its status.
fn as_it_would_be_stored(sent: Node, old: Option<Node>, through_status: bool) -> Node {
    let Some(old) = old else { return Node { created: None, ..sent } };
    let Node { labels, annotations, .. } = sent;
    if through_status {
        let Node { system_uuid, rancher_kubelet, ready, addresses, .. } = sent;
        Node { labels, annotations, system_uuid, rancher_kubelet, ready, addresses, ..old }
    } else {
        Node { labels, annotations, provider_id: sent.provider_id, taints: sent.taints, ..old }
    }
}

/// serde limits the depth of what it reads, but not of what it skips.
fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0usize, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}
