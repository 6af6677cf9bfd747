//! The whole AdmissionReview, for when the prefilter is not enough.

use std::fmt::{self, Write};

use serde::Deserialize;

use super::prefilter::Envelope;
use crate::domain::Node;
use crate::kubernetes::{FIELD_MANAGER, NodeJson, Shape};
use crate::settings::Settings;
use crate::util::printable;

/// A real Node's deepest part, its managedFields, is about a dozen levels down.
const DEEPEST: usize = 64;
/// A real Node has a few thousand. Parsed, each can take thirty times its three bytes.
const MOST_VALUES: usize = 50_000;
/// Of what is kept while Proxmox is asked, and copied for the decision.
const HEAVIEST: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("not an AdmissionReview of a Node: {0}")]
pub struct Malformed(pub String);

impl From<serde_json::Error> for Malformed {
    fn from(error: serde_json::Error) -> Self {
        Self(printable(&error.to_string()))
    }
}

#[derive(Debug)]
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

impl Request {
    /// No less than the memory that it takes, or `None` if that is too much. Measuring the printed
    /// form covers every field, also those that a Node gains later.
    pub fn weight(&self) -> Option<usize> {
        struct Scale(usize);
        impl Write for Scale {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0 += 4 * text.len();
                if self.0 > HEAVIEST { Err(fmt::Error) } else { Ok(()) }
            }
        }
        let mut scale = Scale(0);
        write!(scale, "{self:?}").ok().map(|()| scale.0)
    }
}

/// `None` if it holds too many values to parse.
pub fn parse(body: &[u8], settings: &Settings) -> Result<Option<Request>, Malformed> {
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
    let (depth, values) = depth_and_values(body);
    if depth > DEEPEST {
        return Err(Malformed(format!("the JSON is nested deeper than {DEEPEST} levels")));
    }
    if values > MOST_VALUES {
        return Ok(None);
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
    Ok(Some(Request {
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
    }))
}

/// Only after admission does the API server overrule the creation time that a client sent, and
/// put back the half of the Node that an update cannot change: its spec, or else its status.
fn as_it_would_be_stored(sent: Node, old: Option<Node>, through_status: bool) -> Node {
    let Some(old) = old else { return Node { created: None, ..sent } };
    let Node { labels, annotations, .. } = sent;
    if through_status {
        let Node { system_uuid, boot_id, rancher_kubelet, ready, addresses, .. } = sent;
        Node { labels, annotations, system_uuid, boot_id, rancher_kubelet, ready, addresses, ..old }
    } else {
        Node { labels, annotations, provider_id: sent.provider_id, taints: sent.taints, ..old }
    }
}

/// serde limits the depth of what it reads, but not of what it skips, nor how much it builds.
fn depth_and_values(json: &[u8]) -> (usize, usize) {
    let (mut depth, mut deepest, mut values, mut in_string) = (0usize, 0, 0, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            b',' if !in_string => values += 1,
            _ => {}
        }
    }
    (deepest, values)
}
