//! The installation: its workload, its flags and its configuration.

mod permissions;
pub mod volumes;
mod workload;

use anyhow::{Context, anyhow, bail};
use futures::future::try_join;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use kube::api::{ApiResource, ListParams, Object};
use kube::{Api, Client};

use volumes::Unread;
use workload::{Container, Spec, Status, Volume};

use crate::config::{self, Config, Faults, PodFiles};
use crate::kubernetes::{DEFAULT_LEASE_NAME, LeaseName, call};
use crate::settings::EnabledControllers;
use crate::util::{printable, some_of};

/// Selects the chart's objects, whatever Helm calls the installation.
pub const OURS: &str = "app.kubernetes.io/part-of=proxmox-node-webhook";

pub struct Installation {
    /// `deployment` or `daemonset`.
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub ready_pods: u64,
    pub wanted_pods: u64,
    pub service_account: String,
    /// Ours, among any sidecars.
    pub container: Container,
    volumes: Vec<Volume>,
}

impl Installation {
    pub async fn find(client: &Client, namespace: Option<&str>) -> anyhow::Result<Option<Self>> {
        let list = async |resource: ApiResource| {
            let api = match namespace {
                Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
                None => Api::all_with(client.clone(), &resource),
            };
            match call(api.list(&ListParams::default().labels(OURS))).await {
                Ok(list) => Ok(Vec::from_iter(list.into_iter().map(|it| Self::new(&resource, it)))),
                Err(error) if error.status == Some(403) => {
                    bail!("you may not list {}", resource.plural)
                }
                Err(error) => Err(error.into()),
            }
        };
        let kinds = (ApiResource::erase::<Deployment>(&()), ApiResource::erase::<DaemonSet>(&()));
        let (mut found, more) = try_join(list(kinds.0), list(kinds.1))
            .await
            .context("cannot look for the installation")?;
        found.extend(more);
        if found.len() > 1 {
            let names = some_of(found.iter().map(|it| format!("{}/{}", it.namespace, it.name)));
            bail!("there are several installations: {names}");
        }
        Ok(found.pop())
    }

    fn new(resource: &ApiResource, workload: Object<Spec, Status>) -> Self {
        let (status, pod) = (workload.status.unwrap_or_default(), workload.spec.template.spec);
        let ours = pod.containers.iter().find(|it| it.name == env!("CARGO_PKG_NAME"));
        Self {
            kind: resource.kind.to_lowercase(),
            namespace: workload.metadata.namespace.unwrap_or_default(),
            name: workload.metadata.name.unwrap_or_default(),
            ready_pods: status.ready_replicas,
            wanted_pods: workload.spec.replicas.unwrap_or(status.desired_number_scheduled),
            service_account: pod.service_account_name.unwrap_or_else(|| "default".into()),
            container: ours.or(pod.containers.first()).cloned().unwrap_or_default(),
            volumes: pod.volumes,
        }
    }

    /// The value of `--name=value` or `--name value`.
    pub fn flag(&self, name: &str) -> Option<String> {
        let mut arguments = self.container.args.iter().map(String::as_str);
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
        self.container.args.iter().any(|argument| argument == name)
    }

    pub fn controllers(&self) -> EnabledControllers {
        let named = |list: String| EnabledControllers::named(&list.split(',').collect::<Vec<_>>());
        self.flag("--controllers").map_or(EnabledControllers::ALL, named)
    }

    /// That of the Lease and the TLS Secret.
    pub fn own_namespace(&self) -> String {
        self.flag("--namespace").unwrap_or_else(|| self.namespace.clone())
    }

    pub fn lease(&self) -> LeaseName {
        let name = self.flag("--lease-name").unwrap_or_else(|| DEFAULT_LEASE_NAME.into());
        LeaseName { namespace: self.own_namespace(), name }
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
        volumes::read(client, &self.namespace, &self.volumes, &self.container, path).await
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
