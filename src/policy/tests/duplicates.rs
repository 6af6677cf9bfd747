//! Several guests with one UUID: clones, and backups restored under another VMID.

use super::*;

fn copy() -> TestGuest {
    vm(150).uuid(UUID).on("pve3")
}

#[test]
fn a_new_node_gets_the_one_that_alone_runs() {
    check([
        case("by a live read, whatever the listing says")
            .guest(vm(101).live_power(Power::Stopped))
            .guest(copy().listed_as(ListedStatus::Stopped))
            .register()
            .is_complete_as(150)
            .reads("power:101 power:150 config:150"),
        case("in whichever region")
            .region("west")
            .guest(vm(101).stopped())
            .guest(copy().in_region("west"))
            .register()
            .is_complete_as(("west", 150)),
        case("none while two run")
            .guest(copy())
            .external()
            .register()
            .unchanged()
            .wait(LONG)
            .unchanged()
            .is(NodeState::Contested)
            .warns(Code::DuplicateGuests)
            .says("lab/101, lab/150")
            .guest(copy().stopped())
            .settle()
            .is_complete_as(101)
            .has("taint:uninitialized-"),
        case("none while the other's host is offline")
            .guest(copy().stopped())
            .host_offline("lab", "pve3")
            .reconcile()
            .unchanged()
            .is(NodeState::Unknown)
            .requeues(1.25),
    ]);
}

#[test]
fn a_bound_node_moves_only_to_one_that_runs_in_its_guests_place() {
    check([
        case("it stays, at no cost, while its own runs")
            .join()
            .ready()
            .guest(copy())
            .wait(LONG)
            .unchanged()
            .reads("")
            .guest(vm(101).stopped())
            .settle()
            .is_labelled_as(150)
            .warns(Code::ProviderIDMismatch),
        case("it stays while two others run")
            .join()
            .guest(vm(101).stopped())
            .guest(copy())
            .guest(vm(151).uuid(UUID))
            .settle()
            .changes("taint:shutdown"),
    ]);
}

#[test]
fn a_restore_under_another_vmid_keeps_the_node() {
    check([
        case("after the original was destroyed")
            .join()
            .destroy(101)
            .guest(copy().being_restored())
            .wait(LONG)
            .unchanged()
            .holds([Code::GuestMissing, Code::RestoreRunning])
            .guest(copy())
            .wait(LONG)
            .is_labelled_as(150)
            .holds([Code::ProviderIDMismatch])
            .destroy(150)
            .wait(60)
            .changes("deleted=vmid_free"),
        case("beside the stopped original")
            .join()
            .guest(vm(101).stopped())
            .settle()
            .changes("taint:shutdown")
            .guest(copy())
            .settle()
            .is_labelled_as(150)
            .destroy(101)
            .wait(LONG)
            .unchanged()
            .warns(Code::ProviderIDMismatch)
            .has("providerID=proxmox://lab/101"),
        case("and a providerID in UUID form stays true")
            .settings("features: {provider: capmox}")
            .join()
            .destroy(101)
            .guest(copy())
            .reconcile()
            .is_labelled_as(150)
            .holds([])
            .wait(LONG)
            .unchanged()
            .holds([]),
    ]);
}
