//! What requests took on the daemons of PVE 7.4, 8.4 and 9.1, on two cores. Of a range, the middle.

use std::time::Duration;

use crate::Endpoint;

/// A read took 12 to 20 ms on a new connection.
pub(crate) const HANDSHAKE: Duration = Duration::from_millis(12);

pub(crate) fn of(endpoint: Endpoint, is_forwarded: bool, guests: usize) -> Duration {
    let guests = guests as u64;
    Duration::from_micros(match endpoint {
        // Through 6 ms for 100 guests, 39 ms for 1,000 and 250 ms for 5,000, to within a tenth.
        Endpoint::Resources => 2_000 + 37 * guests + guests * guests / 400,
        Endpoint::Status => 32_500,
        _ if is_forwarded => 4_500,
        _ => 1_000,
    })
}
