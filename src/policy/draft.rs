//! A decision as it grows.

use super::change::Change;
use super::clock::Clock;
use super::decision::Decision;
use super::effects::{Effects, Requeue};
use super::input::{Input, Trigger};
use super::timers::Timers;
use crate::domain::Node;
use crate::settings::Intervals;
use crate::util::printable;

pub struct Draft {
    /// With the changes so far.
    node: Node,
    pub decision: Decision,
    requeue: Vec<Requeue>,
    keeps_notes: bool,
}

impl Draft {
    pub fn new(input: &Input) -> Self {
        Self {
            node: input.node.clone(),
            decision: Decision::default(),
            requeue: Vec::new(),
            keeps_notes: matches!(input.trigger, Trigger::Preview { .. }),
        }
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Takes in the effects of a rule that also has an answer.
    pub fn answer<T>(&mut self, (answer, effects): (T, Effects)) -> T {
        self.apply(effects);
        answer
    }

    pub fn apply(&mut self, effects: Effects) {
        let decision = &mut self.decision;
        for (change, reason) in effects.changes {
            match &change {
                Change::Annotation(key, to) if self.node.annotation(key) == to.as_deref() => {
                    continue;
                }
                // A deletion replaces all that came before.
                Change::Delete(..) => (decision.changes, decision.held) = Default::default(),
                _ => change.apply(&mut self.node),
            }
            decision.changes.push((change, reason));
        }
        for reason in effects.held {
            if !decision.held.contains(&reason) {
                decision.held.push(reason);
            }
        }
        self.requeue.extend(effects.requeue);
        for (id, verdict) in effects.notes.into_iter().filter(|_| self.keeps_notes) {
            decision.trace.candidates.retain(|(other, _)| *other != id);
            decision.trace.candidates.push((id, printable(&verdict)));
        }
    }

    pub fn finish(self, timers: Timers, intervals: Intervals, clock: Clock) -> Decision {
        let times = self.requeue.iter().map(|when| match when {
            Requeue::At(at) => *at,
            Requeue::NextRefresh => clock.now + intervals.refresh,
            Requeue::NextLeaseCheck => clock.now + intervals.lease_check,
            Requeue::Retry => clock.now + intervals.retry.delay(timers.retries),
            Requeue::RetryPatiently => clock.now + intervals.patient_retry.delay(timers.retries),
        });
        let requeue_at = times.min();
        let is_retry = |when: &Requeue| matches!(when, Requeue::Retry | Requeue::RetryPatiently);
        let retries =
            if self.requeue.iter().any(is_retry) { timers.retries.saturating_add(1) } else { 0 };
        Decision { requeue_at, timers: Timers { retries, ..timers }, ..self.decision }
    }
}
