//! One request to one URL of a cluster: its turn in the limiter, its credentials, its answer.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};
use url::Url;

use super::auth::{self, Credential, Ticket};
use super::limiter::{LOAN, Limiter, Priority};
use super::transport::{Reply, Request, Transport};
use super::{Error, ErrorKind, wire};
use crate::config::{ClusterConfig, Credentials};
use crate::metrics::Metrics;
use crate::util::printable;

/// Long enough for a guest agent, which Proxmox pings for 3 s before it asks.
const TIMEOUT: Duration = Duration::from_secs(8);
pub const REPLY_LIMIT: usize = 1 << 20;
pub const LISTING_LIMIT: usize = 32 << 20;

pub struct Client {
    pub(super) endpoints: Vec<Endpoint>,
    /// The endpoint that last answered.
    pub(super) active: Mutex<usize>,
    /// When `/cluster/status` was last refused.
    pub(super) status_denied: Mutex<Option<Instant>>,
    credentials: Credentials,
    transport: Box<dyn Transport>,
    limiter: Limiter,
    metrics: Metrics,
}

pub(super) struct Endpoint {
    base: Url,
    origin: Arc<str>,
    /// The name under which calls to its pvedaemon queue, so that if they hang they hold up no others.
    pub pvedaemon: Arc<str>,
    /// When its pvedaemon last kept us waiting.
    pub pvedaemon_late: Mutex<Option<Instant>>,
    /// One per URL, so that a login that hangs does not hold up the others.
    ticket: tokio::sync::Mutex<Option<Ticket>>,
}

/// Requests through one URL.
#[derive(Clone, Copy)]
pub struct EndpointClient<'a> {
    pub(super) client: &'a Client,
    pub(super) index: usize,
    pub(super) target: &'a Endpoint,
    pub(super) priority: Priority,
}

pub(super) struct Call<'a> {
    /// The `request` label of the metrics.
    pub name: &'static str,
    /// Each is escaped, so that a name from Proxmox stays one segment.
    pub segments: &'a [&'a str],
    pub query: Option<&'a str>,
    /// The host that the request is forwarded to.
    pub host: Option<&'a Arc<str>>,
    pub limit: usize,
    /// Statuses that are answers to this call, and no errors for the metrics.
    pub expected: &'a [u16],
}

impl<'a> Call<'a> {
    pub fn new(name: &'static str, segments: &'a [&'a str]) -> Self {
        Self { name, segments, query: None, host: None, limit: REPLY_LIMIT, expected: &[] }
    }
}

impl Client {
    pub fn new(cluster: &ClusterConfig, transport: Box<dyn Transport>, metrics: Metrics) -> Self {
        let endpoint = |base: &Url| Endpoint {
            base: base.clone(),
            origin: base.origin().ascii_serialization().into(),
            pvedaemon: format!("pvedaemon at {base}").into(),
            pvedaemon_late: Mutex::new(None),
            ticket: Default::default(),
        };
        Self {
            endpoints: cluster.urls.iter().map(endpoint).collect(),
            active: Mutex::new(0),
            status_denied: Mutex::new(None),
            credentials: cluster.credentials.clone(),
            transport,
            limiter: Limiter::default(),
            metrics,
        }
    }

    /// Every URL, beginning with the one in use. The configuration has at least one.
    pub fn urls(&self, priority: Priority) -> impl Iterator<Item = EndpointClient<'_>> {
        let all = self.endpoints.iter().enumerate();
        let from_active = all.cycle().skip(*self.active.lock()).take(self.endpoints.len());
        from_active.map(move |(index, target)| EndpointClient {
            client: self,
            index,
            target,
            priority,
        })
    }

    pub fn active(&self, priority: Priority) -> EndpointClient<'_> {
        let index = *self.active.lock();
        EndpointClient { client: self, index, target: &self.endpoints[index], priority }
    }
}

impl EndpointClient<'_> {
    pub fn origin(&self) -> &Arc<str> {
        &self.target.origin
    }

    pub(super) fn error(&self, segments: &[&str], kind: ErrorKind) -> Error {
        let path = printable(&segments.iter().flat_map(|it| ["/", it]).collect::<String>());
        Error { origin: self.origin().clone(), path, kind }
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Error> {
        let (started, outcome) = loop {
            let target = (call.host.unwrap_or(self.origin()).clone(), call.name);
            let Some(mut permit) = self.client.limiter.enter(self.priority, target).await else {
                return Err(self.error(call.segments, ErrorKind::Timeout(TIMEOUT)));
            };
            let started = Instant::now();
            let patience = if permit.is_on_loan() { LOAN } else { TIMEOUT };
            match timeout(patience, self.authenticated(&call)).await {
                Err(_) if permit.is_on_loan() => {}
                Err(_) => {
                    permit.timed_out();
                    break (started, Err(ErrorKind::Timeout(TIMEOUT)));
                }
                Ok(outcome) => {
                    if matches!(outcome, Ok(_) | Err(ErrorKind::Status { code: ..=500, .. })) {
                        permit.answered();
                    }
                    break (started, outcome);
                }
            }
        };
        let outcome = outcome.and_then(|body| wire::data(&body));
        let outcome = outcome.map_err(|kind| self.error(call.segments, kind));
        let is_expected =
            |error: &Error| error.status().is_some_and(|it| call.expected.contains(&it));
        let failed = outcome.as_ref().is_err_and(|error| !is_expected(error));
        self.client.metrics.proxmox_request(call.name, started.elapsed(), failed);
        tracing::trace!(url = &**self.origin(), request = call.name, failed, "asked Proxmox");
        outcome
    }

    async fn authenticated(&self, call: &Call<'_>) -> Result<Vec<u8>, ErrorKind> {
        match &self.client.credentials {
            Credentials::Token { id, secret } => {
                self.send(call, auth::token(id, secret).await?).await
            }
            Credentials::Password { username, password } => {
                let ticket = self.ticket(username, password, None).await?;
                match self.send(call, ticket.clone()).await {
                    // A ticket also ends when the cluster's key is rotated or our VM was paused.
                    Err(ErrorKind::Status { code: 401, .. }) => {
                        self.send(call, self.ticket(username, password, Some(&ticket)).await?).await
                    }
                    outcome => outcome,
                }
            }
        }
    }

    async fn ticket(
        &self,
        username: &str,
        password: &SecretString,
        refused: Option<&Credential>,
    ) -> Result<Credential, ErrorKind> {
        let mut held = self.target.ticket.lock().await;
        held.take_if(|it| {
            !it.is_fresh() || refused.is_some_and(|bad| bad.header == it.credential.header)
        });
        if let Some(ticket) = &*held {
            return Ok(ticket.credential.clone());
        }
        let form = Some(auth::login_form(username, password));
        let url = self.url(&Call::new("login", &["access", "ticket"]));
        let request = Request { url, credential: None, form, limit: REPLY_LIMIT };
        let body = body_of(self.client.transport.send(&request).await?, password)?;
        Ok(held.insert(Ticket::new(wire::data(&body)?)?).credential.clone())
    }

    async fn send(&self, call: &Call<'_>, credential: Credential) -> Result<Vec<u8>, ErrorKind> {
        let Credential { header, secret } = credential;
        let request = Request {
            url: self.url(call),
            credential: Some(header),
            form: None,
            limit: call.limit,
        };
        body_of(self.client.transport.send(&request).await?, &secret)
    }

    fn url(&self, call: &Call<'_>) -> Url {
        let mut url = self.target.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.extend(call.segments);
        }
        url.set_query(call.query);
        url
    }
}

fn body_of(reply: Reply, secret: &SecretString) -> Result<Vec<u8>, ErrorKind> {
    if reply.status == 200 {
        return Ok(reply.body);
    }
    let mut text = wire::error_text(&reply.phrase, &reply.body);
    if !secret.expose_secret().is_empty() {
        text = text.replace(secret.expose_secret(), "[secret]");
    }
    let text: String = text.chars().take(200).collect();
    Err(ErrorKind::Status { code: reply.status, text: printable(&text) })
}
