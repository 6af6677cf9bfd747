//! The six conditions under which a Node is deleted. A running kubelet never registers again.

use std::time::{Duration, Instant};

use super::context::{Asked, Context};
use super::decision::Check;
use super::facts::Proof;
use super::identity::{Lookup, with_uuid};
use super::{Change, Code, Fact, GuestId, Health, Kind, Occasion, Occupant, Reason, keys};

const LONGEST_RESTORE: Duration = Duration::from_secs(3600);
/// A kubelet renews its Lease every 10 s.
const FRESH_LEASE: Duration = Duration::from_secs(15);

/// What makes a condition hold, or why it does not.
type Verdict<T = String> = Result<T, Reason>;

struct Gone {
    evidence: &'static str,
    proof: Proof,
    detail: String,
}

pub fn consider(cx: &mut Context, lookup: &Lookup) -> Asked<()> {
    let is_found = matches!(lookup, Lookup::Found(_) | Lookup::Likely(..));
    if cx.node.terminating || (is_found && !cx.is_preview()) {
        return Ok(());
    }
    let mut trial = Trial { objection: None };
    let outcome = trial.run(cx, is_found)?;
    match (trial.objection, outcome) {
        (Some(_), _) if is_found => {}
        (Some(reason), _) => {
            match reason.code {
                Code::NotBound | Code::RegionUnknown | Code::NodeReady | Code::DeletionCapped => {}
                Code::DeletionDisabled | Code::ControlPlaneKept => {}
                Code::DeletionPending | Code::RestoreRunning => cx.wake_after_refreshes(1),
                _ => cx.retry(),
            }
            cx.hold(reason);
        }
        (None, Some(gone)) => {
            cx.decision.changes.clear();
            cx.decision.held.clear();
            let reason = Code::Deleted.because(format!("deleted the Node: {}", gone.detail));
            cx.change(Change::Delete(gone.evidence, gone.proof), reason);
        }
        (None, None) => {}
    }
    Ok(())
}

struct Trial {
    /// The first condition that failed.
    objection: Option<Reason>,
}

impl Trial {
    /// The conditions that cost nothing come first, and the proofs that age fastest last.
    fn run(&mut self, cx: &mut Context, is_found: bool) -> Asked<Option<Gone>> {
        let target = target(cx);
        self.record(cx, 1, target.clone().map(|id| format!("the Node names guest {id}")));
        let Ok(id) = target else { return Ok(None) };
        if cx.node.ready && !self.record(cx, 2, Err(Code::NodeReady.because("the Node is Ready"))) {
            return Ok(None);
        }
        let since = cx.before.gone.clone().filter(|(_, earlier)| *earlier == id).map(|(at, _)| at);
        let grace = cx.settings.deletion.grace;
        let is_due = cx.has_passed(since.unwrap_or(cx.world.now), grace);
        if let Some(until) = capped_until(cx).filter(|_| is_due && with_uuid(cx).is_empty()) {
            // Every condition is checked again when the cap allows it.
            cx.decision.timers.gone = cx.before.gone.clone();
            cx.decision.timers.lease_stamp = cx.before.lease_stamp;
            cx.decision.timers.awaiting_restore = cx.before.awaiting_restore;
            cx.wake_at(Some(until));
            let cap = cx.settings.deletion.max_per_minute;
            let detail = format!("the Node waits its turn: deletion.max_per_minute is {cap}");
            self.record(cx, 6, Err(Code::DeletionCapped.because(detail)));
            return Ok(None);
        }
        let scan = uuid_is_on_no_guest(cx, &id, is_due && !is_found)?;
        if !self.record(cx, 4, scan) {
            return Ok(None);
        }
        let gone = if is_found { Err(exists(&id, "it is there")) } else { guest_is_gone(cx, &id)? };
        if !self.record(cx, 3, gone.as_ref().map(|it| it.detail.clone()).map_err(Clone::clone)) {
            return Ok(None);
        }
        if !cx.node.ready {
            let silence = kubelet_is_silent(cx)?;
            if !self.record(cx, 2, silence) {
                return Ok(None);
            }
        }
        if !self.record(cx, 6, is_allowed(cx)) {
            return Ok(None);
        }
        if self.objection.is_none() {
            let since = since.unwrap_or(cx.world.now);
            cx.decision.timers.gone = Some((since, id.clone()));
            cx.wake_at(since.checked_add(grace).filter(|_| !is_due));
        }
        let pending = format!("the Node is deleted if guest {id} stays gone for {grace:?}");
        let waited = Some(format!("all this held for {grace:?}"))
            .filter(|_| is_due && self.objection.is_none());
        self.record(cx, 5, waited.ok_or_else(|| Code::DeletionPending.because(pending)));
        Ok(gone.ok())
    }

    /// Returns whether to go on. A preview checks every condition, for `explain`.
    fn record(&mut self, cx: &mut Context, condition: u8, verdict: Verdict) -> bool {
        if cx.is_preview() {
            let detail = verdict.as_ref().unwrap_or_else(|reason| &reason.detail).clone();
            cx.decision.report.deletion.insert(condition, Check { holds: verdict.is_ok(), detail });
        }
        self.objection = self.objection.take().or(verdict.err());
        self.objection.is_none() || cx.is_preview()
    }
}

fn capped_until(cx: &Context) -> Option<Instant> {
    match cx.occasion {
        Occasion::Reconcile { capped_until, .. } => capped_until,
        _ => None,
    }
}

/// Condition 1.
fn target(cx: &Context) -> Verdict<GuestId> {
    let Some(id) = cx.node.claimed_guest().filter(|_| !cx.node.is_bare_metal()) else {
        return Err(Code::NotBound.because("the Node is bound to no guest, so it is never deleted"));
    };
    if !cx.world.snapshot.clusters.contains_key(&id.region) {
        let detail =
            format!("the Node is kept: the region of guest {id} is not in the configuration");
        return Err(Code::RegionUnknown.because(detail));
    }
    Ok(id)
}

/// Condition 2, for a Node that is not Ready.
///
/// Clocks differ, so what counts is that the stamp stays the same from check to check.
pub fn kubelet_is_silent(cx: &mut Context) -> Asked<Verdict> {
    let beat = match cx.kubelet_lease()? {
        Fact::Live(Some(beat)) => beat,
        Fact::Live(None) => return Ok(Ok("the Node is not Ready, and has no Lease".into())),
        Fact::Unknown(cause) => {
            let detail = format!("the kubelet's Lease cannot be read: {cause}");
            return Ok(Err(Code::ProofFailed.because(detail)));
        }
    };
    cx.decision.timers.lease_stamp = Some(beat.stamp);
    let was_watched = cx.before.gone.is_some() || cx.before.lease_stamp.is_some();
    let is_renewed = (was_watched && cx.before.lease_stamp != Some(beat.stamp))
        || beat.age < cx.settings.deletion.grace.min(FRESH_LEASE);
    Ok(if is_renewed {
        Err(Code::KubeletAlive.because(
            "the kubelet still renews its Lease, so the Node runs somewhere that we do not see",
        ))
    } else {
        Ok("the Node is not Ready, and its Lease is not being renewed".into())
    })
}

/// Condition 3.
fn guest_is_gone(cx: &Context, id: &GuestId) -> Asked<Verdict<Gone>> {
    let (occupant, proof) = match cx.occupant(id)?.proven() {
        Ok(proven) => proven,
        Err(cause) => {
            let detail =
                format!("the Node is kept, as no quorate host proves guest {id} gone: {cause}");
            return Ok(Err(Code::ProofFailed.because(detail)));
        }
    };
    let gone = |evidence, detail| Ok(Gone { evidence, proof, detail });
    let binding = cx.node.binding();
    // Without a UUID of its own, a Node cannot tell its guest from a successor.
    let own = binding.as_ref().map_or(cx.node.system_uuid, |binding| binding.uuid);
    Ok(match occupant {
        Occupant::Free => gone("vmid_free", format!("guest {id} is gone, and its VMID is free")),
        Occupant::Hidden => {
            Err(exists(id, "its VMID is taken, by a guest that the credentials do not see"))
        }
        Occupant::Guest(_, config) if config.lock.is_some() => Err(exists(id, "it is locked")),
        Occupant::Guest(kind, config) => match own.zip(config.uuid) {
            Some((own, uuid)) if !own.same_machine(uuid) => gone(
                "vmid_reused",
                format!("guest {id} is now another machine, with the UUID {uuid}"),
            ),
            None if *kind == Kind::Container && binding.is_some() && own.is_some() => {
                gone("vmid_reused", format!("guest {id} was a VM, and is now a container"))
            }
            _ => Err(exists(id, "nothing shows it to be another machine")),
        },
    })
}

fn exists(id: &GuestId, why: &str) -> Reason {
    Code::GuestExists.because(format!("the Node is kept, as guest {id} is not proven gone: {why}"))
}

/// Condition 4.
fn uuid_is_on_no_guest(cx: &mut Context, id: &GuestId, relist: bool) -> Asked<Verdict> {
    cx.decision.timers.awaiting_restore = cx.before.awaiting_restore;
    if let Some(other) = with_uuid(cx).first() {
        return Ok(Err(
            Code::GuestExists.because(format!("the Node is kept, as guest {other} has its UUID"))
        ));
    }
    let clusters = &cx.world.snapshot.clusters;
    for (region, covered) in &cx.search(relist)?.clusters {
        let answers = clusters
            .get(region)
            .is_some_and(|it| matches!(it.health, Health::Up | Health::Starting));
        if let Fact::Unknown(cause) = covered
            && (answers || *region == id.region)
        {
            let detail =
                format!("the Node is kept, as region {region} was not fully read: {cause}");
            return Ok(Err(Code::ScanIncomplete.because(detail)));
        }
    }
    match clusters.get(&id.region).and_then(|cluster| cluster.restoring) {
        None => cx.decision.timers.awaiting_restore = None,
        Some(vmid) => {
            let since = *cx.decision.timers.awaiting_restore.get_or_insert(cx.world.now);
            if cx.world.started.saturating_duration_since(since) < LONGEST_RESTORE {
                return Ok(Err(Code::RestoreRunning.because(format!(
                    "the Node is kept for up to an hour, as VMID {vmid} is being restored and may be its guest"
                ))));
            }
        }
    }
    Ok(Ok("a complete scan has the Node's UUID on no guest".into()))
}

/// Condition 6, but for the cap.
fn is_allowed(cx: &Context) -> Verdict {
    let deletion = &cx.settings.deletion;
    let is_control_plane = keys::CONTROL_PLANE_ROLES
        .iter()
        .any(|role| cx.node.labels.contains_key(*role) || cx.node.has_taint(role));
    if !deletion.enabled {
        Err(Code::DeletionDisabled.because("the Node is kept, as deletion.enabled is off"))
    } else if is_control_plane && !deletion.control_plane {
        Err(Code::ControlPlaneKept.because(
            "the Node is kept, as it is a control-plane or etcd member; delete it yourself, or set \
             deletion.control_plane",
        ))
    } else {
        Ok(format!("the settings allow it, at most {} a minute", deletion.max_per_minute))
    }
}
