//! A Node's addresses, where its kubelet leaves them to a provider.

use std::net::IpAddr;

use ipnet::IpNet;

use super::context::{Asked, Context};
use super::matched::Match;
use super::{Change, Trigger, handover, provider_id};
use crate::domain::{Address, Cause, Code, Fact, ListedStatus, Node, OwnedAddresses, keys};
use crate::settings::{Network, NetworkMode};

const INTERNAL: &str = "InternalIP";
const EXTERNAL: &str = "ExternalIP";
const HOSTNAME: &str = "Hostname";
/// The guest chooses what its agent says, and must not be able to blow up its Node.
const MOST_FROM_AGENT: usize = 32;

#[derive(PartialEq)]
enum AddressAuthority {
    Write,
    /// Somebody else initialised the Node. We follow changes only if we would have written the same.
    Adopt,
}

/// Returns whether the addresses were tried.
pub fn maintain(cx: &mut Context, guest: &Match) -> Asked<bool> {
    // The guest's start wakes the Node.
    if is_down(&cx.node, guest) {
        return Ok(true);
    }
    let Some(authority) = authority(cx)? else { return Ok(true) };
    let will_be_stored = matches!(cx.trigger, Trigger::Reconcile { dry_run: false, .. });
    let wanted = match wanted(cx, guest) {
        // The agent can take seconds, so what is decided already is stored first.
        Err(_) if will_be_stored && !cx.decision.changes.is_empty() => {
            cx.wake_at(Some(cx.world.now));
            return Ok(false);
        }
        wanted => wanted?,
    };
    let (addresses, agent_fault) = wanted;
    let is_complete = has_internal(&addresses);
    if agent_fault.is_some() && !has_internal(&cx.node.addresses) {
        cx.retry();
    }
    if !is_complete && !has_internal(&cx.node.addresses) {
        let agent = agent_fault.as_deref().unwrap_or(if guest.config.agent {
            "it reports none on the guest's NICs"
        } else {
            "it is not enabled in the guest's options"
        });
        cx.hold(Code::NoAddress.because(format!(
            "found no InternalIP. Give the kubelet --node-ip, the guest a static ipconfig, or let \
             the guest agent answer: {agent}"
        )));
        cx.retry();
    }
    let is_owned = OwnedAddresses::of(&cx.node).is_some_and(|it| it.addresses == cx.node.addresses);
    let node_ip_changed = provided(&cx.node)
        .map(|ip| Address { kind: INTERNAL.into(), address: ip.to_string() })
        .any(|it| addresses.contains(&it) && !cx.node.addresses.contains(&it));
    // "Could not look" must not take away the addresses that the agent gave before.
    if !is_complete || (agent_fault.is_some() && is_owned && !node_ip_changed) {
        return Ok(true);
    }
    if same(&addresses, &cx.node.addresses) {
        if !is_owned {
            let reason = Code::Recorded.because("noted that the addresses are ours");
            cx.change(Change::Addresses(cx.node.addresses.clone()), reason);
        }
    } else if authority == AddressAuthority::Write {
        let listed: Vec<_> =
            addresses.iter().map(|it| format!("{} {}", it.kind, it.address)).collect();
        cx.change(Change::Addresses(addresses), Code::AddressesSet.because(listed.join(", ")));
    }
    Ok(true)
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

fn authority(cx: &mut Context) -> Asked<Option<AddressAuthority>> {
    let node = &cx.node;
    let has_internal = has_internal(&node.addresses);
    let is_provided = node.annotations.contains_key(keys::PROVIDED_IP);
    let record = OwnedAddresses::of(node);
    if record.as_ref().is_some_and(|record| record.addresses == node.addresses) {
        return Ok(Some(AddressAuthority::Write));
    }
    if node.has_taint(keys::UNINITIALIZED) {
        let kubelet_chose = has_internal
            && !is_provided
            && cx.settings.features.network.mode == NetworkMode::Default;
        return Ok((!kubelet_chose).then_some(AddressAuthority::Write));
    }
    if record.is_some() && has_internal {
        cx.hold(
            Code::AddressesLeft.because("somebody else changed the addresses, so they are theirs"),
        );
        return Ok(None);
    }
    // Kubelets set no beta region, and neither do we: a cloud controller has initialised this Node.
    let is_inherited = keys::beta_label(keys::REGION).is_some_and(|key| node.label(key).is_some())
        && cx.settings.features.network.mode != NetworkMode::Default;
    let is_external = is_provided || is_inherited;
    if has_internal && (!is_external || node.rancher_kubelet || provider_id::is_foreign(node)) {
        return Ok(None);
    }
    if let Some(sign) = handover::live_lease(cx)? {
        if !has_internal {
            cx.hold(
                Code::AddressesLeft.because(format!("the addresses are left alone, as {sign}")),
            );
        }
        return Ok(None);
    }
    Ok(Some(if has_internal { AddressAuthority::Adopt } else { AddressAuthority::Write }))
}

/// The addresses, and why the agent's are missing from them.
fn wanted(cx: &Context, guest: &Match) -> Asked<(Vec<Address>, Option<Cause>)> {
    let network = &cx.settings.features.network;
    let uses_agent = network.mode != NetworkMode::Default;
    let mut fault = None;
    let mut from_agent = || -> Asked<Vec<IpAddr>> {
        Ok(agent_addresses(cx, guest)?.unwrap_or_else(|cause| {
            fault = Some(cause);
            Vec::new()
        }))
    };
    let mut ips: Vec<_> = provided(&cx.node).map(|ip| (INTERNAL, ip)).collect();
    if uses_agent {
        ips.retain(|(_, ip)| !within(&network.excluded, ip));
        // A unique local address is published only if the configuration names its network.
        let is_named =
            |ip: &IpAddr| within(&network.sort_order, ip) || within(&network.external, ip);
        let is_unique_local = |ip: &IpAddr| matches!(ip, IpAddr::V6(ip) if ip.is_unique_local());
        for ip in from_agent()?.into_iter().filter(|ip| !is_unique_local(ip) || is_named(ip)) {
            let entry = (if within(&network.external, &ip) { EXTERNAL } else { INTERNAL }, ip);
            if !ips.contains(&entry) {
                ips.push(entry);
            }
        }
    }
    if ips.iter().all(|(kind, _)| *kind != INTERNAL) {
        let mut spare: Vec<_> =
            guest.config.static_ips.iter().copied().filter(|ip| is_usable(ip, network)).collect();
        if spare.is_empty() {
            spare = from_agent()?;
        }
        spare.sort_by_key(|ip| (within(&network.external, ip), rank(network, ip)));
        let first = |v4| spare.iter().find(|ip| ip.is_ipv4() == v4).map(|ip| (INTERNAL, *ip));
        ips.extend(first(true).into_iter().chain(first(false)));
    }
    ips.sort_by_key(|(_, ip)| rank(network, ip));

    let address = |kind: &str, address: String| Address { kind: kind.to_owned(), address };
    let mut addresses: Vec<_> =
        ips.iter().map(|(kind, ip)| address(kind, ip.to_string())).collect();
    addresses.extend(cx.node.addresses.iter().filter(|it| !is_ip(it)).cloned());
    if addresses.iter().all(|it| it.kind != HOSTNAME) {
        addresses.push(address(HOSTNAME, cx.node.name.to_string()));
    }
    Ok((addresses, fault))
}

/// Only those on the guest's own NICs: a CNI's or Docker's bridge has another MAC.
fn agent_addresses(cx: &Context, guest: &Match) -> Asked<Result<Vec<IpAddr>, Cause>> {
    if !guest.config.agent {
        return Ok(Ok(Vec::new()));
    }
    let interfaces = match cx.agent(&guest.id)? {
        Fact::Live(interfaces) => interfaces,
        Fact::Unknown(cause) => return Ok(Err(cause.clone())),
    };
    let on_nics =
        guest.config.macs.iter().flat_map(|mac| interfaces.iter().filter(|it| it.mac == **mac));
    let usable = on_nics
        .flat_map(|interface| interface.addresses.iter().copied())
        .filter(|ip| is_usable(ip, &cx.settings.features.network));
    Ok(Ok(usable.take(MOST_FROM_AGENT).collect()))
}

fn provided(node: &Node) -> impl Iterator<Item = IpAddr> {
    let listed = node.annotation(keys::PROVIDED_IP).unwrap_or_default().split(',');
    listed.filter_map(|ip| ip.trim().parse().ok()).filter(|ip: &IpAddr| !ip.is_unspecified())
}

fn is_usable(ip: &IpAddr, network: &Network) -> bool {
    let is_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local() || network.ipv6_disabled,
    };
    let is_special = is_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast();
    !is_special && !within(&network.excluded, ip)
}

fn within(networks: &[IpNet], ip: &IpAddr) -> bool {
    networks.iter().any(|network| network.contains(ip))
}

/// By `ip_sort_order`, then by address within one network. The rest keep their order, at the end.
fn rank(network: &Network, ip: &IpAddr) -> (usize, Option<IpAddr>) {
    let position = network.sort_order.iter().position(|network| network.contains(ip));
    position.map_or((usize::MAX, None), |position| (position, Some(*ip)))
}

fn is_ip(address: &Address) -> bool {
    [INTERNAL, EXTERNAL].contains(&address.kind.as_str())
}

fn has_internal(addresses: &[Address]) -> bool {
    addresses.iter().any(|address| address.kind == INTERNAL)
}

/// The order of the IPs matters. Where the names stand among them does not.
fn same(wanted: &[Address], present: &[Address]) -> bool {
    wanted.iter().filter(|it| is_ip(it)).eq(present.iter().filter(|it| is_ip(it)))
}
