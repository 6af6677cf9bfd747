//! The leader's work: decides on each Node again and again, and stores what was decided.

mod cap;
mod queue;
mod teller;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout};

use cap::Cap;
use queue::Queue;
use teller::Teller;
#[cfg(test)]
pub use writer::Part;
pub use writer::{ApiWriter, WriteError, Writer};

use crate::domain::Node;
use crate::evaluate::Evaluator;
use crate::inventory::Changed;
use crate::metrics::Metrics;
use crate::policy::{Decision, Occasion, Timers};

/// Nodes worked on at once. One that takes longer than `SLOW` no longer counts, so that those
/// which wait for a dead host do not hold up the rest.
const AT_ONCE: usize = 64;
const SLOW: Duration = Duration::from_secs(1);
/// A busy API server shares its time among requests, so with fewer writes in flight than there are
/// kubelets registering, taints would pile up.
const WRITES_AT_ONCE: usize = 64;
const CENSUS_PAUSE: Duration = Duration::from_millis(500);

/// It lasts for one term as leader, so that the next starts every grace period again.
pub struct Controller {
    evaluator: Evaluator,
    /// `None` in a dry run.
    writer: Option<Arc<dyn Writer>>,
    metrics: Metrics,
    cap: Mutex<Cap>,
    writes: Semaphore,
}

struct Outcome {
    node: Arc<Node>,
    decision: Decision,
    stored: Result<(), WriteError>,
}

impl Controller {
    pub fn new(evaluator: Evaluator, writer: Option<Arc<dyn Writer>>, metrics: Metrics) -> Self {
        let cap = Mutex::new(Cap::new(evaluator.rules.settings.deletion.max_per_minute));
        Self { evaluator, writer, metrics, cap, writes: Semaphore::new(WRITES_AT_ONCE) }
    }

    /// Never returns. Dropping it stops all work.
    pub async fn run(&self) {
        let Evaluator { nodes, inventory, rules, .. } = &self.evaluator;
        nodes.synced().await;
        let teller =
            Teller::new(self.writer.clone(), self.metrics.clone(), rules.resync_interval());
        let mut queue = Queue::new(rules.resync_interval());
        self.enqueue_affected(&mut queue, &Changed { everything: true, ..Changed::default() });
        let places = Semaphore::new(AT_ONCE);
        let mut working = FuturesUnordered::new();
        let mut census_at = None;
        loop {
            let next_due = queue.next_due();
            let turn = async {
                let due = next_due?;
                // A timer has a millisecond's grain even when it is due.
                if due > Instant::now() {
                    sleep_until(due).await;
                }
                places.acquire().await.ok()
            };
            tokio::select! {
                biased;
                Some(outcome) = working.next() => queue.finish(outcome, &teller),
                names = nodes.changed() => names.iter().filter_map(|it| nodes.get(it)).for_each(|it| queue.add(&it)),
                changed = inventory.changed() => self.enqueue_affected(&mut queue, &changed),
                () = sleep_until(census_at.unwrap_or_else(Instant::now)), if census_at.is_some() => {
                    queue.take_census(&nodes.roster(), &self.metrics);
                    census_at = None;
                    continue;
                }
                Some(place) = turn => {
                    working.extend(queue.start(nodes).map(|(node, timers)| self.attend(node, timers, place)));
                }
            }
            census_at.get_or_insert_with(|| Instant::now() + CENSUS_PAUSE);
        }
    }

    fn enqueue_affected(&self, queue: &mut Queue, changed: &Changed) {
        let roster = self.evaluator.nodes.roster();
        if changed.everything {
            return roster.nodes().for_each(|node| queue.add(node));
        }
        let claiming = changed.guests.iter().flat_map(|id| roster.claiming(id));
        let reporting = changed.uuids.iter().flat_map(|uuid| roster.reporting(*uuid));
        claiming.chain(reporting).for_each(|member| queue.add(&member.node));
    }

    async fn attend(&self, node: Arc<Node>, timers: Timers, place: SemaphorePermit<'_>) -> Outcome {
        let mut work = std::pin::pin!(async {
            let capped_until = self.cap.lock().full_until(Instant::now()).map(Instant::into_std);
            let occasion = Occasion::Reconcile {
                timers: &timers,
                capped_until,
                dry_run: self.writer.is_none(),
            };
            let decision = self.evaluator.evaluate(&node, occasion, None).await;
            (self.store(&node, &decision).await, decision)
        });
        let (stored, decision) = match timeout(SLOW, &mut work).await {
            Ok(done) => done,
            Err(_) => {
                drop(place);
                work.await
            }
        };
        Outcome { node: node.clone(), decision, stored }
    }

    async fn store(&self, node: &Node, decision: &Decision) -> Result<(), WriteError> {
        let Some(writer) = self.writer.as_deref().filter(|_| !decision.changes.is_empty()) else {
            return Ok(());
        };
        if decision.deletes().is_none() {
            let _turn = self.writes.acquire().await;
            return writer::patch(writer, node, &decision.applied_to(node), &self.evaluator.nodes)
                .await;
        }
        // It waits in no queue, as its proof would age. Others may have filled the cap meanwhile.
        let taken = self.cap.lock().take(Instant::now()).ok_or(WriteError::Outdated)?;
        let outcome = writer.delete(node).await;
        // After any other failure, the Node may have been deleted all the same.
        match outcome {
            Err(WriteError::Outdated) => self.cap.lock().give_back(taken),
            _ => self.cap.lock().spend(taken, Instant::now()),
        }
        outcome.inspect(|()| self.evaluator.nodes.remove(&node.name, &node.uid))
    }
}
