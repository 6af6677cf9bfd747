//! Notes when each Node becomes usable: labelled, with a providerID, and untainted.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use harness::keys;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::task::JoinHandle;

use crate::world::World;

pub struct Usable(JoinHandle<BTreeMap<String, Instant>>);

impl Usable {
    /// From now on, until so many Nodes are usable or the time is up.
    pub async fn watch(world: &World, count: usize, cut_off: Duration) -> Self {
        let mut events = world.scenario.admin().watch("/api/v1/nodes").await;
        let deadline = tokio::time::Instant::now() + cut_off;
        Self(tokio::spawn(async move {
            let mut done = BTreeMap::new();
            while done.len() < count
                && let Ok(line) = tokio::time::timeout_at(deadline, events.next_line()).await
            {
                let Change { object } = serde_json::from_str(&line).expect("a Node's event");
                if object.is_usable() {
                    done.entry(object.metadata.name).or_insert_with(Instant::now);
                }
            }
            done
        }))
    }

    pub async fn since(self) -> BTreeMap<String, Instant> {
        self.0.await.expect("the watch lasts")
    }
}

/// Typed, so that watching takes little CPU from what is measured.
#[derive(Deserialize)]
struct Change {
    object: Seen,
}

#[derive(Deserialize)]
struct Seen {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Option<IgnoredAny>,
    #[serde(default)]
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
struct Taint {
    key: String,
}

impl Seen {
    fn is_usable(&self) -> bool {
        self.metadata.labels.contains_key(keys::ZONE)
            && self.spec.provider_id.is_some()
            && self.spec.taints.iter().all(|taint| taint.key != keys::UNINITIALIZED)
    }
}
