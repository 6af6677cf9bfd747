//! What one decision on a Node hands to the next. A rule gets only its own part.

use std::time::Instant;

use super::clock::Clock;
use super::lifecycle::target::Target;

/// A value that lasts only for as long as each decision sets or keeps it.
#[derive(Clone, Debug, PartialEq)]
pub struct Carried<T> {
    last: Option<T>,
    next: Option<T>,
}

/// When this leader first saw a condition. One that a rule does not keep running stops.
pub type Timer = Carried<Instant>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timers {
    /// Whether the Node has had its own new listing.
    pub(super) evaluated: bool,
    pub(super) retries: u32,
    pub(super) tainted: Timer,
    pub(super) unmatched: Timer,
    /// The agent was not asked, so that other changes were stored first.
    pub(super) agent_put_off: Carried<()>,
    pub(super) addresses: AddressTimers,
    pub(super) power: PowerTimers,
    pub(super) deletion: DeletionTimers,
    pub(super) kubelet_lease: LeaseStamp,
    /// The same, seen while the bound guest was stopped and a duplicate ran.
    pub(super) lease_while_stopped: LeaseStamp,
}

/// `None` inside for a Lease that does not exist.
pub type LeaseStamp = Carried<Option<i64>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AddressTimers {
    /// Since when the agent is asked again and again, with the Node's bootID and readiness then.
    pub polling: Carried<(Instant, Option<String>, bool)>,
    /// The guest shows one of the two signs of a restart.
    pub half_restarted: Timer,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PowerTimers {
    pub stopped: Timer,
    /// The Node was Ready, and its guest has not been looked at since.
    pub ready: Carried<()>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeletionTimers {
    pub gone: Carried<(Instant, Target)>,
    pub kept_by_settings: Carried<()>,
}

impl Timers {
    /// As the next decision starts with them.
    pub(super) fn advanced(&self) -> Self {
        Self {
            tainted: self.tainted.advanced(),
            unmatched: self.unmatched.advanced(),
            agent_put_off: self.agent_put_off.advanced(),
            addresses: AddressTimers {
                polling: self.addresses.polling.advanced(),
                half_restarted: self.addresses.half_restarted.advanced(),
            },
            power: PowerTimers {
                stopped: self.power.stopped.advanced(),
                ready: self.power.ready.advanced(),
            },
            deletion: DeletionTimers {
                gone: self.deletion.gone.advanced(),
                kept_by_settings: self.deletion.kept_by_settings.advanced(),
            },
            kubelet_lease: self.kubelet_lease.advanced(),
            lease_while_stopped: self.lease_while_stopped.advanced(),
            ..*self
        }
    }
}

impl<T> Default for Carried<T> {
    fn default() -> Self {
        Self { last: None, next: None }
    }
}

impl<T: Clone> Carried<T> {
    pub fn last(&self) -> Option<&T> {
        self.last.as_ref()
    }

    pub fn set(&mut self, value: T) {
        self.next = Some(value);
    }

    pub fn keep(&mut self) {
        self.next.clone_from(&self.last);
    }

    pub fn stop(&mut self) {
        self.next = None;
    }

    fn advanced(&self) -> Self {
        Self { last: self.next.clone(), next: None }
    }
}

impl Timer {
    /// Returns since when it runs.
    pub fn keep_running(&mut self, clock: Clock) -> Instant {
        *self.next.insert(self.last.unwrap_or(clock.now))
    }
}
