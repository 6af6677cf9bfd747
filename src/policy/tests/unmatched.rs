//! Nodes that are no guest of ours: bare metal, other clouds, and those that we are told to ignore.

use super::*;

const METAL_ID: &str = "unmatched: {provider_id: 'metal://{name}'}";

/// Some boards report nothing but a MAC address.
fn metal(name: &str) -> Scene {
    case(name).reports("00000000-0000-0000-0000-aabbccddeeff").external()
}

#[test]
fn bare_metal_is_released_after_a_wait_and_a_new_search() {
    check([
        metal("though a guest has its name")
            .guest(vm(101).named("w1"))
            .register()
            .unchanged()
            .reconcile()
            .is(NodeState::Unmatched)
            .holds([Code::NoGuest, Code::TaintKept, Code::NotBound])
            .requeues(120)
            .after(119)
            .unchanged()
            .after(1)
            .changes("taint:uninitialized-")
            .reads("search controller-leases relist")
            .wait(LONG)
            .unchanged()
            .never_warns()
            .never_requeues(),
        metal("with the configured providerID, under RKE2 too, and is never deleted")
            .settings(METAL_ID)
            .rancher()
            .register()
            .unchanged()
            .wait(120)
            .changes("providerID=metal://w1 taint:uninitialized-")
            .wait(LONG)
            .unchanged()
            .is_untouched()
            .node("w2")
            .join()
            .is_complete_as(101),
    ]);
}

#[test]
fn the_bare_metal_label_needs_neither_a_wait_nor_proxmox() {
    let never = "unmatched: {release_taint_after: never, provider_id: 'metal://{name}'}";
    let rows = [
        metal("set later")
            .settings(never)
            .wait(LONG)
            .unchanged()
            .holds([Code::NoGuest, Code::TaintKept, Code::NotBound])
            .says("never")
            .region_down("lab")
            .update("bare-metal=true"),
        case("set at registration, on a Node with a guest's UUID")
            .settings(never)
            .region_down("lab")
            .external()
            .with("bare-metal=true")
            .register(),
    ];
    check(rows.map(|scene| {
        scene
            .unchanged()
            .reconcile()
            .changes("providerID=metal://w1 taint:uninitialized-")
            .reads("controller-leases")
    }));
}

#[test]
fn a_node_that_may_be_another_clouds_keeps_its_taint() {
    check([
        metal("by its providerID, even if a guest has its name")
            .settings("inventory: {match_by_name: true}")
            .guest(vm(101).no_uuid().named("w1"))
            .with("providerID=hcloud://1")
            .register()
            .unchanged()
            .wait(LONG)
            .unchanged()
            .holds([Code::NoGuest, Code::TaintKept, Code::NotBound])
            .says("another cloud"),
        metal("while another controller's Lease is live")
            .settings(METAL_ID)
            .controller_leases("cloud-controller-manager")
            .wait(LONG)
            .unchanged()
            .says("the Lease cloud-controller-manager")
            .requeues(60)
            .controller_leases("")
            .reconcile()
            .changes("providerID=metal://w1 taint:uninitialized-"),
        metal("while the Leases cannot be read").controller_leases_unknown().wait(LONG).unchanged(),
    ]);
}

#[test]
fn an_incomplete_search_is_not_absence() {
    check([
        metal("a guest cannot be read, and the wait starts only once it can")
            .guest(vm(102).unread())
            .reconcile()
            .is(NodeState::Unknown)
            .unchanged()
            .after(3600)
            .is(NodeState::Unknown)
            .unchanged()
            .guest(vm(102))
            .reconcile()
            .unchanged()
            .after(120)
            .changes("taint:uninitialized-"),
        case("a region is down, and the VMID that another region's Node has stays")
            .region("west")
            .guest(vm(101).in_region("west").uuid(OTHER_UUID))
            .runs_in(("west", 101))
            .join()
            .is_complete_as(("west", 101))
            .destroy(101)
            .region_down("lab")
            .node("w2")
            .external()
            .with("instance-id=101")
            .wait(LONG)
            .unchanged()
            .holds([Code::LookupFailed, Code::NotBound])
            .says("region lab")
            .region("lab")
            .guest(vm(101))
            .settle()
            .is_complete_as(101),
    ]);
}

#[test]
fn a_node_may_be_a_guest_of_a_host_that_is_offline_or_unread() {
    let beside = |name, guest: TestGuest| metal(name).settings(METAL_ID).guest(guest.on("pve2"));
    let rows = [
        beside("offline, and never read", vm(102).unread()).host_offline("lab", "pve2"),
        beside("offline, and read before", vm(102)).host_offline("lab", "pve2"),
        beside("online, and not answering", vm(102).unread()),
    ];
    check(rows.map(|scene| {
        let waiting = scene.wait(LONG).unchanged().says("proxmox-node-webhook/bare-metal=true");
        waiting
            .update("bare-metal=true")
            .settle()
            .changes("providerID=metal://w1 taint:uninitialized-")
    }));
}

#[test]
fn an_ignored_node_is_neither_labelled_nor_untainted_nor_deleted() {
    let selector = "inventory: {ignore_selector: 'example.com/site in (edge, office)'}";
    let ways = [("ignore=true", "ignore-"), ("example.com/site=edge", "example.com/site=lab")];
    check(ways.into_iter().flat_map(|(ignore, heed)| {
        [
            case(format!("a new Node with {ignore}"))
                .settings(selector)
                .external()
                .with(ignore)
                .register()
                .unchanged()
                .wait(LONG)
                .unchanged()
                .is(NodeState::Ignored)
                .reads("")
                .update(heed)
                .settle()
                .is_complete_as(101)
                .has("taint:uninitialized-"),
            case(format!("a bound Node with {ignore}"))
                .settings(selector)
                .join()
                .update(ignore)
                .update("zone=mine")
                .unchanged()
                .destroy(101)
                .wait(LONG)
                .unchanged()
                .update(heed)
                .wait(60)
                .changes("deleted=vmid_free"),
        ]
    }));
}

#[test]
fn annotations_of_a_later_release_are_left_alone() {
    check([case("a binding of version 2")
        .with(r#"binding={"version":2,"guest":"?"}"#)
        .reconcile()
        .unchanged()
        .holds([Code::NewerFormat])]);
}
