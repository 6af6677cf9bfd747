//! Reads a request's body, within limits of size and time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use http::StatusCode;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::{Semaphore, SemaphorePermit};

/// An UPDATE carries two Nodes, and the API server takes none over 3 MiB.
const LARGEST: usize = 8 << 20;
const BUFFERED_IN_ALL: usize = 32 << 20;
const SLOWEST: Duration = Duration::from_secs(5);

pub type Refusal = (StatusCode, String);

/// The bytes that all requests together may still hold, as bodies or as parsed Nodes.
pub struct Budget(Semaphore);

/// Gives its share of the budget back when dropped.
pub struct Buffered<'a> {
    bytes: Vec<u8>,
    share: Option<SemaphorePermit<'a>>,
}

impl AsRef<[u8]> for Buffered<'_> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(BUFFERED_IN_ALL))
    }
}

impl Budget {
    /// Takes a share until it is dropped, if that much is left.
    pub fn take(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.0.try_acquire_many(bytes.try_into().ok()?).ok()
    }

    pub async fn read(&self, body: Body) -> Result<Buffered<'_>, Refusal> {
        tokio::time::timeout(SLOWEST, self.collect(body)).await.unwrap_or_else(|_| {
            Err((
                StatusCode::REQUEST_TIMEOUT,
                format!("the body did not arrive within {SLOWEST:?}"),
            ))
        })
    }

    /// What has arrived is charged, not what is announced, or idle connections could use up the budget.
    async fn collect(&self, body: Body) -> Result<Buffered<'_>, Refusal> {
        let too_large = || {
            let text = format!("the body is larger than {} MiB", LARGEST >> 20);
            (StatusCode::PAYLOAD_TOO_LARGE, text)
        };
        if body.size_hint().lower() > LARGEST as u64 {
            return Err(too_large());
        }
        let mut body = Limited::new(body, LARGEST);
        let mut buffered = Buffered { bytes: Vec::new(), share: None };
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| match error.is::<LengthLimitError>() {
                true => too_large(),
                false => (StatusCode::BAD_REQUEST, format!("the body is broken: {error}")),
            })?;
            let Some(chunk) = frame.data_ref() else { continue };
            let more = self.take(chunk.len()).ok_or_else(|| {
                let text = format!("requests in flight hold {} MiB already", BUFFERED_IN_ALL >> 20);
                (StatusCode::TOO_MANY_REQUESTS, text)
            })?;
            match &mut buffered.share {
                Some(share) => share.merge(more),
                None => buffered.share = Some(more),
            }
            buffered.bytes.extend_from_slice(chunk);
        }
        Ok(buffered)
    }
}
