//! That a restart changes no verdict: a new replica is started beside the old one, and both are asked.

use std::time::Duration;

use super::History;
use crate::domain::{GuestId, Node, keys};
use crate::model::replica::Replica;
use crate::model::truth::Truth;

/// Enough for a first scan, and for the old replica to try again a read that has failed often.
const WARM_UP: Duration = Duration::from_secs(55);

impl History {
    pub(super) async fn compare_with_a_new_replica(&mut self) -> Result<(), String> {
        if self.replicas.is_empty() || !self.api.0.lock().answers_both_alike() {
            return Ok(());
        }
        self.api.0.lock().tell("a new replica starts");
        let new = Replica::start(&self.api, false);
        self.pass(WARM_UP).await?;
        let nodes: Vec<_> = self.api.0.lock().nodes.values().cloned().collect();
        for node in nodes {
            let (mut old, mut new) =
                tokio::join!(self.replicas[0].verdict(&node), new.verdict(&node));
            let truth = &mut *self.api.0.lock();
            // Initializing takes the guest's config, which a new replica may have had no way to read.
            if node.binding().is_some_and(|it| !truth.site.is_noticed(&it.guest)) {
                for verdict in [&mut old, &mut new] {
                    verdict.taints.retain(|taint| taint != keys::UNINITIALIZED);
                }
            }
            if !truth.has_hidden_copy(&node, self.replicas[0].remembers(&node)) {
                truth.tally.verdicts_compared += 1;
                if old != new {
                    let name = &node.name;
                    return Err(format!(
                        "a restart changes {name}\nfrom {old:?}\nto {new:?}\na restart changes a verdict"
                    ));
                }
            }
        }
        self.api.0.lock().watchers.pop();
        Ok(())
    }
}

impl Truth {
    /// An injected fault may hit the requests of one replica and spare the other's.
    fn answers_both_alike(&self) -> bool {
        !self.watch_stalled && !self.site.clusters.values().any(|pve| pve.has_fault)
    }

    /// An old replica may remember a guest with the Node's UUID that nothing can show to a new one.
    /// The bound guest is no such case: the Node itself names it.
    fn has_hidden_copy(&self, node: &Node, remembered: Vec<GuestId>) -> bool {
        let bound = node.binding().map(|binding| binding.guest);
        let guests = self.site.with_uuid(node.system_uuid).into_iter().map(|(id, _)| id);
        guests.chain(remembered).any(|id| Some(&id) != bound.as_ref() && !self.site.is_noticed(&id))
    }
}
