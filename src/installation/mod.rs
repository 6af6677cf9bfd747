//! The installation: its workload, its flags and its configuration.

mod json;
mod permissions;
pub mod volumes;

use anyhow::{Context, anyhow, bail};
use futures::future::try_join;
use kube::Client;
use serde_json::Value;

pub use json::{items, text};
use volumes::{Pod, Unread};

use crate::config::{self, Config, Faults, PodFiles};
use crate::kubernetes::{self, DEFAULT_LEASE_NAME};
use crate::settings::EnabledControllers;
use crate::util::{printable, some_of};

/// Selects the chart's objects, whatever Helm calls the installation.
pub const OURS: &str = "labelSelector=app.kubernetes.io%2Fpart-of%3Dproxmox-node-webhook";

pub struct Installation {
    /// `deployment` or `daemonset`.
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub object: Value,
}

impl Installation {
    pub async fn find(client: &Client, namespace: Option<&str>) -> anyhow::Result<Option<Self>> {
        let scope = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        let list = async |kind| {
            let path = format!("/apis/apps/v1{scope}/{kind}s?{OURS}");
            let list =
                kubernetes::get(client, &path).await.map_err(|error| match error.status {
                    Some(403) => anyhow!("you may not list {kind}s"),
                    _ => error.into(),
                })?;
            let installation = |object: &Value| Self {
                kind,
                namespace: text(&object["metadata"]["namespace"]),
                name: text(&object["metadata"]["name"]),
                object: object.clone(),
            };
            anyhow::Ok(items(&list["items"]).map(installation).collect::<Vec<_>>())
        };
        let (mut found, more) = try_join(list("deployment"), list("daemonset"))
            .await
            .context("cannot look for the installation")?;
        found.extend(more);
        if found.len() > 1 {
            let names = some_of(found.iter().map(|it| format!("{}/{}", it.namespace, it.name)));
            bail!("there are several installations: {names}");
        }
        Ok(found.pop())
    }

    pub fn pod(&self) -> &Value {
        &self.object["spec"]["template"]["spec"]
    }

    /// Ours, among any sidecars.
    pub fn container(&self) -> &Value {
        let containers = &self.pod()["containers"];
        items(containers).find(|it| it["name"] == env!("CARGO_PKG_NAME")).unwrap_or(&containers[0])
    }

    /// The value of `--name=value` or `--name value`.
    pub fn flag(&self, name: &str) -> Option<String> {
        let mut arguments = items(&self.container()["args"]).filter_map(Value::as_str);
        while let Some(argument) = arguments.next() {
            match argument.split_once('=') {
                Some((flag, value)) if flag == name => return Some(printable(value)),
                None if argument == name => return arguments.next().map(printable),
                _ => {}
            }
        }
        None
    }

    pub fn has_switch(&self, name: &str) -> bool {
        items(&self.container()["args"]).any(|argument| argument == name)
    }

    pub fn controllers(&self) -> EnabledControllers {
        let named = |list: String| EnabledControllers::named(&list.split(',').collect::<Vec<_>>());
        self.flag("--controllers").map_or(EnabledControllers::ALL, named)
    }

    /// That of the Lease and the TLS Secret.
    pub fn own_namespace(&self) -> String {
        self.flag("--namespace").unwrap_or_else(|| self.namespace.clone())
    }

    pub fn lease_name(&self) -> String {
        self.flag("--lease-name").unwrap_or_else(|| DEFAULT_LEASE_NAME.into())
    }

    pub fn logs_command(&self) -> String {
        format!("kubectl -n {} logs {}/{}", self.namespace, self.kind, self.name)
    }

    /// The content of a file of the pods, and where it is kept.
    pub async fn read_file(
        &self,
        client: &Client,
        path: &str,
    ) -> Result<(Vec<u8>, String), Unread> {
        let pod = Pod { namespace: &self.namespace, spec: self.pod(), container: self.container() };
        volumes::read(client, pod, path).await
    }

    /// The configuration as the pods see it, and where it is kept. The outer error is not to get it.
    pub async fn config(
        &self,
        client: &Client,
    ) -> anyhow::Result<Result<(Config, String), Faults>> {
        let path = self.flag("--config").or_else(|| self.flag("--cloud-config"));
        let (bytes, origin) = self
            .read_file(client, &path.unwrap_or_default())
            .await
            .map_err(|why| anyhow!("the configuration of {} {} {why}", self.kind, self.name))?;
        let mut files = PodFiles::new();
        for path in config::files_named(&bytes) {
            let file = self.read_file(client, &path).await;
            files.insert(path, file.map(|(bytes, _)| bytes).map_err(|why| why.to_string()));
        }
        Ok(config::parse_in_pod(&bytes, &origin, files).map(|config| (config, origin)))
    }
}
