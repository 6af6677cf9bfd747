//! Picks a guest by binding, by providerID, by UUID or by name, in that order.

use super::lookup::{BARE_METAL_HINT, Lookup, ambiguous, scan_pending};
use super::moves::Move;
use super::search::Search;
use crate::domain::{Code, GuestId, Reason, Scan, keys};
use crate::policy::effects::Effects;
use crate::policy::facts::{Asked, together};
use crate::policy::timers::LeaseStamp;

impl<'a> Search<'a> {
    pub fn identify(self, renewal: &mut LeaseStamp) -> Asked<(Lookup<'a>, Effects)> {
        let mut effects = Effects::none();
        Ok((self.find(renewal, &mut effects)?, effects))
    }

    fn find(self, renewal: &mut LeaseStamp, effects: &mut Effects) -> Asked<Lookup<'a>> {
        if self.node.is_bare_metal() {
            return Ok(Lookup::Absent);
        }
        self.read_ahead_of_the_scan()?;
        if let Some(lookup) = self.by_binding(effects)? {
            return Ok(lookup);
        }
        if let Some(lookup) = self.by_provider_id(effects)? {
            return Ok(lookup);
        }
        if let Some(lookup) = self.by_uuid(renewal, effects)? {
            return Ok(lookup);
        }
        let named = self.by_name(effects);
        if let [only] = named.as_slice()
            && self.is_bound_to(only)
        {
            return self.confirm(only, "name", Vec::new(), effects);
        }
        if let Some(reason) = self.gap_in_search()? {
            return Ok(Lookup::Unknown(reason));
        }
        match named.as_slice() {
            [] => Ok(Lookup::Absent),
            [only] => self.confirm(only, "name", Vec::new(), effects),
            several => Ok(ambiguous(several, "the Node's name; rename all but one")),
        }
    }

    /// Reads the guests that a waiting Node points at or is named like. No other can outrank them.
    fn read_ahead_of_the_scan(self) -> Asked<()> {
        if self.node.binding().is_some() && !self.node.has_taint(keys::UNINITIALIZED) {
            return Ok(());
        }
        let pointed_at = [self.node.claimed_guest(), self.node.named_guest()];
        let scanning =
            self.observed.snapshot.clusters.iter().filter(|(_, it)| it.scan != Scan::Done);
        let likeliest = scanning.flat_map(|(region, cluster)| {
            let is_pointed_at = |vmid| {
                pointed_at.iter().flatten().any(|id| id.vmid == vmid && id.region == *region)
            };
            let unread = cluster
                .unread()
                .filter(move |(vmid, it)| is_pointed_at(*vmid) || it.is_named_like(self.node));
            unread.map(|(vmid, _)| GuestId { region: region.clone(), vmid })
        });
        together(likeliest.map(|id| self.observed.facts.config(&id))).map(drop)
    }

    fn by_uuid(self, renewal: &mut LeaseStamp, effects: &mut Effects) -> Asked<Option<Lookup<'a>>> {
        let candidates = self.with_uuid();
        if candidates.is_empty() {
            return Ok(None);
        }
        // A region that was renamed or dropped can neither keep a Node nor show that it has left.
        let is_configured = |id: &GuestId| self.observed.snapshot.clusters.contains_key(&id.region);
        let bound = self.node.binding().filter(|it| it.uuid.is_some()).map(|it| it.guest);
        let chosen = match bound.filter(is_configured) {
            None => self.prefer(&candidates, effects)?,
            Some(own) => match self.may_move(&own, &candidates, renewal, effects)? {
                Move::To(id) => Ok(id),
                Move::Anywhere => self.prefer(&candidates, effects)?,
                Move::No if candidates.contains(&own) => Ok(own),
                Move::No => Err(Lookup::Unknown(Code::GuestMissing.because(format!(
                    "guest {own} cannot be read, and another has the Node's UUID, but nothing shows \
                     that the Node has moved; if it has, reboot it"
                )))),
            },
        };
        Ok(Some(match chosen {
            Ok(id) => {
                let duplicates = candidates.into_iter().filter(|other| *other != id).collect();
                self.confirm(&id, "UUID", duplicates, effects)?
            }
            Err(lookup) => lookup,
        }))
    }

    /// Why "no guest fits" cannot be said.
    fn gap_in_search(self) -> Asked<Option<Reason>> {
        let mut clusters = self.observed.snapshot.clusters.iter();
        if let Some((region, _)) =
            clusters.find(|(_, it)| it.scan != Scan::Done && !self.is_admission())
        {
            return Ok(Some(scan_pending(region)));
        }
        let hint = if self.node.claimed_guest().is_none() { BARE_METAL_HINT } else { "" };
        Ok(self.observed.facts.search(self.relist)?.clusters.iter().find_map(
            |(region, covered)| {
                let cause = covered.proven().err()?;
                Some(
                    Code::LookupFailed
                        .because(format!("cannot search region {region}: {cause}{hint}")),
                )
            },
        ))
    }
}
