//! The six conditions under which a Node is deleted. A running kubelet never registers again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::checks::{Kubelet, Verdict, gap_in_scan, kept};
use super::gone::{exists, guest_is_gone};
use crate::domain::{Code, GuestId, Node, Reason, Snapshot};
use crate::policy::change::Change;
use crate::policy::clock::Clock;
use crate::policy::decision::Check;
use crate::policy::effects::{Effects, Requeue};
use crate::policy::facts::{Asked, Facts, Need};
use crate::policy::timers::DeletionTimers;
use crate::settings;

const LONGEST_RESTORE: Duration = Duration::from_secs(3600);

/// All that the conditions read.
pub struct Deletion<'a> {
    pub node: &'a Node,
    pub settings: &'a settings::Deletion,
    /// The guests that have the Node's UUID.
    pub with_uuid: Vec<GuestId>,
    pub snapshot: &'a Snapshot,
    pub facts: &'a Facts,
    pub capped_until: Option<Instant>,
    pub clock: Clock,
}

/// Why a check does not get to the end.
enum Stop {
    Ask(Vec<Need>),
    Objection(Reason),
}

impl From<Vec<Need>> for Stop {
    fn from(needs: Vec<Need>) -> Self {
        Self::Ask(needs)
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::Objection(reason)
    }
}

impl Deletion<'_> {
    pub fn consider(&self, timers: &mut DeletionTimers, kubelet: &mut Kubelet) -> Asked<Effects> {
        let reason = match self.judge(timers, kubelet) {
            Ok(effects) => return Ok(effects),
            Err(Stop::Ask(needs)) => return Err(needs),
            Err(Stop::Objection(reason)) => reason,
        };
        let (code, held) = (reason.code, Effects::hold(reason));
        Ok(match code {
            Code::RestoreRunning => held.requeue(Requeue::NextRefresh),
            Code::KubeletAlive | Code::ProofFailed | Code::ScanIncomplete => held.retry(),
            Code::GuestExists => held.requeue(Requeue::RetryPatiently),
            _ => held,
        })
    }

    /// The conditions that cost nothing come first, and the proofs that age fastest last.
    ///
    /// Condition 5 is that the grace runs on only if a check gets as far as the end.
    fn judge(&self, timers: &mut DeletionTimers, kubelet: &mut Kubelet) -> Result<Effects, Stop> {
        let Self { node, snapshot, facts, clock, .. } = *self;
        let id = self.target()?;
        self.is_not_ready()?;
        let since = timers.gone.last().filter(|(_, earlier)| *earlier == id).map(|(at, _)| *at);
        let (since, grace) = (since.unwrap_or(clock.now), self.settings.grace);
        let is_due = clock.has_passed(since, grace);
        // The cap of condition 6. While it is full nothing is read, and everything is afterwards.
        if let Some(until) = self.capped_until.filter(|_| is_due && self.with_uuid.is_empty()) {
            timers.gone.keep();
            kubelet.keep_watching();
            let cap = self.settings.max_per_minute;
            let detail = format!("the Node waits its turn: deletion.max_per_minute is {cap}");
            return Ok(Effects::hold(Code::DeletionCapped.because(detail)).requeue_at(until));
        }
        self.uuid_is_on_no_guest(&id, is_due)??;
        if let Err(refusal) = self.is_allowed() {
            // Its guest is proven gone once, so that the Event is true, and not for ever.
            if timers.kept_by_settings.last().is_none() {
                guest_is_gone(node, &id, snapshot, facts)??;
            }
            timers.kept_by_settings.set(());
            return Err(refusal.into());
        }
        let gone = guest_is_gone(node, &id, snapshot, facts)??;
        kubelet.is_silent(facts)??;

        timers.gone.set((since, id.clone()));
        Ok(if is_due {
            let reason = Code::Deleted.done("deleted the Node", &gone.detail);
            Effects::change(Change::Delete(gone.evidence, gone.proof), reason)
        } else {
            Effects::hold(self.pending(&id)).requeue_at(since + grace).requeue(Requeue::NextRefresh)
        })
    }

    /// Checks every condition for `explain`, also those after the first that fails.
    pub fn explain(
        &self,
        is_found: bool,
        is_deleted: bool,
        kubelet: &mut Kubelet,
    ) -> Asked<BTreeMap<u8, Check>> {
        let target = self.target();
        let mut verdicts = vec![target.clone().map(|id| format!("the Node names guest {id}"))];
        if let Ok(id) = target {
            let gone = match is_found {
                true => Err(exists(&id, "it is there")),
                false => guest_is_gone(self.node, &id, self.snapshot, self.facts)?,
            };
            let waited = format!("all this held for {:?}", self.settings.grace);
            verdicts.extend([
                if self.node.ready {
                    self.is_not_ready()
                } else {
                    kubelet.is_silent(self.facts)?
                },
                gone.map(|gone| gone.detail),
                self.uuid_is_on_no_guest(&id, false)?,
                if is_deleted { Ok(waited) } else { Err(self.pending(&id)) },
                self.is_allowed(),
            ]);
        }
        let check = |verdict: Verdict| match verdict {
            Ok(detail) => Check { holds: true, cause: detail.clone(), detail },
            Err(reason) => {
                Check { holds: false, cause: reason.cause().into(), detail: reason.detail }
            }
        };
        Ok((1..).zip(verdicts.into_iter().map(check)).collect())
    }

    fn pending(&self, id: &GuestId) -> Reason {
        let grace = self.settings.grace;
        Code::DeletionPending
            .because(format!("the Node is deleted if guest {id} stays gone for {grace:?}"))
    }

    /// Condition 1.
    fn target(&self) -> Verdict<GuestId> {
        let Some(id) = self.node.claimed_guest().filter(|_| !self.node.is_bare_metal()) else {
            return Err(
                Code::NotBound.because("the Node is bound to no guest, so it is never deleted")
            );
        };
        if !self.snapshot.clusters.contains_key(&id.region) {
            let detail =
                format!("the Node is kept: the region of guest {id} is not in the configuration");
            return Err(Code::RegionUnknown.because(detail));
        }
        Ok(id)
    }

    /// The first half of condition 2.
    fn is_not_ready(&self) -> Verdict {
        match self.node.ready {
            true => Err(Code::NodeReady.because("the Node is Ready")),
            false => Ok("the Node is not Ready".into()),
        }
    }

    /// Condition 4.
    fn uuid_is_on_no_guest(&self, id: &GuestId, relist: bool) -> Asked<Verdict> {
        if let Some(other) = self.with_uuid.first() {
            return Ok(Err(kept(Code::GuestExists, &format!("guest {other} has its UUID"))));
        }
        if let Some(gap) = gap_in_scan(id, self.facts.search(relist)?, self.snapshot) {
            return Ok(Err(kept(Code::ScanIncomplete, &gap)));
        }
        let mut restores =
            self.snapshot.clusters.get(&id.region).into_iter().flat_map(|it| &it.restores);
        if let Some((vmid, _)) =
            restores.find(|(_, since)| self.clock.started < **since + LONGEST_RESTORE)
        {
            return Ok(Err(Code::RestoreRunning.because(format!(
                "the Node is kept for up to an hour, as VMID {vmid} is being restored and may be its guest"
            ))));
        }
        Ok(Ok("a complete scan has the Node's UUID on no guest".into()))
    }

    /// The rest of condition 6.
    fn is_allowed(&self) -> Verdict {
        if !self.settings.enabled {
            Err(kept(Code::DeletionDisabled, "deletion.enabled is off"))
        } else if self.node.is_control_plane() && !self.settings.control_plane {
            Err(kept(
                Code::ControlPlaneKept,
                "it is a control-plane or etcd member; delete it yourself, or set \
                 deletion.control_plane",
            ))
        } else {
            Ok(format!("the settings allow it, at most {} a minute", self.settings.max_per_minute))
        }
    }
}
