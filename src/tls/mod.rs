//! The serving certificate: read from files, or issued by the replicas themselves.

mod authority;
mod files;
mod pair;
mod self_managed;
mod stored;
mod trust;

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::sync::watch;

pub use files::follow_files;
use pair::Pair;
pub use self_managed::{DEFAULT_LEAF_LIFETIME, SelfManaged, self_manage};

use crate::pki;
use crate::util::LastError;

/// The certificate being served. Clones share it, and it is empty until a source fills it.
#[derive(Clone, Default)]
pub struct Certificates {
    present: watch::Sender<Option<Pair>>,
}

impl Certificates {
    /// A configuration that gives each handshake the pair present at that moment.
    pub fn server_config(&self) -> Result<Arc<ServerConfig>, rustls::Error> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(pki::provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }

    pub fn is_loaded(&self) -> bool {
        self.present.borrow().is_some()
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.present.borrow().as_ref().map(|pair| pair.parsed.not_after)
    }

    fn serve(&self, pair: &Pair) {
        let unchanged =
            self.present.borrow().as_ref().is_some_and(|present| present.key.cert == pair.key.cert);
        if !unchanged {
            self.present.send_replace(Some(pair.clone()));
            tracing::info!(expires = %pair.parsed.not_after, "serving certificate loaded");
        }
    }
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.present.borrow().as_ref().map(|pair| pair.key.clone())
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Certificates").field("expires_at", &self.expires_at()).finish()
    }
}

/// Logs a fault when it appears or changes, not at every poll.
#[derive(Default)]
struct FaultLog(LastError);

impl FaultLog {
    /// Returns whether the outcome was worth a line.
    fn record(&mut self, outcome: &anyhow::Result<()>, certificates: &Certificates) -> bool {
        let was_failing = self.0.is_set();
        match self.0.news(outcome.as_ref().err().map(|error| format!("{error:#}"))) {
            Some(fault) if certificates.is_loaded() => {
                tracing::warn!("keeping the present certificate: {fault}")
            }
            Some(fault) => tracing::warn!("the webhook waits for its certificate: {fault}"),
            None if was_failing && outcome.is_ok() => {
                tracing::info!("the certificate source is in order")
            }
            None => return false,
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::authority::Authority;
    use super::*;

    #[test]
    fn clones_share_the_certificate() {
        let certificates = Certificates::default();
        assert!(!certificates.is_loaded());
        assert_eq!(certificates.expires_at(), None);

        let pair = Authority::generate(Timestamp::now()).unwrap().pair;
        certificates.clone().serve(&pair);
        assert!(certificates.is_loaded());
        assert_eq!(certificates.expires_at(), Some(pair.parsed.not_after));
        assert_eq!(certificates.server_config().unwrap().alpn_protocols, [b"http/1.1"]);
    }

    #[test]
    fn a_repeated_fault_is_logged_once() {
        let mut log = FaultLog::default();
        let outcomes = [
            Ok(()),
            Err(anyhow!("a")),
            Err(anyhow!("a")),
            Err(anyhow!("b")),
            Ok(()),
            Err(anyhow!("b")),
        ];
        let logged = outcomes.map(|outcome| log.record(&outcome, &Certificates::default()));
        assert_eq!(logged, [false, true, false, true, true, true]);
    }
}
