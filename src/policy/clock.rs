//! Time as a rule sees it.

use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Clock {
    /// No fact is older than this, so a wait is measured up to it...
    pub started: Instant,
    /// ...and none is newer than this, so a wait is measured from it.
    pub now: Instant,
    /// A preview also asks what happens when every wait is over.
    pub(super) skips_waits: bool,
}

impl Clock {
    pub fn new(started: Instant, now: Instant) -> Self {
        Self { started, now, skips_waits: false }
    }

    pub(super) fn has_passed(self, since: Instant, wait: Duration) -> bool {
        self.skips_waits || self.started.saturating_duration_since(since) >= wait
    }
}
