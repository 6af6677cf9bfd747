//! Whether a Node's addresses are ours to write, and when they change.

use super::handover::{self, Sign};
use super::wanted_addresses::{INTERNAL, is_ip, provided, wanted};
use crate::domain::{Address, Code, ListedStatus, Node, OwnedAddresses, keys};
use crate::policy::change::Change;
use crate::policy::effects::Effects;
use crate::policy::facts::{Asked, Facts};
use crate::policy::identity::Match;
use crate::settings::{Network, NetworkMode};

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
    if node.has_taint(keys::UNINITIALIZED) {
        let kubelet_chose = has_internal && !is_provided && network.mode == NetworkMode::Default;
        return plainly((!kubelet_chose).then_some(AddressAuthority::Write));
    }
    if OwnedAddresses::of(node).is_some() && has_internal {
        return Ok((None, left("somebody else changed the addresses, so they are theirs")));
    }
    // Kubelets set no beta region, and neither do we: a cloud controller has initialised this Node.
    let is_inherited = keys::beta_label(keys::REGION).is_some_and(|key| node.label(key).is_some())
        && network.mode != NetworkMode::Default;
    let is_external = is_provided || is_inherited;
    if has_internal && (!is_external || node.rancher_kubelet || node.has_foreign_provider_id()) {
        return plainly(None);
    }
    match (handover::live_lease(facts)?, has_internal) {
        (Some(_), true) => plainly(None),
        (Some(Sign { why, recheck }), false) => {
            Ok((None, left(&format!("the addresses are left alone, as {why}")).requeue(recheck)))
        }
        (None, true) => plainly(Some(AddressAuthority::Adopt)),
        (None, false) => plainly(Some(AddressAuthority::Write)),
    }
}

pub fn maintain(
    node: &Node,
    guest: &Match,
    authority: AddressAuthority,
    network: &Network,
    facts: &Facts,
) -> Asked<Effects> {
    let (addresses, agent_fault) = wanted(node, guest, network, facts)?;
    if !has_internal(&addresses) {
        if has_internal(&node.addresses) {
            return Ok(Effects::none());
        }
        let agent = agent_fault.as_deref().unwrap_or(if guest.config.agent {
            "it reports none on the guest's NICs"
        } else {
            "it is not enabled in the guest's options"
        });
        let reason = Code::NoAddress.because(format!(
            "found no InternalIP. Give the kubelet --node-ip, the guest a static ipconfig, or let \
             the guest agent answer: {agent}"
        ));
        return Ok(Effects::hold(reason).retry());
    }
    let node_ip_changed = provided(node)
        .map(|ip| Address { kind: INTERNAL.into(), address: ip.to_string() })
        .any(|it| addresses.contains(&it) && !node.addresses.contains(&it));
    let is_same = same(&addresses, &node.addresses);
    // "Could not look" must not take away the addresses that the agent gave before.
    let effects = if is_owned(node) && (is_same || agent_fault.is_some() && !node_ip_changed) {
        Effects::none()
    } else if is_same {
        let reason = Code::Recorded.because("noted that the addresses are ours");
        Effects::change(Change::Addresses(node.addresses.clone()), reason)
    } else if authority == AddressAuthority::Write {
        let listed: Vec<_> =
            addresses.iter().map(|it| format!("{} {}", it.kind, it.address)).collect();
        Effects::change(Change::Addresses(addresses), Code::AddressesSet.because(listed.join(", ")))
    } else {
        Effects::none()
    };
    Ok(if agent_fault.is_some() && !has_internal(&node.addresses) {
        effects.retry()
    } else {
        effects
    })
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
