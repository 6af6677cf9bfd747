//! The guest agents that are to be asked, and their answers until somebody takes them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Sequence;
use crate::domain::{Fact, Interface};

const ANSWER_LIFETIME: Duration = Duration::from_secs(30);

type Answer = Fact<Vec<Interface>>;

#[derive(Default)]
pub struct AgentQueue {
    waiting: BTreeMap<u32, (Sequence, Arc<str>)>,
    running: BTreeMap<u32, Arc<str>>,
    answers: BTreeMap<u32, (Instant, Answer)>,
    /// Those whose last call failed. They go last.
    failing: BTreeSet<u32>,
    /// Those that nobody waits for any more.
    abandoned: BTreeSet<u32>,
}

impl AgentQueue {
    pub fn take_or_ask(&mut self, vmid: u32, host: &Arc<str>, now: Sequence) -> Option<Answer> {
        self.abandoned.remove(&vmid);
        let answer = self.answers.remove(&vmid).filter(|(at, _)| at.elapsed() < ANSWER_LIFETIME);
        if answer.is_none() && !self.running.contains_key(&vmid) {
            self.waiting.entry(vmid).or_insert_with(|| (now, host.clone()));
        }
        answer.map(|(_, answer)| answer)
    }

    pub fn abandon(&mut self, vmid: u32) {
        self.abandoned.insert(vmid);
    }

    /// The foremost guest on a host that is not being asked.
    pub fn start_next(&mut self) -> Option<u32> {
        let is_free = |host| self.running.values().all(|busy| busy != host);
        let free = self.waiting.iter().filter(|(_, (_, host))| is_free(host));
        let (&vmid, _) =
            free.min_by_key(|(vmid, (since, _))| (self.failing.contains(vmid), *since))?;
        self.running.insert(vmid, self.waiting.remove(&vmid)?.1);
        Some(vmid)
    }

    /// Returns whether nobody waits for the answer.
    pub fn finish(&mut self, vmid: u32, answer: Answer) -> bool {
        self.running.remove(&vmid);
        match answer {
            Fact::Live(_) => self.failing.remove(&vmid),
            Fact::Unknown(_) => self.failing.insert(vmid),
        };
        self.answers.insert(vmid, (Instant::now(), answer));
        self.abandoned.remove(&vmid)
    }

    pub fn forget(&mut self, vmid: u32) {
        self.answers.remove(&vmid);
        self.failing.remove(&vmid);
    }
}
