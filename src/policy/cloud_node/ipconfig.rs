//! Which static addresses a guest runs with. Proxmox shows an edit of `ipconfigN` at once, but
//! writes the cloud-init drive only when the VM starts.

use std::time::Duration;

use crate::domain::{AppliedIpconfig, Code, Fact, Kind, Node, StaticIps, keys};
use crate::policy::clock::Clock;
use crate::policy::effects::{Effects, Requeue};
use crate::policy::facts::{Asked, Facts};
use crate::policy::identity::Match;
use crate::policy::timers::Timer;

/// In seconds. The statistics lag by up to 14, and the replicas' clocks differ.
const START_JITTER: u64 = 30;
/// The kubelet and the listing show one restart within this time of each other.
const SAME_RESTART: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Ipconfig {
    pub addresses: StaticIps,
    /// The guest has just got them.
    pub is_new: bool,
    /// Others wait for the next start.
    pub is_edited: bool,
}

/// The effects keep the record on the Node true.
pub fn in_effect(
    node: &Node,
    guest: &Match,
    facts: &Facts,
    half_restarted: &mut Timer,
    refresh: Duration,
    clock: Clock,
) -> Asked<(Ipconfig, Effects)> {
    let configured = &guest.config.static_ips;
    let Some(applied) = AppliedIpconfig::of(node) else {
        let ipconfig = Ipconfig { addresses: configured.clone(), ..Ipconfig::default() };
        let recorded = if configured.is_empty() {
            None
        } else {
            Some(record(node, guest, configured, facts)?)
        };
        return Ok((ipconfig, recorded.map(or_retry).unwrap_or_default()));
    };
    let is_edited = applied.addresses != *configured;
    let signs = Signs::since(&applied, node, guest);
    let kept = Ipconfig { addresses: applied.addresses, is_new: false, is_edited };
    if is_edited && (signs.is_restart || guest.listed.kind == Kind::Container) {
        let new = Ipconfig { addresses: configured.clone(), is_new: true, is_edited: false };
        return Ok(match record(node, guest, configured, facts)? {
            Some(recorded) => (new, recorded),
            None => (kept, or_retry(None)),
        });
    }
    if !signs.is_any || (is_edited && !node.ready) {
        return Ok((kept, Effects::none()));
    }
    // One sign alone is a migration or a reboot inside the guest, unless the other is just late.
    if is_edited {
        let (since, wait) = (half_restarted.keep_running(clock), SAME_RESTART.max(refresh * 2));
        if !clock.has_passed(since, wait) {
            return Ok((kept, Effects::none().requeue_at(since + wait)));
        }
    }
    let recorded = or_retry(record(node, guest, &kept.addresses, facts)?);
    Ok((kept, recorded))
}

/// A start gives both a new process and a new boot.
struct Signs {
    is_any: bool,
    is_restart: bool,
}

impl Signs {
    fn since(applied: &AppliedIpconfig, node: &Node, guest: &Match) -> Self {
        let has_moved = *applied.host != **guest.host();
        let has_started = guest.listed.started.is_some_and(|started| {
            applied.started.is_none_or(|earlier| started.abs_diff(earlier) > START_JITTER)
        });
        let is_young = guest.listed.started.is_some() && guest.listed.uptime <= START_JITTER;
        let has_booted = applied.boot_id != node.boot_id;
        let is_restart = if applied.boot_id.is_some() && node.boot_id.is_some() {
            has_booted && (has_started || has_moved || is_young)
        } else {
            has_started && !has_moved
        };
        Self { is_any: has_booted || has_started || has_moved, is_restart }
    }
}

/// `None` without a live read: the snapshot may lack an edit that this start has applied.
fn record(
    node: &Node,
    guest: &Match,
    addresses: &StaticIps,
    facts: &Facts,
) -> Asked<Option<Effects>> {
    if let Fact::Unknown(_) = facts.config(&guest.id)? {
        return Ok(None);
    }
    let applied = AppliedIpconfig {
        addresses: addresses.clone(),
        boot_id: node.boot_id.clone(),
        host: guest.host().to_string(),
        started: guest.listed.started,
    };
    let text = (!addresses.is_empty()).then(|| applied.encode());
    let reason = Code::Recorded.because("noted the static addresses that the guest started with");
    Ok(Some(Effects::annotate(keys::APPLIED_IPCONFIG, text.as_deref(), reason)))
}

fn or_retry(recorded: Option<Effects>) -> Effects {
    recorded.unwrap_or_else(|| Effects::none().requeue(Requeue::RetryPatiently))
}
