//! Which of the agent's addresses are the guest's own, and which of those are secondary.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::domain::{GuestConfig, Interface};

/// The guest chooses what its agent says, and must not be able to keep us busy.
const MOST_PASSED_THROUGH: usize = 32;
/// How kernels and udev name a NIC, or a bond of NICs.
const NIC_NAMES: [&str; 8] = ["eth", "en", "em", "ib", "wl", "bond", "team", "Ethernet"];

/// The addresses of each NIC: `net0`, `net1` and so on, and then those that are passed through.
/// A CNI's or Docker's bridge has another MAC, while a VLAN, bond or bridge on a NIC shares its MAC.
pub fn addresses_by_nic(config: &GuestConfig, interfaces: &[Interface]) -> Vec<Vec<IpNet>> {
    let mut macs: Vec<&str> = config.macs.iter().map(|mac| &**mac).collect();
    if config.passthrough {
        for nic in interfaces.iter().filter(|it| is_hardware(it)).take(MOST_PASSED_THROUGH) {
            if !macs.contains(&nic.mac.as_str()) {
                macs.push(&nic.mac);
            }
        }
    }
    let addresses = |mac: &&str| {
        let on_nic = interfaces.iter().filter(|it| it.mac == *mac);
        let nets = on_nic.flat_map(|it| hidden(config, it).chain(it.addresses.iter().copied()));
        nets.filter(|net| is_routable(&net.addr())).collect()
    };
    macs.iter().map(addresses).collect()
}

/// A container's static addresses, where its host shows a virtual IP of their subnet in their place.
fn hidden(config: &GuestConfig, interface: &Interface) -> impl Iterator<Item = IpNet> {
    let shown = interface.addresses.iter().filter(|_| interface.is_partial);
    shown.flat_map(|shown| {
        let prefix = if is_single(shown) { 24 } else { shown.prefix_len() };
        let statics = config.static_ips.iter().flatten();
        let nets = statics.filter_map(move |ip| IpNet::new(*ip, prefix).ok());
        nets.filter(|net| net.contains(&shown.addr()))
    })
}

/// Proxmox does not know such a NIC's MAC, so it is told by its name or by a vendor's MAC.
fn is_hardware(Interface { name, mac, .. }: &Interface) -> bool {
    let Some(first) = mac.get(..2).and_then(|it| u8::from_str_radix(it, 16).ok()) else {
        return false;
    };
    // A tunnel shows its endpoint, padded with zeros. LXD and Incus give their bridges a vendor's.
    let is_vendors = first & 0b11 == 0 && !mac.ends_with(":00:00") && !name.contains("br");
    is_vendors || NIC_NAMES.iter().any(|stem| name.starts_with(stem))
}

pub fn is_routable(ip: &IpAddr) -> bool {
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !(is_link_local || ip.is_loopback() || ip.is_unspecified() || ip.is_multicast())
}

/// One NIC's addresses without its virtual IPs, IPv4 first and each primary before its secondaries.
/// `own` are known to be no virtual IPs, the surest first.
pub fn without_vips(mut nic: Vec<IpNet>, own: &[IpAddr], published: &[IpAddr]) -> Vec<IpNet> {
    let place = |list: &[IpAddr], net: &IpNet| {
        list.iter().position(|ip| *ip == net.addr()).unwrap_or(usize::MAX)
    };
    nic.sort_by_key(|net| (net.addr().is_ipv6(), place(own, net)));
    let ipv4 = || nic.iter().filter(|net| net.addr().is_ipv4());
    let only = ipv4().min_by_key(|net| (place(own, net), place(published, net)));
    let only = only.filter(|_| ipv4().all(is_single)).copied();
    nic.retain(|net| !is_single(net) || own.contains(&net.addr()) || Some(*net) == only);
    nic
}

/// DHCPv6 gives ordinary addresses a /128, so only IPv4 tells anything by its prefix.
fn is_single(net: &IpNet) -> bool {
    matches!(net, IpNet::V4(net) if net.prefix_len() == 32)
}

/// Those that follow another address of their subnet. The agent passes on no flag for it.
pub fn secondaries(nic: &[IpNet]) -> impl Iterator<Item = IpAddr> {
    let is_secondary = |net: &IpNet| {
        nic.iter().find(|it| it.contains(&net.addr())).is_some_and(|it| it.addr() != net.addr())
    };
    nic.iter().filter(move |net| is_secondary(net)).map(IpNet::addr)
}
