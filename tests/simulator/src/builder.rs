//! The shape and timings of a cluster.

use std::time::Duration;

use crate::Simulator;
use crate::state::State;

/// A release of Proxmox VE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// 7.4: `memory` is a number, and errors are only in the reason phrase.
    Pve7,
    /// 8.2: `memory` is a string, and errors are still only in the reason phrase. Up to here a reply
    /// with no body has no length either, and ends without TLS's close_notify.
    Pve8Early,
    /// 8.4: errors are in the body too.
    Pve8,
    /// 9.2: HA rules, and `VM.GuestAgent.Audit` in place of `VM.Monitor`.
    Pve9,
}

impl Version {
    pub const ALL: [Self; 4] = [Self::Pve7, Self::Pve8Early, Self::Pve8, Self::Pve9];

    pub(crate) fn number(self) -> &'static str {
        match self {
            Self::Pve7 => "7.4-20",
            Self::Pve8Early => "8.2.4",
            Self::Pve8 => "8.4.1",
            Self::Pve9 => "9.2.11",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timings {
    pub statistics_cycle: Duration,
    pub service_time: Duration,
    pub observed_costs: bool,
    pub auth_delay: Duration,
    pub unreachable_delay: Duration,
    pub agent_timeout: Duration,
    pub ticket_lifetime: Duration,
}

/// Makes a [`Simulator`]. By default: PVE 8.4, the cluster `lab` of `pve1`, `pve2` and `pve3`, no
/// guests, and a token and a user that may read everything.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(crate) name: String,
    pub(crate) hosts: Vec<String>,
    pub(crate) standalone: bool,
    pub(crate) qdevice: bool,
    pub(crate) version: Version,
    pub(crate) uuid_seed: u64,
    pub(crate) timings: Timings,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            name: "lab".into(),
            hosts: vec!["pve1".into(), "pve2".into(), "pve3".into()],
            standalone: false,
            qdevice: false,
            version: Version::Pve8,
            uuid_seed: 0,
            timings: Timings {
                statistics_cycle: Duration::from_secs(10),
                service_time: Duration::ZERO,
                observed_costs: false,
                auth_delay: Duration::from_secs(3),
                unreachable_delay: Duration::from_secs(3),
                agent_timeout: Duration::from_secs(3),
                ticket_lifetime: Duration::from_secs(2 * 3600),
            },
        }
    }
}

impl Builder {
    /// The cluster's name. Clusters with different names generate different UUIDs.
    pub fn name(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// The members. Quorum takes more than half of them.
    pub fn hosts(mut self, hosts: &[&str]) -> Self {
        assert!(!hosts.is_empty(), "a cluster needs a host");
        self.hosts = hosts.iter().map(ToString::to_string).collect();
        self.standalone = false;
        self
    }

    /// One host that is in no cluster.
    pub fn standalone(self, host: &str) -> Self {
        Self { standalone: true, ..self.hosts(&[host]) }
    }

    /// Adds a vote that is in no list of hosts, and goes to those that are not cut off.
    pub fn qdevice(self) -> Self {
        Self { qdevice: true, ..self }
    }

    pub fn version(self, version: Version) -> Self {
        Self { version, ..self }
    }

    /// Varies the generated UUIDs between clusters of one name.
    pub fn uuid_seed(self, uuid_seed: u64) -> Self {
        Self { uuid_seed, ..self }
    }

    /// How often hosts publish the name, status, size and uptime that the listing shows (10 s).
    /// With zero the listing never lags for a host that is online.
    pub fn statistics_cycle(mut self, cycle: Duration) -> Self {
        self.timings.statistics_cycle = cycle;
        self
    }

    /// How long a request occupies one of the contacted host's three workers (zero).
    pub fn service_time(mut self, time: Duration) -> Self {
        self.timings.service_time = time;
        self
    }

    /// Each kind of request, and a new TLS connection, costs what it does on real daemons.
    pub fn observed_costs(mut self) -> Self {
        self.timings.observed_costs = true;
        self
    }

    /// How long a 401 is held back (3 s).
    pub fn auth_delay(mut self, delay: Duration) -> Self {
        self.timings.auth_delay = delay;
        self
    }

    /// How long forwarding to a dead host takes to end in 595 (3 s; up to 30 s is realistic).
    pub fn unreachable_delay(mut self, delay: Duration) -> Self {
        self.timings.unreachable_delay = delay;
        self
    }

    /// How long a guest agent that is not running blocks a worker of its host (3 s).
    pub fn agent_timeout(mut self, timeout: Duration) -> Self {
        self.timings.agent_timeout = timeout;
        self
    }

    /// How long a login ticket is good (2 hours).
    pub fn ticket_lifetime(mut self, lifetime: Duration) -> Self {
        self.timings.ticket_lifetime = lifetime;
        self
    }

    pub fn build(self) -> Simulator {
        Simulator::with_state(State::new(self))
    }
}
