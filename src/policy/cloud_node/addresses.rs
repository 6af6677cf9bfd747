//! Whether a Node's addresses are ours to write, and when they change.

use super::handover::{self, Sign};
use super::ipconfig::{self, Ipconfig};
use super::wanted_addresses::{
    Agent, INTERNAL, is_ip, may_be_booting, provided, still_allowed, wanted,
};
use crate::domain::{Address, Code, ListedStatus, Node, OwnedAddresses, keys};
use crate::policy::change::Change;
use crate::policy::clock::Clock;
use crate::policy::effects::Effects;
use crate::policy::facts::{Asked, Facts};
use crate::policy::identity::Match;
use crate::policy::timers::AddressTimers;
use crate::settings::{Intervals, Network, NetworkMode};

#[derive(Clone, Copy, PartialEq)]
pub enum AddressAuthority {
    Write,
    /// Somebody else initialised the Node. We follow changes only if we would have written the same.
    Adopt,
}

/// `None` if the addresses are left as they are.
pub fn authority(
    node: &Node,
    guest: &Match,
    network: &Network,
    facts: &Facts,
) -> Asked<(Option<AddressAuthority>, Effects)> {
    let plainly = |authority| Ok((authority, Effects::none()));
    let left = |why: &str| Effects::hold(Code::AddressesLeft.because(why));
    // The guest's start requeues the Node.
    if is_down(node, guest) {
        return plainly(None);
    }
    let has_internal = has_internal(&node.addresses);
    let is_provided = node.annotations.contains_key(keys::PROVIDED_IP);
    if is_owned(node) {
        return plainly(Some(AddressAuthority::Write));
    }
    let is_embedded_on = node.embedded_controller == Some(true);
    if node.has_taint(keys::UNINITIALIZED) {
        let kubelet_chose = !is_provided && network.mode == NetworkMode::Default;
        let are_theirs = has_internal && (kubelet_chose || is_embedded_on);
        return plainly((!are_theirs).then_some(AddressAuthority::Write));
    }
    if OwnedAddresses::of(node).is_some() && has_internal {
        return Ok((None, left("somebody else changed the addresses, so they are theirs")));
    }
    // Kubelets set no beta region, and neither do we: a cloud controller has initialised this Node.
    let is_inherited = keys::beta_label(keys::REGION).is_some_and(|key| node.label(key).is_some())
        && network.mode != NetworkMode::Default;
    let is_external = is_provided || is_inherited;
    let may_be_theirs = handover::may_have_embedded(node) || node.has_foreign_provider_id();
    if has_internal && (!is_external || may_be_theirs) {
        return plainly(None);
    }
    if is_embedded_on {
        return Ok((
            None,
            left("the addresses are left to the controller of k3s or RKE2, which is on"),
        ));
    }
    match (handover::cloud_lease(facts)?, has_internal) {
        (Some(_), true) => plainly(None),
        (Some(Sign { why, recheck }), false) => {
            Ok((None, left(&format!("the addresses are left alone, as {why}")).requeue(recheck)))
        }
        (None, true) => plainly(Some(AddressAuthority::Adopt)),
        (None, false) => plainly(Some(AddressAuthority::Write)),
    }
}

#[derive(Clone, Copy)]
pub struct Addresses<'a> {
    pub node: &'a Node,
    pub guest: &'a Match<'a>,
    pub network: &'a Network,
    pub intervals: Intervals,
    pub facts: &'a Facts,
    pub clock: Clock,
}

impl Addresses<'_> {
    pub fn maintain(
        self,
        authority: AddressAuthority,
        timers: &mut AddressTimers,
    ) -> Asked<Effects> {
        let Self { node, guest, network, intervals, facts, clock } = self;
        let (ipconfig, recorded) = if provided(node, network).is_empty() {
            let timer = &mut timers.half_restarted;
            ipconfig::in_effect(node, guest, facts, timer, intervals.refresh, clock)?
        } else {
            Default::default()
        };
        let (wanted, agent) = wanted(node, guest, &ipconfig.addresses, network, facts)?;
        let addresses = self.unless_unseen(wanted, &agent, &ipconfig);
        let is_same = same(&addresses, &node.addresses);
        let is_found = has_internal(&addresses);
        let effects = if !is_found {
            self.no_address(&agent).and(recorded)
        } else if !is_same && authority == AddressAuthority::Adopt {
            Effects::none()
        } else {
            self.publish(addresses, is_same).and(pending(&agent, &ipconfig)).and(recorded)
        };
        Ok(effects.and(self.poll(&agent, is_found, timers)))
    }

    /// "Could not look" must not take away what the agent gave before, short of news from elsewhere.
    fn unless_unseen(
        self,
        wanted: Vec<Address>,
        agent: &Agent,
        ipconfig: &Ipconfig,
    ) -> Vec<Address> {
        let Self { node, network, .. } = self;
        let is_new_node_ip = provided(node, network).iter().any(|ip| {
            !node.addresses.contains(&Address { kind: INTERNAL.into(), address: ip.to_string() })
        });
        let has_news = (is_new_node_ip || ipconfig.is_new) && has_internal(&wanted);
        let is_unseen = matches!(agent, Agent::Silent(_) | Agent::Early) && is_owned(node);
        let kept = (is_unseen && !has_news).then(|| still_allowed(node, network));
        kept.filter(|kept| has_internal(kept)).unwrap_or(wanted)
    }

    fn publish(self, addresses: Vec<Address>, is_same: bool) -> Effects {
        if !is_same {
            let listed: Vec<_> =
                addresses.iter().map(|it| format!("{} {}", it.kind, it.address)).collect();
            let reason = Code::AddressesSet.because(listed.join(", "));
            Effects::change(Change::Addresses(addresses), reason)
        } else if is_owned(self.node) {
            Effects::none()
        } else {
            let reason = Code::Recorded.because("noted that the addresses are ours");
            Effects::change(Change::Addresses(self.node.addresses.clone()), reason)
        }
    }

    /// What the Node has stays, as a doubtful InternalIP is better than none.
    fn no_address(self, agent: &Agent) -> Effects {
        let Self { node, network, .. } = self;
        if !matches!(agent, Agent::Answered) && has_internal(&still_allowed(node, network)) {
            return Effects::none();
        }
        let agent = match agent {
            Agent::NotAsked => "it is not enabled in the guest's options",
            Agent::Answered | Agent::Early => "it reports none that features.network allows",
            Agent::Silent(cause) => cause,
        };
        let is_limited = !network.internal.is_empty() || !network.not_internal.is_empty();
        let limit = if is_limited { " within internal_ip_cidrs" } else { "" };
        Effects::hold(Code::NoAddress.because(format!(
            "found no InternalIP{limit}. Give the kubelet --node-ip, the guest a static ipconfig, \
             or let the guest agent answer: {agent}"
        )))
    }

    /// Asks again while the addresses are in doubt. Each pause is as long as all before it, as an
    /// agent that is never installed blocks a worker of its host at every try.
    fn poll(self, agent: &Agent, is_found: bool, timers: &mut AddressTimers) -> Effects {
        let Self { node, guest, intervals, clock, .. } = self;
        let first = match agent {
            _ if !is_found && !has_internal(&node.addresses) => intervals.retry.first,
            Agent::NotAsked => return Effects::none(),
            _ if may_be_booting(node, guest) => intervals.boot_poll,
            Agent::Answered => return Effects::none(),
            Agent::Silent(_) | Agent::Early => intervals.silent_poll,
        };
        let last = timers.polling.last();
        let last = last.filter(|(_, boot, ready)| (boot, *ready) == (&node.boot_id, node.ready));
        let since = last.map_or(clock.now, |(since, ..)| *since);
        timers.polling.set((since, node.boot_id.clone(), node.ready));
        let pause = clock.now.saturating_duration_since(since).max(first).min(intervals.resync);
        Effects::none().requeue_at(clock.now + pause)
    }
}

fn pending(agent: &Agent, ipconfig: &Ipconfig) -> Effects {
    let until = match agent {
        Agent::Early => "the guest's first NIC has one again, or the Node is Ready after its boot",
        Agent::NotAsked | Agent::Silent(_) if ipconfig.is_edited => {
            "Proxmox starts the VM anew, which applies the edit of its ipconfig"
        }
        _ => return Effects::none(),
    };
    Effects::hold(Code::AddressPending.because(format!("the addresses stay until {until}")))
}

/// Not by the shutdown taint alone: it lasts until the Node is Ready, which can take an address.
fn is_down(node: &Node, guest: &Match) -> bool {
    let is_off = match guest.listed.status {
        ListedStatus::Running => false,
        ListedStatus::Stopped => true,
        ListedStatus::Other => node.has_taint(keys::SHUTDOWN),
    };
    is_off && !node.ready && !node.has_taint(keys::UNINITIALIZED)
}

fn is_owned(node: &Node) -> bool {
    OwnedAddresses::of(node).is_some_and(|owned| owned.addresses == node.addresses)
}

fn has_internal(addresses: &[Address]) -> bool {
    addresses.iter().any(|address| address.kind == INTERNAL)
}

/// The order of the IPs matters. Where the names stand among them does not.
fn same(wanted: &[Address], present: &[Address]) -> bool {
    wanted.iter().filter(|it| is_ip(it)).eq(present.iter().filter(|it| is_ip(it)))
}
