//! The connection to the API server, and what we read from it besides Nodes.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use futures::future::BoxFuture;
use http::Method;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use crate::policy::{Fact, Heartbeat, printable};

/// Shorter than what remains of our Lease when we stop writing, so no write outlives a term.
pub const DEADLINE: Duration = Duration::from_secs(4);
pub const INCUMBENT_LEASE: &str = "cloud-controller-manager-proxmox";
/// A leader renews its Lease every few seconds. The rest allows for clocks that differ.
pub const LIVE_LEASE: Duration = Duration::from_secs(60);
const RECENT: Duration = Duration::from_secs(3600);

/// Without a file: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
pub async fn connect(kubeconfig: Option<&Path>) -> anyhow::Result<(Client, String)> {
    crate::tls::install_provider();
    let mut config = match kubeconfig {
        Some(path) => {
            // The parser's own message can quote a line with a token.
            let unusable =
                |why| anyhow::anyhow!("cannot use the kubeconfig {}: {why}", path.display());
            let file = Kubeconfig::read_from(path).map_err(|error| unusable(first_line(&error)))?;
            kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                .await
                .map_err(|error| unusable(first_line(&error)))?
        }
        None => kube::Config::infer().await.map_err(|error| {
            anyhow::anyhow!(
                "found no Kubernetes cluster: {}; pass --kubeconfig",
                first_line(&error)
            )
        })?,
    };
    // Callers retry by deciding again, and a hidden retry could outlast our Lease.
    config.default_retry = false;
    config.connect_timeout = Some(DEADLINE);
    let server = config.cluster_url.to_string();
    let client = Client::try_from(config).context("cannot set up the Kubernetes client")?;
    Ok((client, server))
}

fn first_line(error: &impl ToString) -> String {
    printable(error.to_string().lines().next().unwrap_or_default())
}

#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct Error {
    /// The HTTP status, if the API server answered.
    pub status: Option<u16>,
    text: String,
}

impl From<&kube::Error> for Error {
    fn from(error: &kube::Error) -> Self {
        let (status, text) = match error {
            kube::Error::Api(status) if status.code == 403 => {
                (Some(403), format!("{}; compare our RBAC with the chart's", status.message))
            }
            kube::Error::Api(status) => (Some(status.code), status.message.clone()),
            other => {
                let causes =
                    std::iter::successors(Some(other as &dyn std::error::Error), |it| it.source());
                let root = causes.last().map(ToString::to_string).unwrap_or_default();
                (None, format!("no usable answer from the API server: {root}"))
            }
        };
        Self { status, text: printable(&text) }
    }
}

/// Gives a call its deadline, which kube does not.
pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    call_within(DEADLINE, request).await
}

pub async fn call_within<T>(
    deadline: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Error> {
    match timeout(deadline, request).await {
        Ok(outcome) => outcome.map_err(|error| Error::from(&error)),
        Err(_) => Err(Error {
            status: None,
            text: format!("no answer from the API server within {deadline:?}"),
        }),
    }
}

/// Creates an object from plain JSON, which keeps its API type out of the binary.
pub async fn post<T: DeserializeOwned>(
    client: &Client,
    path: &str,
    body: &Value,
) -> Result<T, Error> {
    call(send(client, Method::POST, path, body.to_string())).await
}

/// Reads an object as plain JSON.
pub async fn get(client: &Client, path: &str) -> Result<Value, Error> {
    call(send(client, Method::GET, path, String::new())).await
}

pub async fn send<T: DeserializeOwned>(
    client: &Client,
    method: Method,
    path: &str,
    body: String,
) -> kube::Result<T> {
    let request = http::Request::builder().method(method).uri(path);
    let request = request.header(http::header::CONTENT_TYPE, "application/json");
    client.request(request.body(body.into_bytes()).map_err(kube::Error::HttpError)?).await
}

pub async fn own_user_name(client: &Client) -> Result<String, Error> {
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let answer: Value =
        post(client, "/apis/authentication.k8s.io/v1/selfsubjectreviews", &review).await?;
    Ok(answer["status"]["userInfo"]["username"].as_str().unwrap_or_default().to_owned())
}

/// The Leases that policy asks about. The model test has its own.
pub trait Leases: Send + Sync {
    fn of_kubelet<'a>(&'a self, node: &'a str) -> BoxFuture<'a, Fact<Option<Heartbeat>>>;
    fn of_other_controllers(&self) -> BoxFuture<'_, Fact<Vec<String>>>;
}

/// Other cloud controllers' Leases, and how long ago each was renewed.
pub type Controllers = Vec<(String, Duration)>;

pub struct ApiLeases {
    client: Client,
    /// A burst of Nodes shares one list.
    controllers: tokio::sync::Mutex<Option<(Instant, Fact<Controllers>)>>,
    keep_for: Duration,
}

impl ApiLeases {
    pub fn new(client: Client, keep_for: Duration) -> Self {
        Self { client, controllers: Default::default(), keep_for }
    }

    pub async fn controllers(&self) -> Fact<Controllers> {
        let mut kept = self.controllers.lock().await;
        if let Some((_, fact)) = kept.as_ref().filter(|(at, _)| at.elapsed() < self.keep_for) {
            return fact.clone();
        }
        let api = Api::<Lease>::namespaced(self.client.clone(), "kube-system");
        let listed = call(api.list(&Default::default())).await.map(|leases| {
            let recent = leases.items.iter().filter_map(|lease| {
                let name = lease.metadata.name.clone()?;
                let age = heartbeat(lease)?.age;
                let is_cloud =
                    name.contains("cloud-controller-manager") || name.contains("cloud-provider");
                (is_cloud && age < RECENT).then_some((name, age))
            });
            recent.collect()
        });
        kept.insert((Instant::now(), listed.into())).1.clone()
    }
}

impl Leases for ApiLeases {
    fn of_kubelet<'a>(&'a self, node: &'a str) -> BoxFuture<'a, Fact<Option<Heartbeat>>> {
        Box::pin(async move {
            let api = Api::<Lease>::namespaced(self.client.clone(), "kube-node-lease");
            call(api.get_opt(node)).await.map(|lease| heartbeat(&lease?)).into()
        })
    }

    fn of_other_controllers(&self) -> BoxFuture<'_, Fact<Vec<String>>> {
        Box::pin(async {
            match self.controllers().await {
                Fact::Live(leases) => {
                    Fact::Live(leases.into_iter().map(|(name, _)| name).collect())
                }
                Fact::Unknown(cause) => Fact::Unknown(cause),
            }
        })
    }
}

pub fn heartbeat(lease: &Lease) -> Option<Heartbeat> {
    let renewed = lease.spec.as_ref()?.renew_time.as_ref()?.0;
    let age = Timestamp::now().duration_since(renewed).unsigned_abs();
    Some(Heartbeat { stamp: renewed.as_microsecond(), age })
}
