//! Looks for a guest that the snapshot does not know yet.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::timeout;

use super::backlog::Rank;
use super::cluster::{Cluster, EMPTY, State};
use super::{Inventory, Tick};
use crate::domain::{Cause, ClusterView, Coverage, Fact, Guest, Health, Listed, Uuid};
use crate::proxmox::Class;

const LONGEST_SEARCH: Duration = Duration::from_secs(60);
/// From here on, names count as similar.
const SIMILAR: f64 = 0.85;

pub struct Query<'a> {
    pub uuid: Option<Uuid>,
    /// The Node's short name. It only orders the search.
    pub name: &'a str,
    /// Wait for a listing that was requested after this.
    pub relist_after: Option<Tick>,
    pub class: Class,
}

impl Inventory {
    /// Ends when every cluster is covered or, so that a slow one delays no other, when the UUID turns up.
    pub async fn search(&self, query: &Query<'_>) -> Coverage {
        let unfinished = || Fact::Unknown("its guests are still being read".into());
        let clusters = self.clusters().map(|it| (it.region.clone(), unfinished())).collect();
        let mut coverage = Coverage { relisted: query.relist_after.is_some(), clusters };
        let mut searches: FuturesUnordered<_> =
            self.clusters().map(|it| async move { (&it.region, it.search(query).await) }).collect();
        let collect = async {
            while let Some((region, Some(covered))) = searches.next().await {
                coverage.clusters.insert(region.clone(), covered);
            }
        };
        // What is not covered by then stays unknown.
        let _ = timeout(LONGEST_SEARCH, collect).await;
        coverage
    }
}

impl Cluster {
    /// `None` if it stopped early, at a further guest with the UUID.
    async fn search(&self, query: &Query<'_>) -> Option<Fact<()>> {
        let matches = |view: &ClusterView| -> Vec<u32> {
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
            Some(since) => self.relist(since, query.class).await?,
            None => self.relist(Tick::default(), Class::Admission).await?,
        }
        let listed = self.view(|view| {
            let state = &mut *self.state.lock();
            if query.class == Class::Admission {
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
        if self.view(|view| self.suspect(view, &mut self.state.lock(), uuid, query)) {
            self.scan_wanted.notify_one();
            return self.covered(self.shared.tick()).await;
        }
        Ok(covered)
    }

    /// Waits until each guest that was due by then has been tried.
    async fn covered(&self, by: Tick) -> Result<Fact<()>, Cause> {
        let check = |view: &ClusterView| match &view.health {
            Health::Down(cause) => Some(Err(cause.clone())),
            Health::Empty => Some(Err(EMPTY.into())),
            Health::Starting => None,
            Health::Up => {
                self.state.lock().backlog.covered(by, |host| view.is_offline(host)).map(Ok)
            }
        };
        self.until(|| self.view(check)).await
    }

    /// Queues the likeliest of the unchanged guests. Returns whether there were any.
    fn suspect(&self, view: &ClusterView, state: &mut State, uuid: Uuid, query: &Query) -> bool {
        let Some(budget) = state.suspicion.open(uuid) else { return false };
        let read = |vmid: &u32| state.read.get(vmid).copied();
        let mut suspects: Vec<_> = (view.guests().iter())
            .filter(|(vmid, guest)| {
                read(vmid) < query.relist_after
                    && !guest.is_template()
                    && !view.is_offline(&guest.row.host)
                    && guest.uuid() != Some(uuid)
            })
            .map(|(vmid, guest)| {
                // One that has just started is still listed as stopped.
                let likeness = (likeness(guest, query.name) * 1000.0) as u32;
                let order = (
                    std::cmp::Reverse(likeness),
                    guest.row.status == Listed::Running,
                    guest.row.uptime,
                );
                (order, *vmid, &guest.row.host)
            })
            .collect();
        suspects.sort_unstable();
        suspects.truncate(budget);
        let rank = if query.class == Class::Admission { Rank::Wanted } else { Rank::Changed };
        for (_, vmid, host) in &suspects {
            state.backlog.add(*vmid, host, rank, self.shared.tick());
        }
        state.suspicion.spend(suspects.len());
        !suspects.is_empty()
    }
}

/// Moves the guests that may be the waiting Node to the head of the backlog.
fn promote(view: &ClusterView, state: &mut State, name: &str) {
    let is_namesake = |vmid| {
        let listed = view.guests().get(&vmid).and_then(|guest| guest.row.name.as_deref());
        listed.and_then(|it| it.split('.').next()).is_some_and(|it| it.eq_ignore_ascii_case(name))
    };
    let likely: Vec<_> = (state.backlog.pending())
        .filter_map(|(rank, vmid)| match rank {
            Rank::Namesake | Rank::Sweep => None,
            _ if is_namesake(vmid) => Some((vmid, Rank::Namesake)),
            Rank::Changed => Some((vmid, Rank::Wanted)),
            Rank::Wanted | Rank::Initial => None,
        })
        .collect();
    likely.into_iter().for_each(|(vmid, rank)| state.backlog.promote(vmid, rank));
}

/// From 0 for names that are not alike, to 1.
fn likeness(guest: &Guest, name: &str) -> f64 {
    let own = guest.name().unwrap_or_default().to_ascii_lowercase();
    Some(strsim::jaro_winkler(&own, name)).filter(|score| *score >= SIMILAR).unwrap_or(0.0)
}
