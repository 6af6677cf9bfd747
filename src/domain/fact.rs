//! What a live read can tell.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::{GuestConfig, Kind, Region};

/// Why something could not be read.
pub type Cause = Arc<str>;

/// Read during this evaluation, or not. What was read earlier is in the snapshot.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact<T> {
    Live(T),
    Unknown(Cause),
}

impl<T, E: ToString> From<Result<T, E>> for Fact<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(|error| Self::Unknown(error.to_string().into()), Self::Live)
    }
}

/// How far a search got.
#[derive(Clone, Debug, Default)]
pub struct SearchResult {
    pub relisted: bool,
    /// `Live` where the listing had guests and each one on an online host was read.
    pub clusters: BTreeMap<Region, Fact<()>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Running,
    Paused,
    Hibernated,
    Stopped,
}

impl Power {
    /// Whether a process runs for the guest.
    pub fn is_on(self) -> bool {
        matches!(self, Self::Running | Self::Paused)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum VmidUse {
    Free,
    /// Taken, by a guest that the credentials do not see.
    Hidden,
    Guest(Kind, Arc<GuestConfig>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Interface {
    /// In lower case.
    pub mac: String,
    pub addresses: Vec<IpAddr>,
}

/// The last renewal of a kubelet's Lease.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeaseRenewal {
    /// By the kubelet's clock, in microseconds. It is only ever compared with itself.
    pub stamp: i64,
    /// How far that is from our wall clock, either way.
    pub age: Duration,
}
