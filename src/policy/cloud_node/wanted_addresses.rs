//! The addresses that a Node should have.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::domain::{Address, Cause, Fact, Node, keys};
use crate::policy::facts::{Asked, Facts};
use crate::policy::identity::Match;
use crate::settings::{Network, NetworkMode};

pub const INTERNAL: &str = "InternalIP";
const EXTERNAL: &str = "ExternalIP";
const HOSTNAME: &str = "Hostname";
/// The guest chooses what its agent says, and must not be able to blow up its Node.
const MOST_FROM_AGENT: usize = 32;

/// The addresses, and why the agent's are missing from them.
pub fn wanted(
    node: &Node,
    guest: &Match,
    network: &Network,
    facts: &Facts,
) -> Asked<(Vec<Address>, Option<Cause>)> {
    let uses_agent = network.mode != NetworkMode::Default;
    let mut fault = None;
    let mut from_agent = || -> Asked<Vec<IpAddr>> {
        Ok(agent_addresses(guest, network, facts)?.unwrap_or_else(|cause| {
            fault = Some(cause);
            Vec::new()
        }))
    };
    let mut ips: Vec<_> = provided(node).map(|ip| (INTERNAL, ip)).collect();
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
    addresses.extend(node.addresses.iter().filter(|it| !is_ip(it)).cloned());
    if addresses.iter().all(|it| it.kind != HOSTNAME) {
        addresses.push(address(HOSTNAME, node.name.to_string()));
    }
    Ok((addresses, fault))
}

/// Only those on the guest's own NICs: a CNI's or Docker's bridge has another MAC.
fn agent_addresses(
    guest: &Match,
    network: &Network,
    facts: &Facts,
) -> Asked<Result<Vec<IpAddr>, Cause>> {
    if !guest.config.agent {
        return Ok(Ok(Vec::new()));
    }
    let interfaces = match facts.agent(&guest.id)? {
        Fact::Live(interfaces) => interfaces,
        Fact::Unknown(cause) => return Ok(Err(cause.clone())),
    };
    let on_nics =
        guest.config.macs.iter().flat_map(|mac| interfaces.iter().filter(|it| it.mac == **mac));
    let usable = on_nics
        .flat_map(|interface| interface.addresses.iter().copied())
        .filter(|ip| is_usable(ip, network));
    Ok(Ok(usable.take(MOST_FROM_AGENT).collect()))
}

pub fn provided(node: &Node) -> impl Iterator<Item = IpAddr> {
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

pub fn is_ip(address: &Address) -> bool {
    [INTERNAL, EXTERNAL].contains(&address.kind.as_str())
}
