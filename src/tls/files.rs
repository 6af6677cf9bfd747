//! Follows a certificate and key on disk.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::{Certificates, FaultLog, Pair};

// Polling by content sees in-place writes and a Secret volume's symlink swap alike.
const POLL: Duration = Duration::from_secs(1);

/// Serves the pair in these files, which need not exist yet, and keeps the last good one. Never returns.
pub async fn follow_files(cert: PathBuf, key: PathBuf, into: Certificates) {
    let mut files = Files { cert, key, served: None };
    let mut faults = FaultLog::default();
    loop {
        faults.record(&files.reload(&into, Timestamp::now()).await, &into);
        tokio::time::sleep(POLL).await;
    }
}

struct Files {
    cert: PathBuf,
    key: PathBuf,
    served: Option<(Vec<u8>, Vec<u8>)>,
}

impl Files {
    async fn reload(&mut self, into: &Certificates, now: Timestamp) -> Result<()> {
        let contents = (read(&self.cert).await?, read(&self.key).await?);
        if self.served.as_ref() != Some(&contents) {
            let pair = Pair::from_pem(&contents.0, &contents.1).with_context(|| {
                format!("cannot use {} with {}", self.cert.display(), self.key.display())
            })?;
            let present_is_valid = into.expires_at().is_some_and(|expiry| now <= expiry);
            if present_is_valid {
                self.check_expiry(pair.parsed.not_after, now)?;
            }
            into.serve(&pair);
            self.served = Some(contents);
        }
        into.expires_at().map_or(Ok(()), |expiry| self.check_expiry(expiry, now))
    }

    fn check_expiry(&self, expiry: Timestamp, now: Timestamp) -> Result<()> {
        ensure!(now <= expiry, "{} expired at {expiry}; renew it", self.cert.display());
        Ok(())
    }
}

async fn read(path: &Path) -> Result<Vec<u8>> {
    tokio::fs::read(path).await.with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::super::authority::{Authority, Pem};
    use super::*;

    #[tokio::test]
    async fn the_last_good_pair_stays() {
        let directory = tempfile::tempdir().unwrap();
        let (cert, key) = (directory.path().join("tls.crt"), directory.path().join("tls.key"));
        let mut files = Files { cert: cert.clone(), key: key.clone(), served: None };
        let (into, now) = (Certificates::default(), Timestamp::from_second(1_800_000_000).unwrap());
        let hours = |hours| now + SignedDuration::from_hours(hours);
        let authority = Authority::generate(hours(-10)).unwrap();
        let [expired, first, second] =
            [-1, 1, 2].map(|end| authority.issue(&["a".into()], hours(-9), hours(end)).unwrap());
        let write = |of_cert: &Pem, of_key: &Pem| {
            std::fs::write(&cert, &of_cert.certificate).unwrap();
            std::fs::write(&key, &of_key.key).unwrap();
        };
        let mut reload =
            async |now| files.reload(&into, now).await.map_err(|error| format!("{error:#}"));

        assert!(reload(now).await.unwrap_err().contains("cannot read"));
        assert!(!into.is_loaded());
        write(&first, &first);
        reload(now).await.unwrap();

        write(&second, &first);
        assert!(reload(now).await.unwrap_err().contains("does not belong"));
        write(&expired, &expired);
        assert!(reload(now).await.unwrap_err().contains("expired"));
        std::fs::remove_file(&key).unwrap();
        assert!(reload(now).await.unwrap_err().contains("tls.key"));
        assert_eq!(into.expires_at(), Some(hours(1)));

        write(&second, &second);
        reload(now).await.unwrap();
        assert_eq!(into.expires_at(), Some(hours(2)));
        assert!(reload(hours(3)).await.unwrap_err().contains("expired"));
    }
}
