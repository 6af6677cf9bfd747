//! The guests whose config is to be read, and in which order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Sequence;
use crate::domain::{Cause, Fact, Scan};
use crate::util::Backoff;

/// Lower goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReadPriority {
    /// Named like a Node that is waiting for its answer.
    Namesake,
    /// New or changed while a Node is waiting.
    Wanted,
    Changed,
    /// Of the first listing.
    Initial(Scan),
    /// Shows no change. Nothing waits for it, and its failure counts for nothing.
    Sweep,
}

impl ReadPriority {
    pub fn is_urgent(self) -> bool {
        self <= Self::Wanted
    }
}

#[derive(Default)]
pub struct ReadQueue {
    entries: BTreeMap<u32, Entry>,
    /// The entries that are ready to be read.
    queues: BTreeMap<Arc<str>, BTreeSet<(ReadPriority, u32)>>,
}

struct Entry {
    host: Arc<str>,
    priority: ReadPriority,
    /// When it first became due, and when last. Only a reading begun after the last settles it.
    first: Sequence,
    last: Sequence,
    failures: u32,
    /// Why its last read failed. That stands while it is tried again, so that nobody waits for it.
    cause: Option<Cause>,
    /// Until when it is out of its queue.
    paused_until: Option<Instant>,
}

impl ReadQueue {
    pub fn add(&mut self, vmid: u32, host: &Arc<str>, priority: ReadPriority, now: Sequence) {
        let earlier = self.remove(vmid).filter(|earlier| earlier.priority != ReadPriority::Sweep);
        let (priority, first) =
            earlier.map_or((priority, now), |it| (it.priority.min(priority), it.first));
        self.put(
            vmid,
            Entry {
                host: host.clone(),
                priority,
                first,
                last: now,
                failures: 0,
                cause: None,
                paused_until: None,
            },
        );
    }

    pub fn contains(&self, vmid: u32) -> bool {
        self.entries.contains_key(&vmid)
    }

    pub fn is_untried(&self, vmid: u32) -> bool {
        self.entries.get(&vmid).is_some_and(|entry| entry.cause.is_none())
    }

    pub fn forget(&mut self, vmid: u32) {
        self.remove(vmid);
    }

    /// The guests that wait in a queue or are being read, with their priority.
    pub fn pending(&self) -> impl Iterator<Item = (ReadPriority, u32)> {
        let pending = self.entries.iter().filter(|(_, entry)| entry.cause.is_none());
        pending.map(|(vmid, entry)| (entry.priority, *vmid))
    }

    /// Moves a guest forward. One whose read waits in the limiter is queued a second time.
    pub fn promote(&mut self, vmid: u32, priority: ReadPriority) {
        if let Some(entry) = self.remove(vmid) {
            self.put(vmid, Entry { priority: entry.priority.min(priority), ..entry });
        }
    }

    /// Takes the foremost guest that `may_start` allows off its queue. It stays due until settled.
    pub fn next(
        &mut self,
        may_start: impl Fn(&str, ReadPriority) -> bool,
    ) -> Option<(u32, Arc<str>, ReadPriority)> {
        let heads = self.queues.iter().filter_map(|(host, queue)| Some((*queue.first()?, host)));
        let ((priority, vmid), host) =
            heads.filter(|((priority, _), host)| may_start(host, *priority)).min()?;
        let host = host.clone();
        self.dequeue(&host, priority, vmid);
        Some((vmid, host, priority))
    }

    pub fn due_since(&self, vmid: u32) -> Option<Sequence> {
        self.entries.get(&vmid).map(|entry| entry.last)
    }

    pub fn settle(&mut self, vmid: u32, read: Sequence) {
        if self.due_since(vmid).is_some_and(|due| due < read) {
            self.remove(vmid);
        }
    }

    /// Sets the guest aside for `pause`, doubled with each failure up to eight times that.
    pub fn fail(&mut self, vmid: u32, begun: Sequence, cause: &Cause, pause: Duration) {
        if self.due_since(vmid).is_some_and(|due| due < begun)
            && let Some(entry) =
                self.remove(vmid).filter(|entry| entry.priority != ReadPriority::Sweep)
        {
            let pause = Backoff { first: pause, most: pause * 8 }.delay(entry.failures);
            let entry = Entry {
                priority: entry.priority.max(ReadPriority::Changed),
                failures: entry.failures.saturating_add(1),
                cause: Some(cause.clone()),
                paused_until: Some(Instant::now() + pause),
                ..entry
            };
            self.entries.insert(vmid, entry);
        }
    }

    /// Sets aside all that wait for a host which does not answer.
    pub fn fail_host(&mut self, host: &str, now: Sequence, cause: &Cause, pause: Duration) {
        for (_, vmid) in self.queues.get(host).cloned().unwrap_or_default() {
            self.fail(vmid, now, cause, pause);
        }
    }

    /// Queues again the failed guests whose pause is over, or all of them as if they had not failed.
    pub fn retry(&mut self, all: bool) {
        let now = Instant::now();
        let is_due = |entry: &Entry| {
            (all && entry.cause.is_some()) || entry.paused_until.is_some_and(|at| at <= now)
        };
        let due: Vec<_> =
            self.entries.iter().filter(|(_, it)| is_due(it)).map(|(vmid, _)| *vmid).collect();
        for vmid in due {
            if let Some(entry) = self.remove(vmid) {
                let cause = entry.cause.filter(|_| !all);
                self.put(vmid, Entry { cause, paused_until: None, ..entry });
            }
        }
    }

    /// Whether all that were due by `by` were read. `None` while some are still to be tried.
    pub fn covered(&self, by: Sequence, is_offline: impl Fn(&str) -> bool) -> Option<Fact<()>> {
        let mut outcome = Fact::Live(());
        for entry in self.entries.values() {
            if entry.first <= by
                && entry.priority != ReadPriority::Sweep
                && !is_offline(&entry.host)
            {
                let cause = entry.cause.as_ref()?;
                if outcome == Fact::Live(()) {
                    outcome = Fact::Unknown(cause.clone());
                }
            }
        }
        Some(outcome)
    }

    fn put(&mut self, vmid: u32, entry: Entry) {
        self.queues.entry(entry.host.clone()).or_default().insert((entry.priority, vmid));
        self.entries.insert(vmid, entry);
    }

    fn remove(&mut self, vmid: u32) -> Option<Entry> {
        let entry = self.entries.remove(&vmid)?;
        self.dequeue(&entry.host, entry.priority, vmid);
        Some(entry)
    }

    fn dequeue(&mut self, host: &str, priority: ReadPriority, vmid: u32) {
        if self
            .queues
            .get_mut(host)
            .is_some_and(|queue| queue.remove(&(priority, vmid)) && queue.is_empty())
        {
            self.queues.remove(host);
        }
    }
}
