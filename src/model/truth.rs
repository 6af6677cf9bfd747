//! What is really so, whatever the product believes.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::Tally;
use super::site::Site;
use crate::domain::{GuestId, Node};
use crate::kubernetes::NodeStore;
use crate::settings::Settings;

/// Where a Node's kubelet last started.
pub struct Boot {
    pub guest: GuestId,
    pub incarnation: u64,
}

/// All that is true in one history.
pub struct Truth {
    pub site: Site,
    pub settings: Settings,
    pub nodes: BTreeMap<Arc<str>, Node>,
    pub renewals: BTreeMap<Arc<str>, Instant>,
    pub boots: BTreeMap<Arc<str>, Boot>,
    /// How far the kubelets' clocks are from ours.
    pub clock_skew: std::time::Duration,
    /// The stores of the replicas that are up.
    pub watchers: Vec<NodeStore>,
    pub watch_stalled: bool,
    pub api_down: bool,
    /// By the present leader.
    pub deletions: Vec<Instant>,
    pub violation: Option<String>,
    pub story: Vec<String>,
    pub tally: Tally,
    pub began: Instant,
    pub revision: u64,
}

impl Truth {
    pub fn new(site: Site, settings: Settings) -> Self {
        Self {
            site,
            settings,
            nodes: BTreeMap::new(),
            renewals: BTreeMap::new(),
            boots: BTreeMap::new(),
            clock_skew: Default::default(),
            watchers: Vec::new(),
            watch_stalled: false,
            api_down: false,
            deletions: Vec::new(),
            violation: None,
            story: Vec::new(),
            tally: Tally::default(),
            began: Instant::now(),
            revision: 0,
        }
    }

    pub fn tell(&mut self, line: impl std::fmt::Display) {
        self.story.push(format!("{:>9.3} {line}", self.began.elapsed().as_secs_f64()));
    }
}
