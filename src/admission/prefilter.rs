//! The cheap first parse of a review. The benchmark compiles this file too, so it imports nothing of ours.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct Envelope<R> {
    pub request: R,
}

/// Just enough of a review to tell that most updates need nothing, with no copy made.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prefilter<'a> {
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

impl<'a> Prefilter<'a> {
    pub fn parse(body: &'a [u8]) -> serde_json::Result<Self> {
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
    pub fn needs_no_patch(&self, binding_key: &str) -> bool {
        if self.kind.kind != "Node" || !self.kind.group.is_empty() || self.operation() == "other" {
            return true;
        }
        let Some((new, old)) = self.object.as_ref().zip(self.old_object.as_ref()) else {
            return false;
        };
        let parts = old.parts();
        parts == new.parts()
            && parts[0].is_some_and(|annotations| annotations.contains(binding_key))
    }

    pub fn uid(&self) -> &str {
        &self.uid
    }
}
