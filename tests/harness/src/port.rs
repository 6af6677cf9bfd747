//! Loopback ports that stay ours while nothing listens on them.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;

/// Below the ephemeral range, so the kernel never hands one to a connection or to a `:0` listener.
const RANGE: Range<u16> = 12_000..32_000;

/// A reserved TCP port on 127.0.0.1. Left unused, it is an address that refuses connections.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number: a lock among test processes that ends with its holder.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let attempt = |_| {
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, fastrand::u16(RANGE)));
            let _claim = UdpSocket::bind(address).ok()?;
            is_free(address).then_some(Self { address, _claim })
        };
        RANGE.into_iter().find_map(attempt).expect("no free loopback port")
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Binds without listening: a child forked meanwhile would briefly keep a listener alive.
fn is_free(address: SocketAddr) -> bool {
    tokio::net::TcpSocket::new_v4().and_then(|socket| socket.bind(address)).is_ok()
}
