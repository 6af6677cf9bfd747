//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::sync::SetOnce;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::domain::Health;
use crate::inventory::Inventory;
use crate::kubernetes::NodeStore;
use crate::metrics::Metrics;
use crate::tls::Certificates;

/// After this a replica serves from what it has read so far.
const LONGEST_FIRST_SCAN: Duration = Duration::from_secs(30);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Probes {
    pub metrics: Metrics,
    pub nodes: NodeStore,
    pub inventory: Inventory,
    /// `None` if we serve no webhook.
    pub certificates: Option<Certificates>,
    /// Only the webhook needs it, and patches nothing without it.
    pub own_user: Arc<SetOnce<String>>,
    pub leaving: CancellationToken,
    pub started: Instant,
    /// A scan that resumes after an outage must not take a serving replica out of the Service.
    pub has_scanned: AtomicBool,
}

impl Probes {
    pub fn router(self) -> Router {
        Router::new()
            .route("/healthz", get(|| async { "ok\n" }))
            .route("/readyz", get(ready))
            .route("/metrics", get(metrics))
            .with_state(Arc::new(self))
    }

    fn not_ready_because(&self) -> Option<&'static str> {
        let is_scanned = self.inventory.snapshot().clusters.values().all(|view| view.scanned);
        let is_scanning = !self.has_scanned.fetch_or(is_scanned, Ordering::Relaxed) && !is_scanned;
        if self.leaving.is_cancelled() {
            Some("shutting down\n")
        } else if !self.nodes.is_synced() {
            Some("the Nodes are not listed yet\n")
        } else if self.certificates.as_ref().is_some_and(|it| !it.is_loaded()) {
            Some("there is no serving certificate yet\n")
        } else if self.certificates.is_some() && !self.own_user.initialized() {
            Some("no SelfSubjectReview has told us our user name yet; the log says why\n")
        } else if is_scanning && self.started.elapsed() < LONGEST_FIRST_SCAN {
            Some("the first scan of Proxmox is running\n")
        } else {
            None
        }
    }

    fn measure(&self) {
        self.metrics
            .certificate_expiry(self.certificates.as_ref().and_then(Certificates::expires_at));
        for cluster in self.inventory.clusters() {
            let (is_up, guests) = cluster.view(|view| match view.health {
                Health::Empty => (true, 0),
                _ => (view.health == Health::Up, view.guests().len()),
            });
            let age = cluster.age().unwrap_or_else(|| self.started.elapsed());
            self.metrics.inventory(&cluster.region, is_up, age, guests);
        }
    }
}

async fn ready(State(probes): State<Arc<Probes>>) -> (StatusCode, &'static str) {
    match probes.not_ready_because() {
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
        None => (StatusCode::OK, "ok\n"),
    }
}

async fn metrics(State(probes): State<Arc<Probes>>) -> Response {
    probes.measure();
    let mut text = String::new();
    match prometheus_client::encoding::text::encode(&mut text, probes.metrics.registry()) {
        Ok(()) => ([(CONTENT_TYPE, OPEN_METRICS)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
