//! Pauses that double with each failure.

use std::time::Duration;

/// It has no jitter, so that the model test can replay a seed.
#[derive(Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub most: Duration,
}

impl Backoff {
    /// The pause after a failure that follows so many others.
    pub fn delay(self, failures: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(failures)).min(self.most)
    }
}
