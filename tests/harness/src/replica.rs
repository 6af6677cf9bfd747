//! One running copy of the product.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::ops::Deref;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use crate::{Link, Metrics, Port, Process, Proxy, Scenario, eventually, http_client, write_file};

/// Options of a replica that is not running yet. See [`Scenario::replica`].
#[must_use]
pub struct ReplicaBuilder<'a> {
    scenario: &'a Scenario,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    behind_proxy: bool,
}

impl<'a> ReplicaBuilder<'a> {
    pub(crate) fn new(scenario: &'a Scenario) -> Self {
        Self { scenario, args: Vec::new(), env: Vec::new(), behind_proxy: false }
    }

    /// More flags of `run`. With `--no-webhook` or a `--tls-` flag, the default TLS files are left out.
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// It reaches the API server through a link that [`Replica::set_link`] can cut.
    pub fn behind_proxy(mut self) -> Self {
        self.behind_proxy = true;
        self
    }

    /// Starts it, and waits for `/readyz` and the first scan. The webhook configuration is left as it is.
    pub async fn start(self) -> Replica {
        let (regions, started) = (self.scenario.clusters().len(), Instant::now());
        let replica = self.spawn().await;
        replica.until_ready().await;
        // One that is Ready sooner has scanned, whatever it logs.
        if started.elapsed() >= Duration::from_secs(3) {
            eventually("the first scan ends", async || {
                replica.log().matches("first scan ended").count() >= regions
            })
            .await;
        }
        replica
    }

    /// Starts it and returns at once.
    pub async fn spawn(self) -> Replica {
        let (scenario, api) = (self.scenario, self.scenario.api_server());
        let name = format!("replica-{:08x}", fastrand::u32(..));
        let proxy = match self.behind_proxy {
            true => Some(Proxy::start(vec![api.address()]).await),
            false => None,
        };
        let token = scenario.token().await;
        let route = proxy.as_ref().map_or(api.address(), Proxy::address);
        let kubeconfig = write_file(scenario.folder(), &name, api.kubeconfig_for(route, &token));
        let (webhook, admin) = (Port::reserve(), Port::reserve());

        let mut command = scenario.command();
        command.env("POD_NAME", &name).envs(self.env);
        command.arg("run").arg("--config").arg(scenario.config_file());
        command.arg("--kubeconfig").arg(kubeconfig).args(["--namespace", scenario.namespace()]);
        command.arg(format!("--admin-listen={}", admin.address()));
        let has = |flag| self.args.iter().any(|arg| arg.to_string_lossy().starts_with(flag));
        if !has("--no-webhook") {
            command.arg(format!("--listen={}", webhook.address()));
            if !has("--tls-") {
                command.arg("--tls-cert-file").arg(scenario.folder().join("tls.crt"));
                command.arg("--tls-private-key-file").arg(scenario.folder().join("tls.key"));
            }
        }
        command.args(self.args);

        let process = Process::spawn(&name, command);
        let http = http_client(&scenario.authority().pem());
        Replica { name, process, webhook, admin, proxy, http, credential: credential_id(&token) }
    }
}

/// It is also a [`Process`]: `log`, `terminate`, `kill`, `signal`. Dropping it kills it, and fails
/// the test if the product has panicked.
#[must_use = "the replica is killed when this is dropped"]
pub struct Replica {
    name: String,
    process: Process,
    webhook: Port,
    admin: Port,
    proxy: Option<Proxy>,
    http: reqwest::Client,
    credential: String,
}

impl Replica {
    /// Its `POD_NAME`, with which its identity in the Lease starts.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn webhook_address(&self) -> SocketAddr {
        self.webhook.address()
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.admin.address()
    }

    /// Status and body of a GET on the admin port, or `None` if nothing answers there.
    pub async fn probe(&self, path: &str) -> Option<(u16, String)> {
        let url = format!("http://{}{path}", self.admin_address());
        let response = self.http.get(url).send().await.ok()?;
        Some((response.status().as_u16(), response.text().await.ok()?))
    }

    pub async fn until_ready(&self) {
        eventually("/readyz answers 200", async || {
            self.assert_running();
            match self.probe("/readyz").await {
                Some((200, _)) => Ok(()),
                other => Err(other),
            }
        })
        .await;
    }

    /// Kills it if need be, starts it with the same flags and ports, and waits for `/readyz`.
    /// After a kill, the old Lease has to run out; call `terminate` first to save that time.
    pub async fn restart(&self) {
        self.respawn();
        self.until_ready().await;
    }

    /// Waits for its log to contain `text`.
    pub async fn until_logged(&self, text: &str) {
        eventually(&format!("the log says {text:?}"), async || self.log().contains(text)).await;
    }

    pub async fn metrics(&self) -> Metrics {
        match self.probe("/metrics").await {
            Some((200, text)) => Metrics { text },
            other => panic!("/metrics answered {other:?}"),
        }
    }

    /// Cuts it off from the API server, or lets it back.
    pub fn set_link(&self, link: Link) {
        self.proxy.as_ref().expect("the replica was started behind_proxy()").set(link);
    }

    /// A request straight to its HTTPS port, past the API server.
    pub fn request(&self, method: http::Method, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method, format!("https://{}{path}", self.webhook_address()))
    }

    /// Posts an AdmissionReview to `/mutate` and returns the `response` in the answer.
    pub async fn review(&self, review: &Value) -> Value {
        let sent = self.request(http::Method::POST, "/mutate").json(review).send().await;
        let answer = sent.and_then(reqwest::Response::error_for_status).expect("an answer");
        answer.json::<Value>().await.expect("an AdmissionReview")["response"].take()
    }

    pub(crate) fn credential(&self) -> &str {
        &self.credential
    }
}

/// Replicas share a user, as in a cluster. The audit log tells them apart by their token's ID.
fn credential_id(token: &str) -> String {
    let claims = token.split('.').nth(1).and_then(|part| BASE64_URL_SAFE_NO_PAD.decode(part).ok());
    let claims: Value = serde_json::from_slice(&claims.expect("a JWT")).expect("claims");
    format!("JTI={}", claims["jti"].as_str().expect("a token ID"))
}

impl Deref for Replica {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert!(!self.log().contains("panicked at"), "{} has panicked", self.name);
        }
    }
}
