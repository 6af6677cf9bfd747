//! The addresses that a Node should have.

use std::net::IpAddr;

use ipnet::IpNet;

use super::nics;
use crate::domain::{Address, Cause, Fact, Node, StaticIps, keys};
use crate::policy::facts::{Asked, Facts};
use crate::policy::identity::Match;
use crate::settings::{Network, NetworkMode};

pub const INTERNAL: &str = "InternalIP";
const EXTERNAL: &str = "ExternalIP";
const HOSTNAME: &str = "Hostname";
/// The guest chooses what its agent says, and must not be able to blow up its Node.
const MOST_FROM_AGENT: usize = 32;
/// In seconds: how long a guest's network and agent may take to come up.
const BOOT_TIME: u64 = 300;

pub enum Agent {
    NotAsked,
    Answered,
    /// It gave no answer, or no address.
    Silent(Cause),
    /// It answered while the first NIC waits for DHCP.
    Early,
}

/// The guest's addresses that the settings allow, in the order of its NICs.
#[derive(Default)]
struct Candidates {
    ips: Vec<IpAddr>,
    secondaries: Vec<IpAddr>,
}

pub fn wanted(
    node: &Node,
    guest: &Match,
    static_ips: &StaticIps,
    network: &Network,
    facts: &Facts,
) -> Asked<(Vec<Address>, Agent)> {
    let (provided, adds_agents) = (provided(node, network), network.mode != NetworkMode::Default);
    let (agent, nics) = if guest.config.agent && (adds_agents || provided.is_empty()) {
        ask_agent(node, guest, provided.is_empty(), facts)?
    } else {
        (Agent::NotAsked, Vec::new())
    };
    let published: Vec<_> = node.addresses.iter().filter_map(ip_of).collect();
    let is_observed = matches!(agent, Agent::Answered);
    let Candidates { ips: candidates, secondaries } = if is_observed {
        // Linux lists the newest IPv6 address first, so there the one that we had before is primary.
        let had = published.iter().find(|ip| ip.is_ipv6());
        let own: Vec<_> =
            provided.iter().chain(had).chain(static_ips.iter().flatten()).copied().collect();
        observed(nics, &own, &published, network)
    } else {
        planned(static_ips, network)
    };
    let candidates = in_published_order(candidates, &published, network);
    let rank = |ip: &IpAddr| rank(network, ip, secondaries.contains(ip));

    let mut ips: Vec<_> = provided.iter().map(|ip| (INTERNAL, *ip)).collect();
    if adds_agents && is_observed {
        for ip in candidates.iter().filter(|ip| !is_unnamed_unique_local(ip, network)) {
            let entry = (if within(&network.external, ip) { EXTERNAL } else { INTERNAL }, *ip);
            if !ips.contains(&entry) {
                ips.push(entry);
            }
        }
    }
    if ips.iter().all(|(kind, _)| *kind != INTERNAL) {
        let best = |v4| {
            let fitting = candidates.iter().filter(|ip| ip.is_ipv4() == v4);
            let fitting = fitting.filter(|ip| may_be_internal(ip, network));
            fitting.min_by_key(|ip| (within(&network.external, ip), rank(ip)))
        };
        let mut spare: Vec<_> = best(true).into_iter().chain(best(false)).collect();
        spare.sort_by_key(|ip| ip.is_ipv4() != is_ipv4_first(node));
        ips.extend(spare.into_iter().map(|ip| (INTERNAL, *ip)));
    }
    ips.sort_by_key(|(_, ip)| rank(ip));

    let address = |kind: &str, address: String| Address { kind: kind.to_owned(), address };
    let mut addresses: Vec<_> =
        ips.iter().map(|(kind, ip)| address(kind, ip.to_string())).collect();
    addresses.extend(node.addresses.iter().filter(|it| !is_ip(it)).cloned());
    if addresses.iter().all(|it| it.kind != HOSTNAME) {
        addresses.push(address(HOSTNAME, node.name.to_string()));
    }
    Ok((addresses, agent))
}

fn ask_agent(
    node: &Node,
    guest: &Match,
    supplies_first: bool,
    facts: &Facts,
) -> Asked<(Agent, Vec<Vec<IpNet>>)> {
    let nics = match facts.agent(&guest.id)? {
        Fact::Live(interfaces) => nics::addresses_by_nic(guest.config, interfaces),
        Fact::Unknown(cause) => return Ok((Agent::Silent(cause.clone()), Vec::new())),
    };
    // Another NIC's address would take the first place, and then keep it.
    let is_awaited = |first: IpAddr| {
        nics.iter().flatten().all(|net| !net.contains(&first))
            && nics.iter().take(1).flatten().all(|net| net.addr().is_ipv4() != first.is_ipv4())
    };
    let agent = if nics.iter().all(Vec::is_empty) {
        Agent::Silent("it reports none on the guest's NICs".into())
    } else if supplies_first
        && may_be_booting(node, guest)
        && first_internal(node).is_some_and(is_awaited)
    {
        Agent::Early
    } else {
        Agent::Answered
    };
    Ok((agent, nics))
}

pub fn may_be_booting(node: &Node, guest: &Match) -> bool {
    !node.ready || guest.listed.uptime < BOOT_TIME
}

fn observed(
    nics: Vec<Vec<IpNet>>,
    own: &[IpAddr],
    published: &[IpAddr],
    network: &Network,
) -> Candidates {
    let mut found = Candidates::default();
    for nic in nics {
        let mut nic = nics::without_vips(nic, own, published);
        nic.retain(|net| is_allowed(&net.addr(), network));
        nic.truncate(MOST_FROM_AGENT.saturating_sub(found.ips.len()));
        found.secondaries.extend(nics::secondaries(&nic));
        found.ips.extend(nic.iter().map(IpNet::addr));
    }
    found
}

/// Those of the first NIC that has any, and those that `internal_ip_cidrs` asks for.
fn planned(static_ips: &StaticIps, network: &Network) -> Candidates {
    let fits = |ip: &&IpAddr| nics::is_routable(ip) && may_be_internal(ip, network);
    let nics = static_ips.iter().filter(|nic| nic.iter().any(|ip| fits(&ip)));
    let most = if network.internal.is_empty() { 1 } else { usize::MAX };
    let ips = nics.take(most).flatten().filter(fits).copied().collect();
    Candidates { ips, secondaries: Vec::new() }
}

/// New addresses go last. But if the first of a type and family is gone, the one that would be first
/// on a new Node takes its place, and not the runner-up.
fn in_published_order(
    mut ips: Vec<IpAddr>,
    published: &[IpAddr],
    network: &Network,
) -> Vec<IpAddr> {
    let class = |ip: &IpAddr| (ip.is_ipv4(), within(&network.external, ip));
    let successor = |ip: &IpAddr| {
        let was_first = published.iter().find(|it| class(it) == class(ip)) == Some(ip);
        ips.iter().find(|it| was_first && class(it) == class(ip))
    };
    let order: Vec<_> = published
        .iter()
        .filter_map(|ip| if ips.contains(ip) { Some(ip) } else { successor(ip) })
        .copied()
        .collect();
    ips.sort_by_key(|ip| order.iter().position(|it| it == ip).unwrap_or(usize::MAX));
    ips
}

/// The kubelet's `--node-ip`.
pub fn provided(node: &Node, network: &Network) -> Vec<IpAddr> {
    let listed = node.annotation(keys::PROVIDED_IP).unwrap_or_default().split(',');
    let ips = listed.filter_map(|ip| ip.trim().parse::<IpAddr>().ok());
    let is_excluded =
        |ip: &IpAddr| network.mode != NetworkMode::Default && within(&network.excluded, ip);
    ips.filter(|ip| !ip.is_unspecified() && !is_excluded(ip)).collect()
}

/// The Node's addresses, less those that the settings have come to forbid.
pub fn still_allowed(node: &Node, network: &Network) -> Vec<Address> {
    let provided = provided(node, network);
    let is_forbidden = |address: &Address| {
        let allows = if address.kind == INTERNAL { may_be_internal } else { is_allowed };
        ip_of(address).is_some_and(|ip| !provided.contains(&ip) && !allows(&ip, network))
    };
    node.addresses.iter().filter(|it| !is_forbidden(it)).cloned().collect()
}

/// As either type.
fn is_allowed(ip: &IpAddr, network: &Network) -> bool {
    may_be_internal(ip, network) || (within(&network.external, ip) && !is_left_out(ip, network))
}

fn may_be_internal(ip: &IpAddr, network: &Network) -> bool {
    (network.internal.is_empty() || within(&network.internal, ip))
        && !within(&network.not_internal, ip)
        && !is_left_out(ip, network)
}

fn is_left_out(ip: &IpAddr, network: &Network) -> bool {
    (ip.is_ipv6() && network.ipv6_disabled) || within(&network.excluded, ip)
}

fn is_unnamed_unique_local(ip: &IpAddr, network: &Network) -> bool {
    let named = [&network.internal, &network.external, &network.sort_order];
    matches!(ip, IpAddr::V6(ip) if ip.is_unique_local()) && !named.iter().any(|it| within(it, ip))
}

fn within(networks: &[IpNet], ip: &IpAddr) -> bool {
    networks.iter().any(|network| network.contains(ip))
}

/// By `ip_sort_order`, and within one range by address, secondaries last. The rest keep their order,
/// at the end.
fn rank(network: &Network, ip: &IpAddr, is_secondary: bool) -> (usize, Option<(bool, IpAddr)>) {
    let position = network.sort_order.iter().position(|network| network.contains(ip));
    position.map_or((usize::MAX, None), |position| (position, Some((is_secondary, *ip))))
}

fn first_internal(node: &Node) -> Option<IpAddr> {
    node.addresses.iter().find(|it| it.kind == INTERNAL).and_then(ip_of)
}

fn is_ipv4_first(node: &Node) -> bool {
    first_internal(node).is_none_or(|ip| ip.is_ipv4())
}

fn ip_of(address: &Address) -> Option<IpAddr> {
    address.address.parse().ok().filter(|_| is_ip(address))
}

pub fn is_ip(address: &Address) -> bool {
    [INTERNAL, EXTERNAL].contains(&address.kind.as_str())
}
