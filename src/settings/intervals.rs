//! The pauses that follow from `inventory.refresh_interval`.

use std::time::Duration;

use crate::util::Backoff;

/// The times in brackets are those of the default, 10 s.
#[derive(Clone, Copy)]
pub struct Intervals {
    pub refresh: Duration,
    /// How often a Node is looked at again, and its agent polled (5 minutes).
    pub resync: Duration,
    /// After a read has failed (1.25 s to 80 s).
    pub retry: Backoff,
    /// The same for a state that may well last (up to the resync).
    pub patient_retry: Backoff,
    /// The first pause before the agent of a guest that may be booting is asked again (5 s).
    pub boot_poll: Duration,
    /// The same for a silent agent, on a Node that is well (30 s).
    pub silent_poll: Duration,
    /// How long a list of other controllers' Leases is shared (10 s).
    pub lease_cache: Duration,
    /// How often those Leases are looked at while they matter (1 minute).
    pub lease_check: Duration,
}

impl Intervals {
    pub const DEFAULT_REFRESH: Duration = Duration::from_secs(10);

    pub fn of(refresh: Duration) -> Self {
        // To list seldom is no wish that a new Node wait longer.
        let prompt = refresh.min(Self::DEFAULT_REFRESH);
        Self {
            refresh,
            resync: refresh * 30,
            retry: Backoff { first: prompt / 8, most: refresh * 8 },
            patient_retry: Backoff { first: prompt / 8, most: refresh * 32 },
            boot_poll: prompt / 2,
            silent_poll: prompt * 3,
            lease_cache: prompt,
            lease_check: refresh * 6,
        }
    }
}

#[test]
fn a_long_refresh_interval_delays_no_first_retry_and_keeps_no_lease_longer() {
    let intervals = Intervals::of(Duration::from_secs(3600));
    assert_eq!(intervals.retry.delay(0), Duration::from_millis(1250));
    assert_eq!(intervals.lease_cache, Duration::from_secs(10));
    assert_eq!(intervals.resync, Duration::from_secs(30 * 3600));
}
