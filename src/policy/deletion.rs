//! The six conditions under which a Node is deleted. A running kubelet never registers again.

use std::time::Duration;

use super::context::{Asked, Context};
use super::decision::Check;
use super::facts::Proof;
use super::identity::{Lookup, with_uuid};
use super::{Change, Need, Trigger};
use crate::domain::{Cause, Code, Fact, GuestId, Health, Kind, Reason, VmidUse, keys};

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

/// Why the Node is not deleted by this decision.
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

pub fn consider(cx: &mut Context, lookup: &Lookup) -> Asked<()> {
    let is_found = matches!(lookup, Lookup::Found(_) | Lookup::Likely(..));
    if !is_found && !cx.node.terminating {
        match judge(cx) {
            Ok(gone) => {
                cx.decision.changes.clear();
                cx.decision.held.clear();
                let reason = Code::Deleted.because(format!("deleted the Node: {}", gone.detail));
                cx.change(Change::Delete(gone.evidence, gone.proof), reason);
            }
            Err(Stop::Objection(reason)) => {
                match reason.code {
                    Code::DeletionPending | Code::RestoreRunning => cx.wake_after_refreshes(1),
                    Code::KubeletAlive | Code::ProofFailed | Code::ScanIncomplete => cx.retry(),
                    Code::GuestExists => cx.retry_patiently(),
                    _ => {}
                }
                cx.hold(reason);
            }
            Err(Stop::Ask(needs)) => return Err(needs),
        }
    }
    if cx.is_preview() { trace(cx, is_found) } else { Ok(()) }
}

/// The conditions that cost nothing come first, and the proofs that age fastest last.
///
/// Condition 5 is that the grace runs on only if a check gets as far as the end.
fn judge(cx: &mut Context) -> Result<Gone, Stop> {
    let id = target(cx)?;
    is_not_ready(cx)?;
    let since = cx.before.gone.as_ref().filter(|(_, earlier)| *earlier == id).map(|(at, _)| *at);
    let (since, grace) = (since.unwrap_or(cx.world.now), cx.settings.deletion.grace);
    let is_due = cx.has_passed(since, grace);
    if is_due && with_uuid(cx).is_empty() {
        is_within_cap(cx)?;
    }
    uuid_is_on_no_guest(cx, &id, is_due)??;
    if let Err(refusal) = is_allowed(cx) {
        // Its guest is proven gone once, so that the Event is true, and not for ever.
        if !cx.before.kept_by_settings {
            guest_is_gone(cx, &id)??;
        }
        cx.decision.timers.kept_by_settings = true;
        return Err(refusal.into());
    }
    let gone = guest_is_gone(cx, &id)??;
    kubelet_is_silent(cx)??;

    cx.decision.timers.gone = Some((since, id.clone()));
    if cx.has_waited(since, grace) { Ok(gone) } else { Err(pending(cx, &id).into()) }
}

/// Checks every condition for `explain`, also those after the first that fails.
fn trace(cx: &mut Context, is_found: bool) -> Asked<()> {
    let target = target(cx);
    let mut verdicts = vec![target.clone().map(|id| format!("the Node names guest {id}"))];
    if let Ok(id) = target {
        let gone = if is_found { Err(exists(&id, "it is there")) } else { guest_is_gone(cx, &id)? };
        let waited = format!("all this held for {:?}", cx.settings.deletion.grace);
        verdicts.extend([
            if cx.node.ready { is_not_ready(cx) } else { kubelet_is_silent(cx)? },
            gone.map(|gone| gone.detail),
            uuid_is_on_no_guest(cx, &id, false)?,
            cx.decision.deletes().map(|_| waited).ok_or_else(|| pending(cx, &id)),
            is_allowed(cx),
        ]);
    }
    let check = |verdict: Verdict| Check {
        holds: verdict.is_ok(),
        detail: verdict.unwrap_or_else(|it| it.detail),
    };
    cx.decision.trace.deletion = (1..).zip(verdicts.into_iter().map(check)).collect();
    Ok(())
}

fn pending(cx: &Context, id: &GuestId) -> Reason {
    let grace = cx.settings.deletion.grace;
    Code::DeletionPending
        .because(format!("the Node is deleted if guest {id} stays gone for {grace:?}"))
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

/// The first half of condition 2.
fn is_not_ready(cx: &Context) -> Verdict {
    match cx.node.ready {
        true => Err(Code::NodeReady.because("the Node is Ready")),
        false => Ok("the Node is not Ready".into()),
    }
}

/// The second half of condition 2.
///
/// Clocks differ, so what counts is that the stamp stays the same from check to check.
pub fn kubelet_is_silent(cx: &mut Context) -> Asked<Verdict> {
    let renewal = match cx.kubelet_lease()? {
        Fact::Live(Some(renewal)) => renewal,
        Fact::Live(None) => return Ok(Ok("the Node is not Ready, and has no Lease".into())),
        Fact::Unknown(cause) => {
            let detail = format!("the kubelet's Lease cannot be read: {cause}");
            return Ok(Err(Code::ProofFailed.because(detail)));
        }
    };
    cx.decision.timers.lease_stamp = Some(renewal.stamp);
    let was_watched = cx.before.gone.is_some() || cx.before.lease_stamp.is_some();
    let is_renewed = (was_watched && cx.before.lease_stamp != Some(renewal.stamp))
        || renewal.age < cx.settings.deletion.grace.min(FRESH_LEASE);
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
    let unprovable = hindrance(cx, id).map(Fact::Unknown);
    let (vmid_use, proof) = match unprovable.as_ref().map_or_else(|| cx.vmid_use(id), Ok)?.proven()
    {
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
    Ok(match vmid_use {
        VmidUse::Free => gone("vmid_free", format!("guest {id} is gone, and its VMID is free")),
        VmidUse::Hidden => {
            Err(exists(id, "its VMID is taken, by a guest that the credentials do not see"))
        }
        VmidUse::Guest(_, config) if config.lock.is_some() => Err(exists(id, "it is locked")),
        VmidUse::Guest(kind, config) => match own.zip(config.uuid) {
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

/// What is known, without asking, to stand in the way of a proof.
fn hindrance(cx: &Context, id: &GuestId) -> Option<Cause> {
    let cluster = cx.world.snapshot.clusters.get(&id.region)?;
    if let Some(guest) =
        cluster.guests().get(&id.vmid).filter(|it| cluster.is_offline(&it.listed.host))
    {
        return Some(format!("its host {} is offline", guest.listed.host).into());
    }
    // A member that starts without corosync calls itself standalone, but has the others' guests.
    let mut guests = cluster.guests().values().filter(|_| cluster.hosts.len() == 1);
    let stray = guests.find(|guest| !cluster.hosts.contains_key(&guest.listed.host))?;
    let host = &stray.listed.host;
    Some(format!("the host calls itself standalone, yet lists guests on {host}; start corosync, or remove what is left of {host}").into())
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
    if let Some(gap) = gap_in_scan(cx, id, relist)? {
        return Ok(Err(Code::ScanIncomplete.because(format!("the Node is kept, as {gap}"))));
    }
    match cx.world.snapshot.clusters.get(&id.region).and_then(|cluster| cluster.restoring) {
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

/// Where a copy of the guest could hide, in its own cluster or another that answers.
pub fn gap_in_scan(cx: &Context, id: &GuestId, relist: bool) -> Asked<Option<String>> {
    Ok(cx.search(relist)?.clusters.iter().find_map(|(region, covered)| {
        let health = &cx.world.snapshot.clusters.get(region)?.health;
        // A cluster may really be empty, and must not keep the dead Nodes of all others.
        let counts = *region == id.region || matches!(health, Health::Up | Health::Starting);
        let cause = covered.proven().err().filter(|_| counts)?;
        Some(format!("region {region} was not fully read: {cause}"))
    }))
}

/// The cap of condition 6. While it is full nothing is read, and everything is again afterwards.
fn is_within_cap(cx: &mut Context) -> Verdict<()> {
    let Trigger::Reconcile { capped_until: Some(until), .. } = cx.trigger else { return Ok(()) };
    cx.decision.timers.gone = cx.before.gone.clone();
    cx.decision.timers.lease_stamp = cx.before.lease_stamp;
    cx.decision.timers.awaiting_restore = cx.before.awaiting_restore;
    cx.wake_at(Some(until));
    let cap = cx.settings.deletion.max_per_minute;
    Err(Code::DeletionCapped
        .because(format!("the Node waits its turn: deletion.max_per_minute is {cap}")))
}

/// The rest of condition 6.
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
