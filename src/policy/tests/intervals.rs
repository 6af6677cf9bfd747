//! How soon a Node is decided on again after a read has failed.

use super::*;

#[test]
fn a_failed_read_is_tried_again_soon() {
    check([
        case("the other controllers' Leases, long before the handover grace ends")
            .controller_leases_unknown()
            .external_with_ip("192.0.2.10")
            .register()
            .reconcile()
            .holds([Code::AwaitingHandover])
            .requeues(1.25)
            .controller_leases("")
            .after(2)
            .has("taint:uninitialized-"),
        case("the same for a Node without a guest")
            .controller_leases_unknown()
            .reports(OTHER_UUID)
            .external()
            .reconcile()
            .holds([Code::NoGuest, Code::TaintKept, Code::NotBound])
            .requeues(1.25),
        case("the same for a Node without an address")
            .controller_leases_unknown()
            .with("InternalIP-")
            .reconcile()
            .holds([Code::AddressesLeft])
            .requeues(1.25),
        case("however seldom the guests are listed")
            .settings("inventory: {refresh_interval: 1h}")
            .guest(vm(101).config_unknown())
            .reconcile()
            .requeues(1.25),
    ]);
}
