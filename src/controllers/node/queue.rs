//! When each Node is next decided on, and what this leader remembers of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::recorder::{Recorder, Reported};
use super::{Outcome, WriteError};
use crate::domain::{Code, Node, NodeIndex, NodeState, keys};
use crate::kubernetes::NodeStore;
use crate::metrics::Metrics;
use crate::policy::Timers;
use crate::util::Backoff;

const RETRY: Backoff =
    Backoff { first: Duration::from_millis(20), most: Duration::from_millis(10_240) };

pub struct WorkQueue {
    entries: BTreeMap<Arc<str>, Entry>,
    due: BTreeSet<(Instant, Arc<str>)>,
    /// Earlier than any other time in the queue.
    front: Instant,
    resync: Duration,
}

#[derive(Default)]
struct Entry {
    uid: String,
    timers: Timers,
    reported: Reported,
    state: NodeState,
    held: Box<[Code]>,
    due: Option<Instant>,
    is_running: bool,
    failures: u32,
}

impl WorkQueue {
    pub fn new(resync: Duration) -> Self {
        Self { entries: BTreeMap::new(), due: BTreeSet::new(), front: Instant::now(), resync }
    }

    /// A Node that waits for us to take pods goes first.
    pub fn add(&mut self, node: &Node) {
        let at = if node.has_taint(keys::UNINITIALIZED) { self.front } else { Instant::now() };
        self.schedule(&node.name, at);
    }

    /// While a Node is worked on, its next turn is only noted.
    fn schedule(&mut self, name: &Arc<str>, at: Instant) {
        let entry = self.entries.entry(name.clone()).or_default();
        let earlier = entry.due.take();
        if let Some(earlier) = earlier {
            self.due.remove(&(earlier, name.clone()));
        }
        let at = *entry.due.insert(earlier.map_or(at, |earlier| earlier.min(at)));
        if !entry.is_running {
            self.due.insert((at, name.clone()));
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.due.first().map(|(at, _)| *at)
    }

    /// Takes the foremost Node, unless it is gone.
    pub fn start(&mut self, nodes: &NodeStore) -> Option<(Arc<Node>, Timers)> {
        let (_, name) = self.due.pop_first()?;
        let Some(node) = nodes.get(&name) else {
            self.entries.remove(&name);
            return None;
        };
        let entry = self.entries.get_mut(&name)?;
        // A Node registered again under the same name inherits nothing.
        if entry.uid != node.uid {
            *entry = Entry { uid: node.uid.clone(), ..Entry::default() };
        }
        (entry.due, entry.is_running) = (None, true);
        Some((node, entry.timers.clone()))
    }

    pub fn finish(&mut self, outcome: Outcome, recorder: &Recorder) {
        let Some(entry) = self.entries.get_mut(&outcome.node.name) else { return };
        recorder.record(&outcome, &mut entry.reported);
        let Outcome { node, decision, stored } = outcome;
        let now = Instant::now();
        let mut next = decision
            .requeue_at
            .map_or(now + self.resync, |requeue_at| (now + self.resync).min(requeue_at.into()));
        if let Err(error) = &stored {
            let least = if matches!(error, WriteError::Conflict) { 0 } else { 3 };
            next = now + RETRY.delay(entry.failures.max(least));
        }
        entry.failures = if stored.is_ok() { 0 } else { entry.failures.saturating_add(1) };
        let held: BTreeSet<_> = decision.held.iter().map(|reason| reason.code).collect();
        entry.held = held.into_iter().collect();
        (entry.timers, entry.state, entry.is_running) = (decision.timers, decision.state, false);
        self.schedule(&node.name, next);
    }

    pub fn update_gauges(&self, node_index: &NodeIndex, metrics: &Metrics) {
        let (mut states, mut held) = (BTreeMap::new(), BTreeMap::new());
        // Both are in the order of the names, so one pass pairs them.
        let mut present = node_index.nodes().peekable();
        for (name, entry) in &self.entries {
            while present.next_if(|node| node.name < *name).is_some() {}
            if present.peek().is_some_and(|node| node.name == *name) {
                *states.entry(entry.state).or_default() += 1;
                entry.held.iter().for_each(|code| *held.entry(*code).or_default() += 1);
            }
        }
        metrics.set_node_gauges(&states, &held);
    }
}
