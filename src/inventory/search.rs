//! Looks for a guest that the snapshot does not know yet.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::timeout;

use super::cluster::{ClusterInventory, EMPTY, SyncState};
use super::read_queue::ReadPriority;
use super::{Inventory, Sequence};
use crate::domain::{
    Cause, ClusterSnapshot, Fact, Guest, Health, ListedStatus, SearchResult, Uuid,
};
use crate::proxmox::Priority;

const LONGEST_SEARCH: Duration = Duration::from_secs(60);
/// From here on, names count as similar.
const SIMILAR: f64 = 0.85;

pub struct Query<'a> {
    pub uuid: Option<Uuid>,
    /// The Node's short name. It only orders the search.
    pub name: &'a str,
    /// Wait for a listing that was requested after this.
    pub relist_after: Option<Sequence>,
    pub priority: Priority,
}

impl Inventory {
    /// Ends when every cluster is covered or, so that a slow one delays no other, when the UUID turns up.
    pub async fn search(&self, query: &Query<'_>) -> SearchResult {
        self.shared.start_scanning();
        let unfinished = || Fact::Unknown("its guests are still being read".into());
        let clusters = self.clusters().map(|it| (it.region.clone(), unfinished())).collect();
        let mut search_result = SearchResult { relisted: query.relist_after.is_some(), clusters };
        let mut searches: FuturesUnordered<_> =
            self.clusters().map(|it| async move { (&it.region, it.search(query).await) }).collect();
        let collect = async {
            while let Some((region, Some(covered))) = searches.next().await {
                search_result.clusters.insert(region.clone(), covered);
            }
        };
        // What is not covered by then stays unknown.
        let _ = timeout(LONGEST_SEARCH, collect).await;
        search_result
    }
}

impl ClusterInventory {
    /// `None` if it stopped early, at a further guest with the UUID.
    async fn search(&self, query: &Query<'_>) -> Option<Fact<()>> {
        let matches = |view: &ClusterSnapshot| -> Vec<u32> {
            let spellings = query.uuid.into_iter().flat_map(|uuid| [uuid, uuid.swapped()]);
            spellings.flat_map(|uuid| view.with_uuid(uuid)).collect()
        };
        let known = self.view(matches);
        let turned_up =
            self.until(|| self.view(matches).iter().any(|it| !known.contains(it)).then_some(()));
        tokio::select! {
            biased;
            () = turned_up => None,
            covered = self.cover(query) => Some(covered.unwrap_or_else(Fact::Unknown)),
        }
    }

    async fn cover(&self, query: &Query<'_>) -> Result<Fact<()>, Cause> {
        match query.relist_after {
            Some(since) => self.relist(since, query.priority).await?,
            None => self.relist(Sequence::default(), Priority::Admission).await?,
        }
        let listed = self.view(|view| {
            let state = &mut *self.state.lock();
            if query.priority == Priority::Admission {
                promote(view, state, query.name);
            }
            state.listed
        });
        self.scan_wanted.notify_one();
        let covered = self.covered(listed).await?;
        let Some(uuid) = query.uuid.filter(|_| query.relist_after.is_some()) else {
            return Ok(covered);
        };
        // Only now, so that a Node whose guest is simply new costs no more than that guest.
        if self.view(|view| self.recheck(view, &mut self.state.lock(), uuid, query)) {
            self.scan_wanted.notify_one();
            return self.covered(self.shared.next_sequence()).await;
        }
        Ok(covered)
    }

    /// Waits until each guest that was due by then has been tried.
    async fn covered(&self, by: Sequence) -> Result<Fact<()>, Cause> {
        let check = |view: &ClusterSnapshot| match &view.health {
            Health::Down(cause) => Some(Err(cause.clone())),
            Health::Empty => Some(Err(EMPTY.into())),
            Health::Starting => None,
            Health::Up => {
                let covered =
                    self.state.lock().read_queue.covered(by, |host| view.is_offline(host))?;
                Some(Ok(view.quorum_doubt.clone().map_or(covered, Fact::Unknown)))
            }
        };
        self.until(|| self.view(check)).await
    }

    /// Queues the likeliest of the unchanged guests. Returns whether there were any.
    fn recheck(
        &self,
        view: &ClusterSnapshot,
        state: &mut SyncState,
        uuid: Uuid,
        query: &Query,
    ) -> bool {
        let Some(budget) = state.recheck_budget.open(uuid) else { return false };
        let read = |vmid: &u32| state.read.get(vmid).copied();
        let mut candidates: Vec<_> = (view.guests().iter())
            .filter(|(vmid, guest)| {
                read(vmid) < query.relist_after
                    && !guest.is_template()
                    && !view.is_offline(&guest.listed.host)
                    && guest.uuid() != Some(uuid)
            })
            .map(|(vmid, guest)| {
                // One that has just started is still listed as stopped.
                let likeness = (likeness(guest, query.name) * 1000.0) as u32;
                let order = (
                    std::cmp::Reverse(likeness),
                    guest.listed.status == ListedStatus::Running,
                    guest.listed.uptime,
                );
                (order, *vmid, &guest.listed.host)
            })
            .collect();
        candidates.sort_unstable();
        candidates.truncate(budget);
        let priority = if query.priority == Priority::Admission {
            ReadPriority::Wanted
        } else {
            ReadPriority::Changed
        };
        for (_, vmid, host) in &candidates {
            state.read_queue.add(*vmid, host, priority, self.shared.next_sequence());
        }
        state.recheck_budget.spend(candidates.len());
        !candidates.is_empty()
    }
}

/// Moves the guests that may be the waiting Node to the head of the read queue.
fn promote(view: &ClusterSnapshot, state: &mut SyncState, name: &str) {
    let is_namesake = |vmid| {
        let listed = view.guests().get(&vmid).and_then(|guest| guest.listed.name.as_deref());
        listed.and_then(|it| it.split('.').next()).is_some_and(|it| it.eq_ignore_ascii_case(name))
    };
    let likely: Vec<_> = (state.read_queue.pending())
        .filter_map(|(priority, vmid)| match priority {
            ReadPriority::Namesake | ReadPriority::Sweep => None,
            _ if is_namesake(vmid) => Some((vmid, ReadPriority::Namesake)),
            ReadPriority::Changed => Some((vmid, ReadPriority::Wanted)),
            ReadPriority::Wanted | ReadPriority::Initial(_) => None,
        })
        .collect();
    likely.into_iter().for_each(|(vmid, priority)| state.read_queue.promote(vmid, priority));
}

/// From 0 for names that are not alike, to 1.
fn likeness(guest: &Guest, name: &str) -> f64 {
    let own = guest.name().unwrap_or_default().to_ascii_lowercase();
    Some(strsim::jaro_winkler(&own, name)).filter(|score| *score >= SIMILAR).unwrap_or(0.0)
}
