//! Leader election. No clock is ever compared with another machine's.
//!
//! A leader stops writing 10 s after its last renewal was sent, and a write takes at most 4 s. A
//! follower takes over only after it has itself seen the Lease unchanged for 15 s.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};

use super::{Error, LeaseName, call, holder};
use crate::util::LastError;

pub const DEFAULT_LEASE_NAME: &str = "proxmox-node-webhook";
const DURATION: Duration = Duration::from_secs(15);
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_PAUSE: Duration = Duration::from_secs(2);
const POLL_PAUSE: Duration = Duration::from_secs(1);

/// When the last successful renewal was sent.
#[derive(Clone)]
pub struct Leadership(Arc<Mutex<(Instant, SystemTime)>>);

impl Leadership {
    /// The monotonic clock stands still while our VM is paused, so the wall clock is asked too.
    pub fn is_certain(&self) -> bool {
        let (monotonic, wall) = *self.0.lock();
        monotonic.elapsed().max(wall.elapsed().unwrap_or_default()) < RENEW_DEADLINE
    }

    fn ends(&self) -> Instant {
        self.0.lock().0 + RENEW_DEADLINE
    }

    fn until_renewal(&self) -> Duration {
        RENEW_PAUSE.saturating_sub(self.0.lock().0.elapsed())
    }
}

pub struct LeaderElector {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease as last seen, and since when it has been so.
    seen: Option<(Lease, Instant)>,
    last_error: LastError,
}

impl LeaderElector {
    pub fn new(client: Client, LeaseName { namespace, name }: LeaseName, identity: String) -> Self {
        let api = Api::namespaced(client, &namespace);
        Self { api, name, identity, seen: None, last_error: LastError::default() }
    }

    pub async fn win(&mut self) -> Leadership {
        loop {
            let sent = (Instant::now(), SystemTime::now());
            if self.attempt().await == Some(true) {
                return Leadership(Arc::new(Mutex::new(sent)));
            }
            sleep(POLL_PAUSE.saturating_sub(sent.0.elapsed())).await;
        }
    }

    /// Renews the Lease, and returns when the leadership is over.
    pub async fn hold(&mut self, leadership: &Leadership) {
        let mut pause = leadership.until_renewal();
        while timeout_at(leadership.ends(), sleep(pause)).await.is_ok() && leadership.is_certain() {
            let sent = (Instant::now(), SystemTime::now());
            pause = match timeout_at(leadership.ends(), self.attempt()).await {
                Ok(Some(true)) => {
                    *leadership.0.lock() = sent;
                    leadership.until_renewal()
                }
                Ok(None) => POLL_PAUSE / 2,
                Ok(Some(false)) | Err(_) => return,
            };
        }
    }

    /// Lets a follower take over at once. We must have stopped writing.
    pub async fn release(&self) {
        let outcome = match self.vacate().await {
            // A renewal was still on its way.
            Err(error) if error.status == Some(409) => self.vacate().await,
            outcome => outcome,
        };
        match outcome {
            Ok(true) => tracing::info!("released the Lease"),
            Ok(false) => {}
            Err(error) => tracing::warn!("cannot release the Lease, so it must expire: {error}"),
        }
    }

    /// Returns whether the Lease was ours.
    async fn vacate(&self) -> Result<bool, Error> {
        let stored = call(self.api.get_opt(&self.name)).await?;
        let Some(mut lease) = stored.filter(|it| holder(it) == Some(&self.identity)) else {
            return Ok(false);
        };
        lease.spec.get_or_insert_default().holder_identity = None;
        call(self.api.replace(&self.name, &PostParams::default(), &lease)).await.map(|_| true)
    }

    /// Whether we hold the Lease now. `None` if the API server did not say.
    async fn attempt(&mut self) -> Option<bool> {
        let outcome = self.claim().await;
        // A conflict only means that somebody was quicker.
        let fault = outcome.as_ref().err().filter(|it| it.status != Some(409));
        if let Some(fault) = self.last_error.news(fault) {
            tracing::warn!(lease = self.name, "cannot take or renew the Lease: {fault}");
        }
        outcome.ok()
    }

    async fn claim(&mut self) -> Result<bool, Error> {
        // Renewing without a read keeps the leadership while the API server is slow. After a
        // fault, what we saw may be out of date.
        if !self.last_error.is_set()
            && let Some((seen, _)) = &self.seen
            && holder(seen) == Some(&self.identity)
        {
            match self.write(Some(seen.clone())).await {
                Err(error) if matches!(error.status, Some(404 | 409)) => {}
                outcome => return outcome.map(|()| true),
            }
        }
        let stored = call(self.api.get_opt(&self.name)).await?;
        // A Lease that was deleted may still have a holder who has not noticed.
        if let Some(stored) = &stored
            && self.seen.as_ref().is_none_or(|(seen, _)| seen.spec != stored.spec)
        {
            self.seen = Some((stored.clone(), Instant::now()));
        }
        let is_taken = self.seen.as_ref().is_some_and(|(seen, since)| {
            let wait = if stored.is_some() { DURATION } else { DURATION + RENEW_PAUSE };
            holder(seen).is_some_and(|holder| *holder != self.identity) && since.elapsed() < wait
        });
        if is_taken {
            return Ok(false);
        }
        self.write(stored).await.map(|()| true)
    }

    /// Stores the Lease as ours, unless it has changed since it was `stored`.
    async fn write(&mut self, stored: Option<Lease>) -> Result<(), Error> {
        let exists = stored.is_some();
        let mut lease = stored.unwrap_or_default();
        let is_renewal = holder(&lease) == Some(&self.identity);
        lease.metadata.name = Some(self.name.clone());
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(Timestamp::now())));
        if !is_renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |it| it.saturating_add(1)));
        }
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        spec.renew_time = now;
        let written = match exists {
            true => call(self.api.replace(&self.name, &PostParams::default(), &lease)).await?,
            false => call(self.api.create(&PostParams::default(), &lease)).await?,
        };
        self.seen = Some((written, Instant::now()));
        Ok(())
    }
}
