//! Checks the chosen guest against other Nodes and, unless it is bound already, against Proxmox.

use super::lookup::{Lookup, Match, scan_pending, unreadable};
use super::search::Search;
use crate::domain::{ClusterSnapshot, Code, Fact, GuestId, ListedStatus, Power};
use crate::policy::effects::Effects;
use crate::policy::facts::Asked;

impl<'a> Search<'a> {
    pub(super) fn confirm(
        self,
        id: &GuestId,
        matched_by: &'static str,
        duplicates: Vec<GuestId>,
        effects: &mut Effects,
    ) -> Asked<Lookup<'a>> {
        let (snapshot, facts) = (self.observed.snapshot, self.observed.facts);
        let Some((guest, cluster)) = self.known(id).zip(snapshot.clusters.get(&id.region)) else {
            return Ok(Lookup::Unknown(unreadable(id, "it is no longer listed")));
        };
        let guest = Match { duplicates, matched_by, ..guest };
        let is_bound = self.node.binding() == Some(guest.binding());
        if let Some(other) = self.winning_claim(&guest, is_bound) {
            let claim = format!("fits by {matched_by}, but Node {other} claims it");
            let detail = format!("guest {id} {claim}; delete the Node that is wrong");
            effects.note(id, claim);
            return Ok(Lookup::Claimed(Code::GuestHeld.because(detail)));
        }
        effects.note(id, format!("taken: it fits by {matched_by}"));
        if is_bound {
            return Ok(Lookup::Found(guest));
        }
        if !cluster.scanned && !self.is_admission() {
            return Ok(Lookup::Unknown(scan_pending(&id.region)));
        }
        if let Fact::Unknown(cause) = facts.config(id)? {
            return Ok(Lookup::Likely(guest, unreadable(id, cause)));
        }
        if let Some(lock) = guest.config.lock.as_ref().filter(|_| guest.config.uuid.is_none()) {
            return Ok(Lookup::Unknown(unreadable(id, &format!("it is locked ({lock})"))));
        }
        // The listing lags. That matters only if an unread duplicate could be the one running.
        let listing_will_do = self.is_admission()
            && guest.listed.status == ListedStatus::Running
            && !snapshot.clusters.values().any(ClusterSnapshot::may_hide_a_guest);
        match if listing_will_do { &Fact::Live(Power::Running) } else { facts.power(id)? } {
            Fact::Live(power) if power.is_on() => Ok(Lookup::Found(guest)),
            Fact::Live(_) => self.not_running(guest, effects),
            Fact::Unknown(cause) => Ok(Lookup::Likely(guest, unreadable(id, cause))),
        }
    }

    /// A kubelet that talks to us does not run in a stopped guest. A silent one may belong to it.
    fn not_running(self, guest: Match<'a>, effects: &mut Effects) -> Asked<Lookup<'a>> {
        let is_silent = !self.is_admission() && !self.node.ready;
        let searched = self.observed.facts.search(self.relist)?.clusters.get(&guest.id.region);
        if is_silent && searched == Some(&Fact::Live(())) {
            return Ok(Lookup::Found(guest));
        }
        effects.note(&guest.id, format!("fits by {}, but it is not running", guest.matched_by));
        Ok(Lookup::Unknown(Code::GuestNotRunning.because(format!(
            "guest {} fits but is not running; the Node may be a copy that the credentials do not see",
            guest.id
        ))))
    }
}
