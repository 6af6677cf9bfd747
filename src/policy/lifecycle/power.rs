//! The taints of a Node whose guest is stopped.

use std::time::Duration;

use crate::domain::{Binding, Code, Fact, ListedStatus, Node, Owned, Power, Snapshot, keys};
use crate::policy::change::Change;
use crate::policy::checks::{Kubelet, gap_in_scan};
use crate::policy::clock::Clock;
use crate::policy::effects::{Effects, Requeue};
use crate::policy::facts::{Asked, Facts, Proof, together};
use crate::policy::identity::{Lookup, Match, unreadable};
use crate::policy::timers::{PowerTimers, Timer};
use crate::settings::Taints;

/// All that the two taints depend on.
pub struct Shutdown<'a> {
    pub node: &'a Node,
    pub settings: &'a Taints,
    pub snapshot: &'a Snapshot,
    pub facts: &'a Facts,
    pub clock: Clock,
}

impl Shutdown<'_> {
    pub fn follow(
        &self,
        lookup: &Lookup,
        timers: &mut PowerTimers,
        kubelet: &mut Kubelet,
    ) -> Asked<Effects> {
        let mut owned = Owned::of(self.node);
        let effects = match lookup {
            _ if self.node.ready => {
                timers.ready.set(());
                back_in_service(self.node, &owned)
            }
            Lookup::Found(guest) => self.taint_if_stopped(guest, timers, kubelet)?,
            _ => Effects::none(),
        };
        owned.taints.retain(|key| self.node.has_taint(key) && !self.node.ready);
        if effects.changes.iter().any(|(it, _)| matches!(it, Change::AddOutOfServiceTaint(_))) {
            owned.taints.insert(keys::OUT_OF_SERVICE.into());
        }
        Ok(if owned == Owned::of(self.node) {
            effects
        } else {
            effects.and(Effects::record(&owned))
        })
    }

    fn taint_if_stopped(
        &self,
        guest: &Match,
        timers: &mut PowerTimers,
        kubelet: &mut Kubelet,
    ) -> Asked<Effects> {
        let (Self { node, facts, clock, .. }, id) = (self, &guest.id);
        let wait =
            self.settings.out_of_service_after.filter(|_| !node.has_taint(keys::OUT_OF_SERVICE));
        // Idle Nodes must cost nothing: after one look as a Node falls silent, the listing says when.
        let may_be_stopped =
            guest.listed.status == ListedStatus::Stopped || timers.stopped.last().is_some();
        let is_open = may_be_stopped && (wait.is_some() || !node.has_taint(keys::SHUTDOWN));
        if !is_open && timers.ready.last().is_none() {
            return Ok(Effects::none());
        }
        // A search can take long, and the status must be the last thing read.
        if timers
            .stopped
            .last()
            .zip(wait)
            .is_some_and(|(since, wait)| clock.has_passed(*since, wait))
        {
            facts.search(true)?;
        }
        // Status is by VMID alone, so the config must show that this is still the Node's guest.
        let (&power, proof) = match (facts.config(id)?.proven(), facts.power(id)?.proven()) {
            (Ok(_), Ok(proven)) => proven,
            (Err(cause), _) | (_, Err(cause)) => {
                timers.ready.keep();
                return Ok(Effects::hold(unreadable(id, cause)).retry());
            }
        };
        let mut effects = Effects::none();
        if !power.is_on() && !node.has_taint(keys::SHUTDOWN) {
            let what = format!("added {}", keys::SHUTDOWN);
            let reason = Code::GuestStopped.done(&what, &format!("guest {id} is stopped"));
            effects = Effects::change(Change::AddNoScheduleTaint(keys::SHUTDOWN), reason);
        }
        Ok(effects.and(match (wait, power) {
            (None, _) | (_, Power::Running) => Effects::none(),
            (Some(wait), Power::Stopped) => {
                self.free_volumes(guest, proof, wait, &mut timers.stopped, kubelet)?
            }
            _ => not_freed(&format!(
                "guest {id} is paused, hibernated or being backed up, and can resume"
            )),
        }))
    }

    /// The taint lets another Node mount the volumes, so nothing may be left that could write to them.
    fn free_volumes(
        &self,
        guest: &Match,
        proof: Proof,
        wait: Duration,
        stopped: &mut Timer,
        kubelet: &mut Kubelet,
    ) -> Asked<Effects> {
        let (id, facts) = (&guest.id, self.facts);
        let states = together(guest.duplicates.iter().map(|other| facts.power(other)))?;
        let mut duplicates = guest.duplicates.iter().zip(states);
        if let Some((other, _)) = duplicates.find(|(_, it)| **it != Fact::Live(Power::Stopped)) {
            return Ok(
                not_freed(&format!("guest {other} has the same UUID and may be running")).retry()
            );
        }
        let since = stopped.keep_running(self.clock);
        let again = Effects::none().requeue(Requeue::NextRefresh);
        if !self.clock.has_passed(since, wait) {
            return Ok(again.requeue_at(since + wait));
        }
        let doubt =
            match gap_in_scan(|region| *region == *id.region, facts.search(true)?, self.snapshot) {
                Some(gap) => {
                    Some(format!("a running copy of the guest cannot be ruled out: {gap}"))
                }
                None => kubelet.is_silent(facts)?.err().map(|reason| reason.detail),
            };
        if let Some(doubt) = doubt {
            stopped.stop();
            return Ok(again.and(not_freed(&doubt)));
        }
        let why = format!("guest {id} has been stopped for {wait:?}");
        let reason = Code::OutOfService.done(&format!("added {}", keys::OUT_OF_SERVICE), &why);
        Ok(again.and(Effects::change(Change::AddOutOfServiceTaint(proof), reason)))
    }
}

fn back_in_service(node: &Node, owned: &Owned) -> Effects {
    // A void binding counts: the taint may date from the guest that the Node had before.
    let had_guest = Binding::of(node).is_some() || node.named_guest().is_some();
    let ours = [
        (keys::SHUTDOWN, had_guest),
        (keys::OUT_OF_SERVICE, owned.taints.contains(keys::OUT_OF_SERVICE)),
    ];
    let remove = |(key, _)| {
        let reason = Code::BackInService.because(format!("removed {key}: the Node is Ready"));
        Effects::change(Change::RemoveTaint(key), reason)
    };
    ours.into_iter().filter(|(key, is_ours)| *is_ours && node.has_taint(key)).map(remove).collect()
}

fn not_freed(doubt: &str) -> Effects {
    Effects::hold(Code::OutOfServiceHeld.because(format!("the volumes are not freed, as {doubt}")))
}
