//! When each Node is next decided on, and what this leader remembers of it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::recorder::{Recorder, Reported};
use super::{Outcome, WriteError};
use crate::domain::{Code, Node, NodeIndex, NodeState, keys};
use crate::kubernetes::NodeStore;
use crate::metrics::Metrics;
use crate::policy::{Decision, Timers};
use crate::util::Backoff;

const AFTER_CONFLICT: Backoff =
    Backoff { first: Duration::from_millis(20), most: Duration::from_secs(10) };
const AFTER_FAILURE: Backoff = Backoff { first: Duration::from_millis(160), ..AFTER_CONFLICT };
/// Between the same changes, made again and again because somebody undoes them.
const BETWEEN_REPEATS: Backoff =
    Backoff { first: Duration::from_millis(125), most: Duration::from_secs(30) };
const REPEATS_TO_REPORT: u32 = 3;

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
    repeats: Repeats,
}

/// The last changes that were stored, as a hash, when, and how often in a row before that.
#[derive(Default)]
struct Repeats(Option<(u64, Instant, u32)>);

impl Repeats {
    /// Says what keeps being undone, if anything.
    fn count(&mut self, decision: &Decision, now: Instant, memory: Duration) -> Option<String> {
        let reasons = decision.reasons();
        let what = &reasons.first()?.detail;
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&reasons);
        let last = self.0.filter(|(last, at, _)| *last == hash && now - *at < memory);
        let (_, _, count) =
            *self.0.insert((hash, now, last.map_or(0, |it| it.2.saturating_add(1))));
        (count >= REPEATS_TO_REPORT).then(|| {
            format!("something keeps undoing a change ({what}); look for a second installation or another controller")
        })
    }

    fn not_before(&self) -> Option<Instant> {
        self.0.and_then(|(_, at, count)| Some(at + BETWEEN_REPEATS.delay(count.checked_sub(1)?)))
    }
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

    pub fn add_held(&mut self, code: Code) {
        let held = self.entries.iter().filter(|(_, entry)| entry.held.contains(&code));
        let names: Vec<_> = held.map(|(name, _)| name.clone()).collect();
        names.iter().for_each(|name| self.schedule(name, Instant::now()));
    }

    /// While a Node is worked on, its next turn is only noted.
    fn schedule(&mut self, name: &Arc<str>, at: Instant) {
        let entry = self.entries.entry(name.clone()).or_default();
        let earlier = entry.due.take();
        if let Some(earlier) = earlier {
            self.due.remove(&(earlier, name.clone()));
        }
        let at = earlier.map_or(at, |earlier| earlier.min(at));
        let at = *entry.due.insert(entry.repeats.not_before().map_or(at, |it| it.max(at)));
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

    pub fn finish(&mut self, mut outcome: Outcome, recorder: &Recorder) {
        let Some(entry) = self.entries.get_mut(&outcome.node.name) else { return };
        let now = Instant::now();
        let stored = Some(&outcome.decision).filter(|_| !recorder.is_dry_run());
        let undone = stored.and_then(|it| entry.repeats.count(it, now, self.resync));
        let failed = outcome.stored.as_ref().err().filter(|it| it.is_worth_reporting());
        let held = failed.map(ToString::to_string).or(undone);
        let held = held.map(|why| Code::WriteFailed.done("cannot write the Node", &why));
        outcome.decision.held.extend(held);
        recorder.record(&outcome, &mut entry.reported);
        let Outcome { node, decision, stored } = outcome;
        let backoff = stored.as_ref().err().map(|error| match error {
            WriteError::Conflict => AFTER_CONFLICT,
            // Each try costs reads from Proxmox, and only a person can end a refusal.
            WriteError::Refused(_) => Backoff { first: Duration::from_secs(1), most: self.resync },
            WriteError::NotLeader | WriteError::Failed(_) => AFTER_FAILURE,
        });
        let retry = backoff.map(|backoff| now + backoff.delay(entry.failures));
        let next = decision.requeue_at.map(Instant::from).into_iter().chain(retry);
        let next = next.fold(now + self.resync, Instant::min);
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
