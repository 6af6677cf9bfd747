//! Lists and addresses, as Proxmox spells them inside a string.

use std::net::IpAddr;

use ipnet::IpNet;

pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| it == ';' || it == ',' || it.is_whitespace()).filter(|it| !it.is_empty())
}

/// With or without a prefix length or zone. `dhcp` and the like are none.
pub fn address(text: &str) -> Option<IpAddr> {
    text.split(['/', '%']).next()?.parse().ok()
}

/// The prefix length is in `text` or beside it. Without a usable one, the subnet is of the usual size.
pub fn address_in_subnet(text: &str, prefix: &str) -> Option<IpNet> {
    let ip = address(text)?;
    let prefix = text.split_once('/').map_or(prefix, |(_, prefix)| prefix);
    let given = prefix.parse().ok().filter(|length| *length > 0);
    let given = given.and_then(|length| IpNet::new(ip, length).ok());
    given.or_else(|| IpNet::new(ip, if ip.is_ipv4() { 24 } else { 64 }).ok())
}

/// Of an HA resource, such as `vm:101` or `ct:200`.
pub fn vmid(resource: &str) -> Option<u32> {
    resource.rsplit(':').next()?.parse().ok()
}

#[test]
fn a_prefix_length_is_read_from_either_place_and_junk_is_no_vip() {
    for (text, prefix, read) in [
        ("192.0.2.1", "32", "192.0.2.1/32"),
        ("192.0.2.1/16", "", "192.0.2.1/16"),
        ("192.0.2.1", "-1", "192.0.2.1/24"),
        ("192.0.2.1", "33", "192.0.2.1/24"),
        ("fe80::1%4", "0", "fe80::1/64"),
    ] {
        assert_eq!(address_in_subnet(text, prefix), read.parse().ok());
    }
}
