//! The Node watch, on every replica, keeping only the fields that policy reads.

#[cfg(test)]
mod tests;
mod watch;
mod wire;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use tokio::sync::{Notify, SetOnce};
use tokio::time::Instant;

pub use wire::{NodeJson, PartialNode, Shape};

use crate::domain::{Node, NodeIndex};
use crate::metrics::Metrics;
use crate::util::LastError;

/// A restart of the API server is over before this, and must not take all replicas out of the Service.
const STALE_AFTER: Duration = Duration::from_secs(35);

#[derive(Clone)]
pub struct NodeStore(Arc<Store>);

struct Store {
    node_index: RwLock<NodeIndex>,
    synced: SetOnce<()>,
    contact: Mutex<Contact>,
    /// The names of Nodes that changed in a way that policy can see. A follower never takes them.
    changed: Mutex<BTreeSet<Arc<str>>>,
    signal: Notify,
    /// Those that we saw register with no binding, until they get one.
    born_unbound: Mutex<BTreeSet<Arc<str>>>,
    metrics: Metrics,
}

#[derive(Default)]
struct Contact {
    /// When a list or a whole watch last ended.
    synced_at: Option<Instant>,
    last_error: LastError,
}

impl NodeStore {
    pub fn new(metrics: Metrics) -> Self {
        Self(Arc::new(Store {
            node_index: RwLock::default(),
            synced: SetOnce::new(),
            contact: Mutex::default(),
            changed: Mutex::default(),
            signal: Notify::new(),
            born_unbound: Mutex::default(),
            metrics,
        }))
    }

    pub fn node_index(&self) -> RwLockReadGuard<'_, NodeIndex> {
        self.0.node_index.read()
    }

    pub fn get(&self, name: &str) -> Option<Arc<Node>> {
        self.node_index().get(name).cloned()
    }

    pub fn is_synced(&self) -> bool {
        self.0.synced.initialized()
    }

    pub async fn synced(&self) {
        self.0.synced.wait().await;
    }

    /// Why the Nodes in the store may not be the cluster's.
    pub fn stale_because(&self) -> Option<String> {
        let contact = self.0.contact.lock();
        let state = match contact.synced_at.map(|at| at.elapsed()) {
            None => "the Nodes are not listed yet".into(),
            Some(age) if age > STALE_AFTER => {
                format!("the Nodes were last seen {}s ago", age.as_secs())
            }
            Some(_) => return None,
        };
        Some(contact.last_error.get().map_or(state.clone(), |error| format!("{state}: {error}")))
    }

    pub fn mark_synced(&self) {
        self.0.contact.lock().synced_at = Some(Instant::now());
        // Only the first time counts.
        let _ = self.0.synced.set(());
    }

    /// Takes a Node from a list, which is the truth even if etcd was restored to an earlier state.
    pub fn put(&self, node: Node) {
        self.put_if(node, |_, _| true);
    }

    /// Takes a Node from the watch, unless the answer to a write of ours has overtaken it.
    pub fn observe(&self, node: Node) {
        self.put_if(node, |known, node| known.is_none_or(|known| !is_later(known, node)));
    }

    /// Takes the answer to a write, so that the next decision does not wait for the watch.
    pub fn written(&self, node: Node) {
        self.put_if(node, |known, node| known.is_some_and(|known| is_later(node, known)));
    }

    fn put_if(&self, node: Node, accept: impl FnOnce(Option<&Node>, &Node) -> bool) {
        let mut node_index = self.0.node_index.write();
        let known = node_index.get(&node.name).cloned();
        if !accept(known.as_deref(), &node) {
            return;
        }
        let name = node.name.clone();
        let is_news = known.as_ref().is_none_or(|known| !known.says_the_same_as(&node));
        if is_news {
            self.count_if_missed(&node, known.is_none_or(|known| known.uid != node.uid));
        }
        node_index.put(node, Instant::now().into_std());
        if is_news {
            self.0.changed.lock().insert(name);
            self.0.signal.notify_one();
        }
    }

    /// That a Node needed the webhook is known only once it turns out to have a guest.
    fn count_if_missed(&self, node: &Node, is_new: bool) {
        let mut unbound = self.0.born_unbound.lock();
        if node.binding().is_some() {
            if unbound.remove(&node.name) && !is_new {
                self.0.metrics.missed_registration();
            }
        } else if is_new && self.is_synced() {
            unbound.insert(node.name.clone());
        }
    }

    /// Forgets the Node, unless another has taken its name.
    pub fn remove(&self, name: &str, uid: &str) {
        let mut node_index = self.0.node_index.write();
        if node_index.get(name).is_some_and(|known| known.uid == uid) {
            node_index.remove(name);
            self.0.changed.lock().remove(name);
            self.0.born_unbound.lock().remove(name);
            self.0.signal.notify_one();
        }
    }

    /// Waits until a Node changes or goes, and takes the names of the changed. For one consumer.
    pub async fn changed(&self) -> BTreeSet<Arc<str>> {
        self.0.signal.notified().await;
        std::mem::take(&mut self.0.changed.lock())
    }
}

fn is_later(node: &Node, other: &Node) -> bool {
    let revision = |node: &Node| node.resource_version.parse::<u64>().ok();
    revision(node).zip(revision(other)).is_some_and(|(one, other)| one > other)
}
