//! Lists and addresses, as Proxmox spells them inside a string.

use std::net::IpAddr;

pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| it == ';' || it == ',' || it.is_whitespace()).filter(|it| !it.is_empty())
}

/// With or without a prefix length or zone. `dhcp` and the like are none.
pub fn address(text: &str) -> Option<IpAddr> {
    text.split(['/', '%']).next()?.parse().ok()
}
