//! Asks guest agents, in a queue of their own: one that is not running takes 3 s to say so.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::timeout;

use super::cluster::ClusterInventory;
use crate::domain::{Fact, Interface};
use crate::proxmox::Priority;

/// One for each host, as each blocks a worker there. This leaves the background a slot.
const AT_ONCE: usize = 3;
/// How long a Node waits. An answer that comes later requeues it.
const PATIENCE: Duration = Duration::from_secs(10);

impl ClusterInventory {
    pub async fn interfaces(&self, vmid: u32) -> Fact<Vec<Interface>> {
        let (host, _) = match self.place(vmid) {
            Ok(place) => place,
            Err(miss) => return Fact::Unknown(miss.cause()),
        };
        let answer = self.until(|| {
            let answer =
                self.state.lock().agents.take_or_ask(vmid, &host, self.shared.next_sequence());
            self.agent_wanted.notify_one();
            answer
        });
        timeout(PATIENCE, answer).await.unwrap_or_else(|_| {
            self.state.lock().agents.abandon(vmid);
            Fact::Unknown("it waits its turn behind agents that are slow or not running".into())
        })
    }

    pub(super) async fn keep_asking_agents(&self) {
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < AT_ONCE
                && let Some(vmid) = self.state.lock().agents.start_next()
            {
                running.push(async move { (vmid, self.ask_agent(vmid).await) });
            }
            tokio::select! {
                biased;
                Some((vmid, answer)) = running.next() => {
                    if self.state.lock().agents.finish(vmid, answer) {
                        self.shared.changes.guest(self.id(vmid), None);
                    }
                    self.progress.notify_waiters();
                }
                () = self.agent_wanted.notified() => {}
            }
        }
    }

    async fn ask_agent(&self, vmid: u32) -> Fact<Vec<Interface>> {
        match self.place(vmid) {
            Ok((host, kind)) => {
                self.client.active(Priority::Scan).interfaces(&host, kind, vmid).await.into()
            }
            Err(miss) => Fact::Unknown(miss.cause()),
        }
    }
}
