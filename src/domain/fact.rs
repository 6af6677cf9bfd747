//! What a live read can tell.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;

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
    /// QEMU was started paused and has run no code, as for the backup of a stopped VM.
    Prelaunch,
    Stopped,
}

impl Power {
    /// Whether the guest has booted, and not been switched off since.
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
    pub name: String,
    /// In lower case.
    pub mac: String,
    /// Each with the length of its subnet's prefix.
    pub addresses: Vec<IpNet>,
    /// Before PVE 9, a container shows only the last address of each family.
    pub is_partial: bool,
}

/// The last renewal of a kubelet's Lease.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeaseRenewal {
    /// By the kubelet's clock, in microseconds. It is only ever compared with itself.
    pub stamp: i64,
    /// How far that is from our wall clock, either way.
    pub age: Duration,
}
