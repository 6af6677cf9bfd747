//! Keeps the store equal to the API server's Nodes.
//!
//! Watches are short, so that one which has gone silent is soon noticed. One is resumed only if the
//! last ended on time: during any gap etcd may have been restored, and revisions then mean other things.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep};

use super::{NodeStore, PartialNode};
use crate::kubernetes::{Error, call_within};
use crate::settings::Settings;
use crate::util::Backoff;

/// A page is held whole while it is parsed, and a Node with its images is some 15 KB.
const PAGE: u32 = 100;
const PAGE_DEADLINE: Duration = Duration::from_secs(30);
const REVISION_DEADLINE: Duration = Duration::from_secs(8);
const WATCH_SECONDS: u32 = 10;
const WATCH_DEADLINE: Duration = Duration::from_secs(15);
/// A watch that ends sooner was cut, or its API server is shutting down.
const WHOLE_WATCH: Duration = Duration::from_secs(9);
const RETRY: Backoff = Backoff { first: Duration::from_millis(200), most: Duration::from_secs(3) };
/// When whole lists succeed and their watches do not, each round is dear to a large cluster.
const RELIST: Backoff =
    Backoff { first: Duration::from_millis(200), most: Duration::from_secs(15) };

struct Reflector<'a> {
    store: &'a NodeStore,
    api: Api<PartialNode>,
    settings: &'a Settings,
    /// Where the next watch may resume.
    revision: Option<String>,
}

impl NodeStore {
    /// Never returns. `on_fault` hears of each failure that differs from the last.
    pub async fn watch(&self, client: Client, settings: &Settings, mut on_fault: impl FnMut(&str)) {
        let mut reflector =
            Reflector { store: self, api: Api::all(client), settings, revision: None };
        let (mut failures, mut relists) = (0, 0);
        loop {
            let (backoff, tries, outcome) = match reflector.catch_up().await {
                Ok(revision) => (RELIST, &mut relists, reflector.watch(revision).await),
                Err(error) => (RETRY, &mut failures, Err(error)),
            };
            // 410 is a revision that has merely expired.
            let error = outcome.err().filter(|it| it.status != Some(410));
            let fault = error.map(|error| format!("cannot read the Nodes: {error}"));
            if let Some(fault) = self.0.contact.lock().last_error.news(fault) {
                on_fault(fault);
            }
            if reflector.revision.is_some() {
                (failures, relists) = (0, 0);
            } else {
                sleep(backoff.delay(*tries)).await;
                *tries += 1;
            }
        }
    }
}

impl Reflector<'_> {
    /// Returns the revision to watch from, after a new list if need be.
    async fn catch_up(&mut self) -> Result<String, Error> {
        let ours = self.revision.take();
        // A watch from a revision that lies ahead says nothing, and gets no error either.
        let newest =
            call_within(REVISION_DEADLINE, self.api.list(&ListParams::default().limit(1))).await?;
        let number = |revision: &Option<String>| revision.as_ref()?.parse::<u64>().ok();
        let went_back = number(&newest.metadata.resource_version) < number(&ours);
        if went_back {
            tracing::warn!(
                "the API server's revision has gone back, so etcd was restored. Restart each API \
                 server that has run since before, or its watches replay what was undone"
            );
        }
        match ours.filter(|_| !went_back) {
            Some(revision) => Ok(revision),
            None => self.list().await,
        }
    }

    async fn list(&self) -> Result<String, Error> {
        let (store, mut params) = (self.store, ListParams::default().limit(PAGE));
        let mut listed = BTreeSet::new();
        let revision = loop {
            let page = call_within(PAGE_DEADLINE, self.api.list(&params)).await?;
            for node in page.items.into_iter().map(|it| it.into_node(self.settings)) {
                listed.insert(node.name.clone());
                store.put(node);
            }
            params.continue_token = page.metadata.continue_.filter(|it| !it.is_empty());
            if params.continue_token.is_none() {
                break page.metadata.resource_version.unwrap_or_default();
            }
        };
        let gone: Vec<_> =
            store.node_index().nodes().filter(|it| !listed.contains(&it.name)).cloned().collect();
        gone.iter().for_each(|node| store.remove(&node.name, &node.uid));
        store.mark_synced();
        Ok(revision)
    }

    async fn watch(&mut self, mut revision: String) -> Result<(), Error> {
        let began = Instant::now();
        let follow = async {
            let params = WatchParams::default().timeout(WATCH_SECONDS);
            let mut events = Box::pin(self.api.watch(&params, &revision).await?);
            while let Some(event) = events.try_next().await? {
                revision = self.apply(event)?;
            }
            Ok(())
        };
        call_within(WATCH_DEADLINE, follow).await?;
        if (WHOLE_WATCH..WATCH_DEADLINE).contains(&began.elapsed()) {
            self.store.mark_synced();
            self.revision = Some(revision);
        }
        Ok(())
    }

    /// Returns the event's revision.
    fn apply(&self, event: WatchEvent<PartialNode>) -> kube::Result<String> {
        match event {
            WatchEvent::Added(node) | WatchEvent::Modified(node) => {
                let node = node.into_node(self.settings);
                // Another installation may bind it, and that is no miss of ours.
                if node.is_ignored(self.settings) {
                    self.store.0.born_unbound.lock().remove(&node.name);
                }
                let revision = node.resource_version.clone();
                self.store.observe(node);
                Ok(revision)
            }
            WatchEvent::Deleted(node) => {
                let node = node.into_node(self.settings);
                self.store.remove(&node.name, &node.uid);
                Ok(node.resource_version)
            }
            WatchEvent::Bookmark(bookmark) => Ok(bookmark.metadata.resource_version),
            WatchEvent::Error(status) => Err(kube::Error::Api(status)),
        }
    }
}
