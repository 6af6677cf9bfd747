//! Picks a guest by providerID, by UUID or by name, in that order.

use super::lookup::{Lookup, scan_pending, unreadable};
use super::search::{Purpose, Search};
use crate::domain::{Binding, Code, Fact, GuestId, Kind, ListedStatus, Reason};
use crate::policy::effects::{Effects, Requeue};
use crate::policy::facts::{Asked, together};

impl<'a> Search<'a> {
    pub fn identify(self) -> Asked<(Lookup<'a>, Effects)> {
        let mut effects = Effects::none();
        Ok((self.find(&mut effects)?, effects))
    }

    fn find(self, effects: &mut Effects) -> Asked<Lookup<'a>> {
        if self.node.is_bare_metal() {
            return Ok(Lookup::Absent);
        }
        if let Some(lookup) = self.by_provider_id(effects)? {
            return Ok(lookup);
        }
        if let Some(lookup) = self.by_uuid(effects)? {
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

    /// A guest with no UUID cannot be recognised, so a providerID that names it is believed.
    fn by_provider_id(self, effects: &mut Effects) -> Asked<Option<Lookup<'a>>> {
        let (snapshot, facts) = (self.observed.snapshot, self.observed.facts);
        let was_bound_by_uuid =
            Binding::of(self.node).is_some_and(|binding| binding.uuid.is_some());
        let Some(id) = self.node.named_guest().filter(|_| !was_bound_by_uuid) else {
            return Ok(None);
        };
        let Some(cluster) = snapshot.clusters.get(&id.region) else { return Ok(None) };
        if !cluster.scanned && !self.is_admission() {
            return Ok(Some(Lookup::Unknown(scan_pending(&id.region))));
        }
        let Some(listed) = snapshot.guest(&id) else {
            facts.search(self.relist)?;
            effects.note(&id, "named by providerID, but not listed");
            return Ok(None);
        };
        if listed.config.is_none()
            && let Fact::Unknown(cause) = facts.config(&id)?
        {
            return Ok(Some(Lookup::Unknown(unreadable(&id, cause))));
        }
        let Some(guest) = self.known(&id) else { return Ok(None) };
        if let Some(uuid) = guest.config.uuid {
            effects.note(&id, format!("named by providerID, but its UUID is {uuid}"));
            return Ok(None);
        }
        if let Some(lock) = guest.config.lock.as_ref().filter(|_| !self.is_bound_to(&id)) {
            effects.note(&id, format!("named by providerID, but locked ({lock})"));
            // A locked VM may be a stub, and the Node's own VM be elsewhere.
            if guest.listed.kind == Kind::Vm && !self.with_uuid().is_empty() {
                return Ok(None);
            }
            return Ok(Some(Lookup::Unknown(unreadable(&id, &format!("it is locked ({lock})")))));
        }
        self.confirm(&id, "providerID", Vec::new(), effects).map(Some)
    }

    fn by_uuid(self, effects: &mut Effects) -> Asked<Option<Lookup<'a>>> {
        let candidates = self.with_uuid();
        let bound = candidates.iter().find(|id| self.is_bound_to(id));
        let chosen = match (candidates.as_slice(), bound) {
            ([], _) => return Ok(None),
            ([only], _) => only,
            (several, Some(bound)) => self.successor(several, bound, effects)?.unwrap_or(bound),
            (several, None) => match self.running(several, effects)?.as_deref() {
                Ok([only]) => *only,
                Ok(running) => {
                    if running.is_empty() {
                        self.observed.facts.search(self.relist)?;
                    }
                    let what = "the Node's UUID; stop all but one, or give them new UUIDs";
                    return Ok(Some(ambiguous(several, what)));
                }
                Err(reason) => return Ok(Some(Lookup::Unknown(reason.clone()))),
            },
        };
        let duplicates = candidates.iter().filter(|id| *id != chosen).cloned().collect();
        self.confirm(chosen, "UUID", duplicates, effects).map(Some)
    }

    /// The duplicate that runs in place of the bound guest, if it alone runs and no Node claims it.
    fn successor<'t>(
        self,
        duplicates: &'t [GuestId],
        bound: &GuestId,
        effects: &mut Effects,
    ) -> Asked<Option<&'t GuestId>> {
        let status = |id: &GuestId| self.observed.snapshot.guest(id).map(|it| it.listed.status);
        // Duplicates can stay for years, so their states are read only when the listing gives cause.
        if status(bound) == Some(ListedStatus::Running)
            || duplicates.iter().all(|it| status(it) == Some(ListedStatus::Stopped))
        {
            for id in duplicates {
                effects.note(id, "shares the UUID, but the Node is bound to another");
            }
            return Ok(None);
        }
        let running = self.running(duplicates, effects)?;
        effects.requeue.extend(running.is_err().then_some(Requeue::Retry));
        let Ok([only]) = running.as_deref() else { return Ok(None) };
        Ok(self.known(only).filter(|it| self.winning_claim(it, false).is_none()).map(|_| *only))
    }

    /// Those that are running, unless the state of one is unknown.
    fn running<'t>(
        self,
        duplicates: &'t [GuestId],
        effects: &mut Effects,
    ) -> Asked<Result<Vec<&'t GuestId>, Reason>> {
        let states = together(duplicates.iter().map(|id| self.observed.facts.power(id)))?;
        let (mut running, mut unread) = (Vec::new(), None);
        for (id, power) in duplicates.iter().zip(states) {
            match power {
                Fact::Live(power) if power.is_on() => {
                    running.push(id);
                    effects.note(id, "shares the UUID, and is running");
                }
                Fact::Live(_) => effects.note(id, "shares the UUID, but is not running"),
                Fact::Unknown(cause) => {
                    unread = Some(unreadable(id, cause));
                    effects.note(id, format!("shares the UUID; its state is unknown: {cause}"));
                }
            }
        }
        Ok(unread.map_or(Ok(running), Err))
    }

    /// The guests that have the Node's name, unless the only one has a UUID that says otherwise.
    fn by_name(self, effects: &mut Effects) -> Vec<GuestId> {
        let enabled = self.settings.inventory.match_by_name
            && !self.node.is_of_another_cloud(&self.settings.unmatched)
            && Binding::of(self.node).is_none_or(|binding| binding.uuid.is_none());
        if !enabled && self.purpose != Purpose::Preview {
            return Vec::new();
        }
        let guests = self.observed.snapshot.guests();
        let named: Vec<_> = guests.filter(|(_, guest)| guest.is_named_like(self.node)).collect();
        for (id, guest) in &named {
            let verdict = match guest.uuid() {
                Some(uuid) => &format!("has the Node's name, but the UUID {uuid}"),
                None if enabled => "has the Node's name and no UUID",
                None => "has the Node's name and no UUID, but match_by_name does not apply",
            };
            effects.note(id, verdict);
        }
        let lacks_uuid = |id| self.known(id).is_some_and(|it| it.config.uuid.is_none());
        if !enabled || !named.iter().any(|(id, _)| lacks_uuid(id)) {
            return Vec::new();
        }
        named.into_iter().map(|(id, _)| id).collect()
    }

    /// Why "no guest fits" cannot be said.
    fn gap_in_search(self) -> Asked<Option<Reason>> {
        let mut clusters = self.observed.snapshot.clusters.iter();
        if let Some((region, _)) = clusters.find(|(_, it)| !it.scanned && !self.is_admission()) {
            return Ok(Some(scan_pending(region)));
        }
        Ok(self.observed.facts.search(self.relist)?.clusters.iter().find_map(
            |(region, covered)| {
                let cause = covered.proven().err()?;
                Some(Code::LookupFailed.because(format!("cannot search region {region}: {cause}")))
            },
        ))
    }
}

fn ambiguous<'a>(guests: &[GuestId], what: &str) -> Lookup<'a> {
    let list: Vec<_> = guests.iter().map(GuestId::to_string).collect();
    Lookup::Ambiguous(
        Code::DuplicateGuests.because(format!("guests {} all have {what}", list.join(", "))),
    )
}
