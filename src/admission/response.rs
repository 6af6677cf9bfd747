//! The AdmissionResponse. The benchmark compiles this file too, so it imports nothing of ours.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use json_patch::Patch;
use serde::Serialize;

pub struct Response {
    uid: String,
    pub patch: Patch,
    pub warnings: Vec<String>,
}

impl Response {
    pub fn to(uid: &str) -> Self {
        Self { uid: uid.into(), patch: Patch::default(), warnings: Vec::new() }
    }

    pub fn encode(&self) -> Vec<u8> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply<'a> {
            api_version: &'static str,
            kind: &'static str,
            response: Body<'a>,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Body<'a> {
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
            Body { uid: &self.uid, allowed: true, patch_type, patch, warnings: &self.warnings };
        let reply = Reply { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response };
        // Strings always serialise.
        serde_json::to_vec(&reply).unwrap_or_default()
    }
}
