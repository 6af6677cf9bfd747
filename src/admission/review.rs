//! The AdmissionReview, in and out.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::config::Settings;
use crate::nodes::{Parsed, Shape};
use crate::policy::{Node, keys, printable};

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

#[derive(Deserialize)]
struct Envelope<R> {
    request: R,
}

/// Just enough of a review to tell that most updates need nothing, with no copy made.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Glance<'a> {
    #[serde(borrow)]
    uid: Cow<'a, str>,
    #[serde(borrow)]
    operation: Cow<'a, str>,
    #[serde(borrow)]
    kind: Kind<'a>,
    #[serde(borrow)]
    object: Option<Outline<'a>>,
    #[serde(borrow)]
    old_object: Option<Outline<'a>>,
}

#[derive(Deserialize)]
struct Kind<'a> {
    #[serde(borrow, default)]
    group: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

/// The parts of a Node that can call for a patch, unparsed.
#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    metadata: Option<MetadataOutline<'a>>,
    #[serde(borrow)]
    spec: Option<SpecOutline<'a>>,
    #[serde(borrow)]
    status: Option<StatusOutline<'a>>,
}

#[derive(Deserialize)]
struct MetadataOutline<'a> {
    #[serde(borrow)]
    labels: Option<&'a RawValue>,
    #[serde(borrow)]
    annotations: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct SpecOutline<'a> {
    #[serde(borrow, rename = "providerID")]
    provider_id: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct StatusOutline<'a> {
    #[serde(borrow, rename = "nodeInfo")]
    node_info: Option<&'a RawValue>,
}

impl<'a> Outline<'a> {
    /// The annotations come first.
    fn parts(&self) -> [Option<&'a str>; 4] {
        let metadata = self.metadata.as_ref();
        [
            metadata.and_then(|it| it.annotations),
            metadata.and_then(|it| it.labels),
            self.spec.as_ref().and_then(|it| it.provider_id),
            self.status.as_ref().and_then(|it| it.node_info),
        ]
        .map(|raw| raw.map(RawValue::get))
    }
}

impl<'a> Glance<'a> {
    pub fn at(body: &'a [u8]) -> Result<Self, Malformed> {
        let Envelope::<Self> { request } = serde_json::from_slice(body)?;
        Ok(request)
    }

    pub fn operation(&self) -> &'static str {
        match &*self.operation {
            "CREATE" => "create",
            "UPDATE" => "update",
            _ => "other",
        }
    }

    /// True of what is not ours to judge, and of a bound Node that keeps all we care about.
    pub fn needs_no_patch(&self) -> bool {
        if self.kind.kind != "Node" || !self.kind.group.is_empty() || self.operation() == "other" {
            return true;
        }
        let Some((new, old)) = self.object.as_ref().zip(self.old_object.as_ref()) else {
            return false;
        };
        let parts = old.parts();
        parts == new.parts()
            && parts[0].is_some_and(|annotations| annotations.contains(keys::BINDING))
    }

    pub fn answer(&self) -> Answer {
        Answer { uid: self.uid.to_string(), patch: Patch::default(), warnings: Vec::new() }
    }
}

pub struct Request {
    pub node: Node,
    pub shape: Shape,
    pub old: Option<Node>,
    pub user: String,
    pub through_status: bool,
    pub dry_run: bool,
}

pub fn parse(body: &[u8], settings: &Settings) -> Result<Request, Malformed> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Whole {
        object: Parsed,
        old_object: Option<Parsed>,
        user_info: Option<User>,
        sub_resource: Option<String>,
        dry_run: Option<bool>,
    }
    #[derive(Deserialize)]
    struct User {
        username: Option<String>,
    }
    if depth(body) > DEEPEST {
        return Err(Malformed(format!("the JSON is nested deeper than {DEEPEST} levels")));
    }
    let Envelope::<Whole> { request } = serde_json::from_slice(body)?;
    let shape = request.object.shape();
    let old = request.old_object.map(|old| old.into_node(settings));
    // A client can write any creation time into its request, and the older of two Nodes wins.
    let created = old.as_ref().and_then(|old| old.created);
    Ok(Request {
        node: Node { created, ..request.object.into_node(settings) },
        shape,
        old,
        user: request.user_info.and_then(|user| user.username).unwrap_or_default(),
        through_status: request.sub_resource.is_some_and(|name| !name.is_empty()),
        dry_run: request.dry_run.unwrap_or(false),
    })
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

pub struct Answer {
    uid: String,
    pub patch: Patch,
    pub warnings: Vec<String>,
}

impl Answer {
    pub fn encode(&self) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply<'a> {
            api_version: &'static str,
            kind: &'static str,
            response: Response<'a>,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Response<'a> {
            uid: &'a str,
            allowed: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            patch_type: Option<&'static str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            patch: Option<String>,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            warnings: &'a [String],
        }
        let patch = Some(&self.patch).filter(|patch| !patch.is_empty());
        let patch = patch.and_then(|it| serde_json::to_vec(it).ok()).map(|it| STANDARD.encode(it));
        let patch_type = patch.is_some().then_some("JSONPatch");
        let response =
            Response { uid: &self.uid, allowed: true, patch_type, patch, warnings: &self.warnings };
        let reply = Reply { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
        // Strings always serialise.
        serde_json::to_vec(&reply).unwrap_or_default()
    }
}
