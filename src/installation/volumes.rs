//! Reads a file of the installation's pods from the Secret or ConfigMap that is mounted there.

use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client};

use super::workload::{Container, Volume};
use crate::kubernetes::call;
use crate::util::printable;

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
pub async fn read(
    client: &Client,
    namespace: &str,
    volumes: &[Volume],
    container: &Container,
    path: &str,
) -> Result<(Vec<u8>, String), Unread> {
    let why = "is in no Secret or ConfigMap that the pods mount".to_owned();
    let mut fault = Unread { why, is_absent: false };
    for source in sources(volumes, container, Path::new(path)) {
        match fetch(client, namespace, &source).await {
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
    let origin = printable(&format!("{kind} {namespace}/{name}"));
    let bytes = if *is_secret {
        let secret = call(Api::<Secret>::namespaced(client.clone(), namespace).get(name)).await;
        secret.map(|it| Some(it.data?.remove(key)?.0))
    } else {
        let map = call(Api::<ConfigMap>::namespaced(client.clone(), namespace).get(name)).await;
        map.map(|it| {
            let text = it.data.and_then(|mut data| data.remove(key));
            text.map(Vec::from).or_else(|| Some(it.binary_data?.remove(key)?.0))
        })
    };
    let bytes = bytes.map_err(|error| {
        let why = match error.status {
            Some(403) => format!("is in the {origin}, which you may not read"),
            Some(404) => format!("belongs in the {origin}, which does not exist"),
            _ => format!("is in the {origin}: {error}"),
        };
        Unread { why, is_absent: error.status == Some(404) }
    })?;
    let bytes = bytes
        .ok_or_else(|| Unread { why: format!("is missing from the {origin}"), is_absent: true })?;
    Ok((bytes, origin))
}

/// A projected volume can have several that may hold the file.
fn sources(volumes: &[Volume], container: &Container, path: &Path) -> Vec<Source> {
    let mounts = container.volume_mounts.iter();
    let mounts = mounts.filter_map(|it| Some((it, path.strip_prefix(&it.mount_path).ok()?)));
    let Some((mount, below)) = mounts.min_by_key(|(_, below)| below.as_os_str().len()) else {
        return Vec::new();
    };
    let sub_path = Path::new(mount.sub_path.as_deref().unwrap_or_default());
    let file: PathBuf = sub_path.iter().chain(below).collect();
    let volumes = volumes.iter().filter(|volume| volume.name == mount.name);
    let parts = volumes.flat_map(|it| it.projected.sources.iter().flatten().chain([it]));
    let source = |part: &Volume| {
        let (source, file) = (part.secret.as_ref().or(part.config_map.as_ref())?, file.to_str()?);
        let key = match &source.items {
            Some(items) => &items.iter().find(|it| it.path == file)?.key,
            None => file,
        };
        Some(Source {
            is_secret: part.secret.is_some(),
            name: source.name.clone()?,
            key: key.into(),
        })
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
        let volumes: Vec<Volume> = serde_json::from_value(pod["volumes"].clone()).unwrap();
        let container = serde_json::from_value(container).unwrap();
        let found = |path| sources(&volumes, &container, Path::new(path));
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
