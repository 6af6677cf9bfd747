//! Reads a file of the installation's pods from the Secret or ConfigMap that is mounted there.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Client;
use serde_json::Value;

use super::{items, text};
use crate::kubernetes;

pub struct Pod<'a> {
    pub namespace: &'a str,
    pub spec: &'a Value,
    pub container: &'a Value,
}

#[derive(Debug, PartialEq)]
struct Source {
    is_secret: bool,
    name: String,
    key: String,
}

/// Completes a sentence about the file.
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Unread {
    why: String,
    /// The pods lack it too.
    pub is_absent: bool,
}

/// The content, and where it is kept.
pub async fn read(client: &Client, pod: Pod<'_>, path: &str) -> Result<(Vec<u8>, String), Unread> {
    let why = "is in no Secret or ConfigMap that the pods mount".to_owned();
    let mut fault = Unread { why, is_absent: false };
    for source in sources(pod.spec, pod.container, Path::new(path)) {
        match fetch(client, pod.namespace, &source).await {
            Ok(found) => return Ok(found),
            Err(why) => fault = why,
        }
    }
    Err(fault)
}

pub async fn read_secret(
    client: &Client,
    namespace: &str,
    name: String,
    key: &str,
) -> Result<(Vec<u8>, String), Unread> {
    fetch(client, namespace, &Source { is_secret: true, name, key: key.into() }).await
}

async fn fetch(
    client: &Client,
    namespace: &str,
    Source { is_secret, name, key }: &Source,
) -> Result<(Vec<u8>, String), Unread> {
    let kind = if *is_secret { "Secret" } else { "ConfigMap" };
    let origin = format!("{kind} {namespace}/{name}");
    let path = format!("/api/v1/namespaces/{namespace}/{}s/{name}", kind.to_lowercase());
    let object = kubernetes::get(client, &path).await.map_err(|error| {
        let why = match error.status {
            Some(403) => format!("is in the {origin}, which you may not read"),
            Some(404) => format!("belongs in the {origin}, which does not exist"),
            _ => format!("is in the {origin}: {error}"),
        };
        Unread { why, is_absent: error.status == Some(404) }
    })?;
    let bytes = match (object["data"][key].as_str(), object["binaryData"][key].as_str()) {
        (Some(plain), _) if !is_secret => Some(plain.into()),
        (data, binary) => data.or(binary).and_then(|it| BASE64_STANDARD.decode(it).ok()),
    };
    let bytes = bytes
        .ok_or_else(|| Unread { why: format!("is missing from the {origin}"), is_absent: true })?;
    Ok((bytes, origin))
}

/// A projected volume can have several that may hold the file.
fn sources(pod: &Value, container: &Value, path: &Path) -> Vec<Source> {
    let mounts = items(&container["volumeMounts"]).filter_map(|mount| {
        let below = path.strip_prefix(mount["mountPath"].as_str()?).ok()?;
        Some((mount, below))
    });
    let Some((mount, below)) = mounts.min_by_key(|(_, below)| below.as_os_str().len()) else {
        return Vec::new();
    };
    let file: PathBuf = Path::new(&text(&mount["subPath"])).iter().chain(below).collect();
    let volumes = items(&pod["volumes"]).filter(|volume| volume["name"] == mount["name"]);
    let parts = volumes.flat_map(|volume| items(&volume["projected"]["sources"]).chain([volume]));
    let source = |part: &Value| {
        let is_secret = part["secret"].is_object();
        let source = &part[if is_secret { "secret" } else { "configMap" }];
        let name = source.get("secretName").or(source.get("name"))?;
        let key = match source["items"].as_array() {
            Some(items) => {
                text(&items.iter().find(|it| it["path"].as_str() == file.to_str())?["key"])
            }
            None => file.to_str()?.to_owned(),
        };
        Some(Source { is_secret, name: text(name), key })
    };
    parts.filter_map(source).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_leads_to_the_key_that_is_mounted_there() {
        let pod = json!({"volumes": [
            {"name": "a", "secret": {"secretName": "config", "items": [{"key": "k", "path": "c.yaml"}]}},
            {"name": "b", "configMap": {"name": "roots"}},
            {"name": "c", "projected": {"sources": [{"secret": {"name": "token"}}, {"downwardAPI": {}}]}},
            {"name": "d", "hostPath": {"path": "/srv"}},
        ]});
        let container = json!({"volumeMounts": [
            {"name": "a", "mountPath": "/etc/proxmox"},
            {"name": "b", "mountPath": "/etc/proxmox/ca.pem", "subPath": "pve"},
            {"name": "c", "mountPath": "/run/token/"},
            {"name": "d", "mountPath": "/host"},
        ]});
        let found = |path| sources(&pod, &container, Path::new(path));
        let source = |is_secret, name: &str, key: &str| {
            [Source { is_secret, name: name.into(), key: key.into() }]
        };
        assert_eq!(found("/etc/proxmox/c.yaml"), source(true, "config", "k"));
        assert_eq!(found("/etc/proxmox/ca.pem"), source(false, "roots", "pve"));
        assert_eq!(found("/run/token/secret"), source(true, "token", "secret"));
        for elsewhere in ["/etc/proxmox/other", "/host/file", "/etc/hostname", "relative"] {
            assert_eq!(found(elsewhere), []);
        }
    }
}
