//! Keeps the store equal to the API server's Nodes.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};

use super::{NodeStore, PartialNode};
use crate::kubernetes::Error;
use crate::settings::Settings;
use crate::util::{Backoff, LastError};

/// A page is held whole while it is parsed, and a Node with its images is some 15 KB.
const PAGE: u32 = 100;
const RETRY: Backoff = Backoff { first: Duration::from_millis(200), most: Duration::from_secs(3) };

impl NodeStore {
    /// Never returns. `on_fault` hears of each failure that differs from the last.
    pub async fn watch(&self, client: Client, settings: &Settings, mut on_fault: impl FnMut(&str)) {
        let config = watcher::Config::default().page_size(PAGE);
        let mut events = watcher::watcher(Api::<PartialNode>::all(client), config).boxed();
        let mut listed = BTreeSet::new();
        let (mut last_error, mut failures) = (LastError::default(), 0);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => {
                    listed.clear();
                    // It comes before each attempt, so it says nothing of success.
                    continue;
                }
                Ok(Event::InitApply(watched)) => {
                    let node = watched.into_node(settings);
                    listed.insert(node.name.clone());
                    self.put(node);
                }
                Ok(Event::InitDone) => {
                    let listed = std::mem::take(&mut listed);
                    let gone: Vec<_> = self
                        .node_index()
                        .nodes()
                        .filter(|it| !listed.contains(&it.name))
                        .cloned()
                        .collect();
                    gone.iter().for_each(|node| self.remove(&node.name, &node.uid));
                    self.mark_synced();
                }
                Ok(Event::Apply(watched)) => {
                    let node = watched.into_node(settings);
                    // Another installation may bind it, and that is no miss of ours.
                    if node.is_ignored(settings) {
                        self.0.born_unbound.lock().remove(&node.name);
                    }
                    self.observe(node);
                }
                Ok(Event::Delete(watched)) => {
                    let node = watched.into_node(settings);
                    self.remove(&node.name, &node.uid);
                }
                Err(error) => {
                    if let Some(fault) = last_error.news(describe(&error)) {
                        on_fault(fault);
                    }
                    tokio::time::sleep(RETRY.delay(failures)).await;
                    failures += 1;
                    continue;
                }
            }
            (last_error, failures) = (LastError::default(), 0);
        }
    }
}

/// `None` for a watch that has merely expired.
fn describe(error: &watcher::Error) -> Option<String> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status) if status.code == 410 => None,
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            Some(format!("cannot read the Nodes: {}", Error::from(error)))
        }
        other => Some(format!("cannot read the Nodes: {other}")),
    }
}
