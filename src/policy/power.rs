//! The taints of a Node whose guest is stopped.

use super::context::{Asked, Context, together};
use super::identity::{Lookup, unreadable};
use super::matched::Match;
use super::{Change, deletion};
use crate::domain::{Binding, Code, Fact, ListedStatus, Owned, Power, Taint, keys};

pub fn follow(cx: &mut Context, lookup: &Lookup) -> Asked<()> {
    let mut owned = Owned::of(&cx.node);
    if cx.node.ready {
        cx.decision.timers.ready = true;
        // A void binding counts: the taint may date from the guest that the Node had before.
        let had_guest = Binding::of(&cx.node).is_some() || cx.node.named_guest().is_some();
        let is_ours = had_guest && cx.node.has_taint(keys::SHUTDOWN);
        let added =
            owned.taints.contains(keys::OUT_OF_SERVICE) && cx.node.has_taint(keys::OUT_OF_SERVICE);
        for (key, goes) in [(keys::SHUTDOWN, is_ours), (keys::OUT_OF_SERVICE, added)] {
            if goes {
                let reason =
                    Code::BackInService.because(format!("removed {key}: the Node is Ready"));
                cx.change(Change::RemoveTaint(key), reason);
            }
        }
    } else if let Lookup::Found(guest) = lookup
        && taint_if_stopped(cx, guest)?
    {
        owned.taints.insert(keys::OUT_OF_SERVICE.into());
    }
    owned.taints.retain(|key| cx.node.has_taint(key));
    if owned != Owned::of(&cx.node) {
        cx.set_owned(&owned);
    }
    Ok(())
}

/// Returns whether it added the out-of-service taint.
fn taint_if_stopped(cx: &mut Context, guest: &Match) -> Asked<bool> {
    let id = &guest.id;
    let wait = cx
        .settings
        .taints
        .out_of_service_after
        .filter(|_| !cx.node.has_taint(keys::OUT_OF_SERVICE));
    // Idle Nodes must cost nothing: after one look as a Node falls silent, the listing says when.
    let may_be_stopped =
        guest.listed.status == ListedStatus::Stopped || cx.before.stopped.is_some();
    let is_open = may_be_stopped && (wait.is_some() || !cx.node.has_taint(keys::SHUTDOWN));
    if !is_open && !cx.before.ready {
        return Ok(false);
    }
    // A search can take long, and the status must be the last thing read.
    if cx.before.stopped.zip(wait).is_some_and(|(since, wait)| cx.has_passed(since, wait)) {
        cx.search(true)?;
    }
    // Status is by VMID alone, so the config must show that this is still the Node's guest.
    let power = match (cx.config(id)?, cx.power(id)?) {
        (Fact::Live(_), Fact::Live(power)) => *power,
        (Fact::Unknown(cause), _) | (_, Fact::Unknown(cause)) => {
            cx.decision.timers.ready = cx.before.ready;
            cx.hold(unreadable(id, cause));
            cx.retry();
            return Ok(false);
        }
    };
    if !power.is_on() && !cx.node.has_taint(keys::SHUTDOWN) {
        let taint =
            Taint { key: keys::SHUTDOWN.into(), effect: "NoSchedule".into(), ..Taint::default() };
        let detail = format!("added {}: guest {id} is stopped", keys::SHUTDOWN);
        cx.change(Change::AddTaint(taint), Code::GuestStopped.because(detail));
    }
    let Some(wait) = wait.filter(|_| power != Power::Running) else { return Ok(false) };
    let mut doubt = may_still_write(cx, guest, power)?;
    if doubt.is_none() {
        let since = *cx.decision.timers.stopped.insert(cx.before.stopped.unwrap_or(cx.world.now));
        cx.wake_after_refreshes(1);
        if !cx.has_waited(since, wait) {
            return Ok(false);
        }
        doubt = may_run_unseen(cx, guest)?;
    }
    if let Some(doubt) = doubt {
        cx.decision.timers.stopped = None;
        cx.hold(Code::OutOfServiceHeld.because(format!("the volumes are not freed, as {doubt}")));
        return Ok(false);
    }
    let taint = Taint {
        key: keys::OUT_OF_SERVICE.into(),
        value: Some("nodeshutdown".into()),
        effect: "NoExecute".into(),
        time_added: None,
    };
    let detail =
        format!("added {}: guest {id} has been stopped for {wait:?}", keys::OUT_OF_SERVICE);
    cx.change(Change::AddTaint(taint), Code::OutOfService.because(detail));
    Ok(true)
}

/// The taint lets another Node mount the volumes, so nothing may be left that could write to them.
fn may_still_write(cx: &mut Context, guest: &Match, power: Power) -> Asked<Option<String>> {
    if power != Power::Stopped {
        return Ok(Some(format!("guest {} is paused or hibernated, and can resume", guest.id)));
    }
    let states = together(guest.duplicates.iter().map(|duplicate| cx.power(duplicate)))?;
    let awake = guest
        .duplicates
        .iter()
        .zip(states)
        .find(|(_, state)| **state != Fact::Live(Power::Stopped));
    if awake.is_some() {
        cx.retry();
    }
    Ok(awake
        .map(|(duplicate, _)| format!("guest {duplicate} has the same UUID and may be running")))
}

fn may_run_unseen(cx: &mut Context, guest: &Match) -> Asked<Option<String>> {
    if let Some(gap) = deletion::gap_in_scan(cx, &guest.id, true)? {
        return Ok(Some(format!("a running copy of the guest cannot be ruled out: {gap}")));
    }
    Ok(deletion::kubelet_is_silent(cx)?.err().map(|reason| reason.detail))
}
