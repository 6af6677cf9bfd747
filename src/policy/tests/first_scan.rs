//! A Node waits only for the reads that could change its answer.

use super::*;

fn scanning(name: &str, stage: Scan) -> Scene {
    case(name).external_with_ip("192.0.2.10").scanning("lab", stage)
}

#[test]
fn a_node_waits_only_for_guests_that_could_outrank_its_own() {
    check([
        scanning("one that is named like its guest, for those without a name", Scan::Nameless)
            .guest(vm(101).named("w1").unread())
            .settle()
            .has("zone- binding- providerID- taint:uninitialized")
            .scanning("lab", Scan::Running)
            .settle()
            .is_complete_as(101)
            .has("taint:uninitialized-"),
        scanning("the same at admission", Scan::Running)
            .guest(vm(101).named("w1").unread())
            .register()
            .is_complete_as(101),
        scanning("one whose providerID names its guest, for none", Scan::Nameless)
            .guest(vm(101).unread())
            .with("providerID=proxmox://lab/101")
            .settle()
            .is_complete_as(101),
        scanning("any other, for the running ones", Scan::Running)
            .register()
            .has("zone=pve1 binding- providerID-")
            .settle()
            .holds([Code::ScanPending])
            .scanning("lab", Scan::Stopped)
            .settle()
            .is_complete_as(101),
        scanning("a namesake that is not read yet outranks a copy that is", Scan::Stopped)
            .guest(vm(150).uuid(UUID).named("w1").unread())
            .register()
            .is_complete_as(150),
    ]);
}

#[test]
fn a_guest_that_cannot_be_read_holds_back_only_the_nodes_that_point_at_it() {
    let beside = |name, guest: TestGuest| {
        case(name).guest(guest.on("pve2").unread()).host_offline("lab", "pve2")
    };
    check([
        beside("no other Node", vm(102).named("w2")).register().is_complete_as(101),
        beside("one with its name", vm(102).named("w1"))
            .register()
            .has("zone binding- providerID-")
            .says("lab/102"),
        beside("unless the guest that fits has that name too", vm(102).named("w1"))
            .guest(vm(101).named("w1"))
            .register()
            .is_complete_as(101),
        beside("one whose providerID names it", vm(102))
            .with("providerID=proxmox://lab/102")
            .reconcile()
            .has("binding-")
            .says("lab/102"),
        beside("unless that Node knew it by another UUID", vm(102))
            .with("providerID=proxmox://lab/102 binding=lab/102,void")
            .reconcile()
            .is_labelled_as(101),
    ]);
}

#[test]
fn labels_need_no_more_than_the_listing() {
    check([case("while pvedaemon hangs")
        .guest(vm(101).power_unknown())
        .external()
        .reconcile()
        .changes("region vendor-region zone=pve1 vendor-zone host type")
        .warns(Code::LookupFailed)]);
}
