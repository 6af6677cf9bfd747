//! Counts and logs requests.

use std::collections::{BTreeMap, VecDeque};

use tokio::time::Instant;

use crate::{Endpoint, Simulator};

/// Keeps a soak from growing without end.
const LOG_LIMIT: usize = 50_000;

/// One request, logged as it arrives.
#[derive(Clone, Debug)]
pub struct Logged {
    pub at: Instant,
    /// The host that it was sent to.
    pub via: String,
    pub method: http::Method,
    pub path_and_query: String,
    pub endpoint: Endpoint,
    /// The host in its path.
    pub target: Option<String>,
    pub vmid: Option<u32>,
    /// Whether it had an `Authorization` or `Cookie` header.
    pub has_credentials: bool,
    /// `None` until it is answered.
    pub status: Option<u16>,
}

/// The counters since the last reset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub total: usize,
    pub by_endpoint: BTreeMap<Endpoint, usize>,
    pub in_flight: usize,
    pub peak_in_flight: usize,
    /// The peak of requests below `/nodes/HOST/`, by that host.
    pub peak_by_target: BTreeMap<String, usize>,
}

impl Traffic {
    pub fn count(&self, endpoint: Endpoint) -> usize {
        self.by_endpoint.get(&endpoint).copied().unwrap_or(0)
    }

    pub fn peak_for(&self, target: &str) -> usize {
        self.peak_by_target.get(target).copied().unwrap_or(0)
    }
}

#[derive(Default)]
pub(crate) struct Recorder {
    traffic: Traffic,
    in_flight_by_target: BTreeMap<String, usize>,
    log: VecDeque<Logged>,
    /// How many requests came before the first in the log.
    forgotten: usize,
}

impl Recorder {
    /// Returns the request's number, for [`Self::end`].
    pub fn begin(&mut self, request: Logged) -> usize {
        let traffic = &mut self.traffic;
        traffic.total += 1;
        *traffic.by_endpoint.entry(request.endpoint).or_default() += 1;
        traffic.in_flight += 1;
        traffic.peak_in_flight = traffic.peak_in_flight.max(traffic.in_flight);
        if let Some(target) = &request.target {
            let in_flight = self.in_flight_by_target.entry(target.clone()).or_default();
            *in_flight += 1;
            if *in_flight > traffic.peak_for(target) {
                traffic.peak_by_target.insert(target.clone(), *in_flight);
            }
        }
        if self.log.len() == LOG_LIMIT {
            self.log.pop_front();
            self.forgotten += 1;
        }
        self.log.push_back(request);
        self.forgotten + self.log.len() - 1
    }

    pub fn end(&mut self, number: usize, target: Option<&str>, status: Option<u16>) {
        self.traffic.in_flight -= 1;
        if let Some(in_flight) = target.and_then(|host| self.in_flight_by_target.get_mut(host)) {
            *in_flight -= 1;
        }
        if let Some(logged) = number.checked_sub(self.forgotten).and_then(|i| self.log.get_mut(i)) {
            logged.status = status;
        }
    }

    fn reset(&mut self) {
        self.forgotten += self.log.len();
        self.log.clear();
        self.traffic = Traffic {
            in_flight: self.traffic.in_flight,
            peak_in_flight: self.traffic.in_flight,
            peak_by_target: self.in_flight_by_target.clone(),
            ..Traffic::default()
        };
    }
}

/// Counters. A connection that a [`crate::Server`]'s closed port refuses is no request.
impl Simulator {
    pub fn traffic(&self) -> Traffic {
        self.state().recorder.traffic.clone()
    }

    /// The requests since the last reset, oldest first; at most the latest 50,000.
    pub fn requests(&self) -> Vec<Logged> {
        self.state().recorder.log.iter().cloned().collect()
    }

    /// Empties the log and the counters. Peaks start again from what is in flight.
    pub fn reset_traffic(&self) {
        self.state().recorder.reset();
    }
}
