//! Which guest is this Node, and what it costs to find out.

use super::*;

const BY_NAME: &str = "inventory: {match_by_name: true}";

#[test]
fn a_lookup_reads_no_more_than_it_must() {
    check([
        case("a known, running guest costs admission one read")
            .register()
            .is_complete_as(101)
            .because([Code::Bound, Code::Labelled, Code::ProviderIDSet])
            .reads("config:101"),
        case("a complete Node costs the controller nothing")
            .register()
            .ready()
            .reconcile()
            .unchanged()
            .reads("")
            .never_requeues(),
        case("the listing does not prove a guest running while another region is unread")
            .region("west")
            .region_starting("west")
            .register()
            .reads("config:101 power:101"),
        case("only a Node's first search gets a new listing")
            .reports(OTHER_UUID)
            .reconcile()
            .reads("relist")
            .reconcile()
            .reads("search"),
    ]);
}

#[test]
fn the_snapshot_finds_a_guest_and_only_a_live_read_confirms_it() {
    check([
        case("the snapshot alone gives labels, and nothing that needs proof")
            .guest(vm(101).config_unknown())
            .register()
            .changes("region vendor-region zone=pve1 vendor-zone host type")
            .has("owned-")
            .holds([Code::LookupFailed]),
        case("a live reading overrules it")
            .guest(vm(101).live_config(vm(101).uuid(OTHER_UUID)))
            .register()
            .is(NodeState::Unmatched)
            .unchanged(),
        case("a guest that is still listed as stopped runs")
            .guest(vm(101).listed_as(ListedStatus::Stopped))
            .register()
            .is_complete_as(101)
            .reads("config:101 power:101"),
        case("a kubelet that talks does not run in a stopped guest")
            .guest(vm(101).stopped())
            .register()
            .unchanged()
            .holds([Code::GuestNotRunning]),
        case("a silent one may belong to it")
            .guest(vm(101).stopped())
            .reconcile()
            .is_labelled_as(101)
            .has("providerID- taint:shutdown"),
    ]);
}

#[test]
fn the_uuid_decides() {
    check([
        case("among guests with the Node's name")
            .settings(BY_NAME)
            .guest(vm(101).named("w1").uuid(OTHER_UUID))
            .guest(vm(102).named("w1").no_uuid())
            .guest(vm(103).named("w1").on("pve2").uuid(&UUID.to_uppercase()))
            .register()
            .is_complete_as(103),
        case("among regions with the same VMIDs")
            .region("west")
            .guest(vm(101).in_region("west").uuid(OTHER_UUID).on("pve3"))
            .region_down("lab")
            .reports(OTHER_UUID)
            .register()
            .is_complete_as(("west", 101)),
        case("also with its bytes swapped").reports(SWAPPED_UUID).register().is_complete_as(101),
        case("but an exact match comes first")
            .guest(vm(102).uuid(SWAPPED_UUID))
            .reports(SWAPPED_UUID)
            .register()
            .is_complete_as(102),
        case("a template never matches").guest(vm(101).template()).register().unchanged(),
    ]);
}

#[test]
fn a_guest_without_a_uuid_is_found_by_provider_id() {
    let naming = |name, guest| case(name).guest(guest).with("providerID=proxmox://lab/101");
    check([
        naming("a VM", vm(101).no_uuid()).reports("a machine ID").join().is_complete_as(101),
        naming("a container, which reports its host's UUID", container(101).size(2, 2048))
            .join()
            .is_complete_as(101)
            .guest(container(101).size(2, 2048).on("pve2"))
            .reconcile()
            .changes("zone=pve2 vendor-zone=pve2 host=pve2"),
        naming("but not while it is locked", container(101).locked("create"))
            .external()
            .register()
            .unchanged()
            .reconcile()
            .unchanged()
            .warns(Code::LookupFailed)
            .says("locked")
            .guest(container(101))
            .settle()
            .is_complete_as(101)
            .has("taint:uninitialized-"),
        naming("nor a locked stub, if a VM has the Node's UUID", vm(101).being_restored())
            .guest(vm(102).uuid(UUID))
            .register()
            .is_labelled_as(102),
        naming("nor one that has another UUID", vm(101).uuid(OTHER_UUID)).register().unchanged(),
    ]);
}

#[test]
fn match_by_name_takes_only_a_guest_without_uuid_that_alone_has_the_name() {
    let by_name = |name, guest| case(name).settings(BY_NAME).guest(guest).reports(OTHER_UUID);
    check([
        by_name("the full name", vm(101).no_uuid().named("w1")).join().is_complete_as(101),
        by_name("the name without its domain", container(101).named("short"))
            .node("short.example.com")
            .register()
            .is_complete_as(101),
        by_name("not a longer name", container(101).named("w10")).register().unchanged(),
        by_name("not a guest with a UUID", vm(101).named("w1")).register().unchanged(),
        by_name("not one of two, until the other is renamed", container(101).named("w1"))
            .guest(container(102).named("w1"))
            .register()
            .unchanged()
            .holds([Code::DuplicateGuests])
            .says("the Node's name")
            .guest(container(102).named("other"))
            .reconcile()
            .is_complete_as(101),
        case("not by default").guest(container(101).named("w1")).register().unchanged(),
    ]);
}

/// A new VM's kubelet inherits the Node. Later the VM is down for longer than the grace.
fn rebuilt_and_rebooted(name: &str, vmid: u32) -> Scene {
    let rebuilt = || vm(vmid).uuid(OTHER_UUID).on("pve3");
    case(name)
        .join()
        .ready()
        .destroy(101)
        .reconcile()
        .holds([Code::GuestMissing, Code::NodeReady])
        .guest(rebuilt())
        .reports(OTHER_UUID)
        .settle()
        .is_labelled_as(vmid)
        .guest(rebuilt().stopped())
        .not_ready()
        .wait(LONG)
        .changes("taint:shutdown")
        .because([Code::GuestStopped])
        .guest(rebuilt())
        .ready()
        .settle()
        .changes("taint:shutdown-")
}

#[test]
fn a_vm_rebuilt_under_the_same_node_name_is_bound_anew() {
    check([
        rebuilt_and_rebooted("under the same VMID", 101).is_complete_as(101).holds([]),
        rebuilt_and_rebooted("under another VMID", 150)
            .warns(Code::ProviderIDMismatch)
            .not_ready()
            .destroy(150)
            .wait(60)
            .changes("deleted=vmid_free"),
        case("though a guest without a UUID has the VMID that the providerID names")
            .join()
            .guest(container(101))
            .guest(vm(102).on("pve3").size(8, 8192))
            .runs_in(102)
            .settle()
            .is_labelled_as(102)
            .warns(Code::ProviderIDMismatch)
            .reports(OTHER_UUID)
            .settle()
            .changes("region- vendor-region- zone- vendor-zone- host- type- instance-id-")
            .because([Code::Unbound])
            .has("binding=lab/102,void"),
    ]);
}
