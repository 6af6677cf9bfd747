//! Two Nodes, one guest. A kubelet can report any UUID and any annotation.

use super::*;

const FORGED: &str = "instance-id=101 binding=lab/101";

/// `w1` has the guest 101, and is Ready.
fn claimed(name: &str) -> Scene {
    case(name).guest(vm(102)).join().ready()
}

#[test]
fn the_uuid_of_a_ready_node_is_no_use_to_another() {
    check([
        claimed("to a new one")
            .node("w2")
            .external()
            .register()
            .unchanged()
            .wait(LONG)
            .unchanged()
            .is(NodeState::Contested)
            .warns(Code::GuestHeld)
            .says("Node w1")
            .requeues(10)
            .node("w1")
            .reconcile()
            .unchanged(),
        case("to an older one, which loses its own guest too")
            .guest(vm(102))
            .runs_in(102)
            .join()
            .node("w2")
            .join()
            .ready()
            .node("w1")
            .runs_in(101)
            .settle()
            .has("instance-id- zone-")
            .warns(Code::GuestHeld)
            .says("Node w2")
            .node("w2")
            .reconcile()
            .unchanged(),
    ]);
}

#[test]
fn a_claim_lasts_while_its_node_is_active() {
    check([
        claimed("a renamed Node gets its guest once the old name was silent for the grace")
            .node("renamed")
            .external()
            .register()
            .is_untouched()
            .ready()
            .wait(LONG)
            .unchanged()
            .node("w1")
            .not_ready()
            .node("renamed")
            .after(59)
            .unchanged()
            .holds([Code::GuestHeld, Code::NotBound])
            .after(1)
            .is_complete_as(101)
            .has("taint:uninitialized-"),
        case("the older of two unbound Nodes wins")
            .node("w2")
            .reconcile()
            .unchanged()
            .warns(Code::GuestHeld)
            .node("w1")
            .reconcile()
            .is_complete_as(101),
        claimed("the younger of two bound Nodes loses all that we wrote")
            .not_ready()
            .node("w2")
            .wait(60)
            .is_complete_as(101)
            .with("taint:shutdown")
            .node("w1")
            .ready()
            .node("w2")
            .reconcile()
            .changes(
                "region- vendor-region- zone- vendor-zone- host- type- instance-id- binding- \
                 owned- taint:shutdown-",
            ),
    ]);
}

#[test]
fn an_ignored_node_keeps_its_guest_and_takes_nobody_elses() {
    let selector = "inventory: {ignore_selector: 'example.com/site=edge'}";
    let refused = [
        case("by label").with("ignore=true").ready(),
        case("by selector").settings(selector).with("example.com/site=edge").ready(),
        claimed("one that was bound before").with("ignore=true"),
    ];
    check(refused.map(|it| {
        it.node("w2").register().is_untouched().wait(LONG).is_untouched().warns(Code::GuestHeld)
    }));
    let newcomer =
        |scene: Scene| scene.node("w2").with("ignore=true").with(FORGED).ready().node("w1");
    check([
        newcomer(claimed("from a bound Node")).wait(LONG).unchanged(),
        newcomer(case("from an older one that is not bound yet")).settle().is_complete_as(101),
        case("from a younger one that is bound")
            .node("w2")
            .with(FORGED)
            .ready()
            .node("w1")
            .with("ignore=true")
            .with(FORGED)
            .ready()
            .node("w2")
            .settle()
            .is_complete_as(101),
    ]);
}

#[test]
fn forged_annotations_are_never_stored() {
    check([
        case("on a Node without a guest")
            .with(FORGED)
            .reports("none")
            .register()
            .is_untouched()
            .update_status("instance-id=101")
            .changes("instance-id-"),
        case("on a Node with a guest of its own")
            .guest(vm(102))
            .with(FORGED)
            .runs_in(102)
            .register()
            .is_complete_as(102)
            .update_status("instance-id=101")
            .changes("instance-id=102"),
    ]);
}

#[test]
fn what_was_forged_while_the_webhook_was_down_is_taken_back() {
    let forger = |name, words| claimed(name).node("forger").with(words);
    let without_guest = [
        forger("with the guest's UUID", FORGED),
        forger("with no UUID", FORGED).reports("none"),
        forger("with a binding that has none", "instance-id=101 binding=lab/101,no-uuid")
            .reports("none"),
        forger("with the VMID alone", "instance-id=101").reports("none"),
    ];
    let without_guest =
        without_guest.map(|scene| scene.new_leader().settle().has("instance-id- providerID-"));
    let with_guest =
        forger("with a guest of its own", FORGED).runs_in(102).settle().is_complete_as(102);
    let rows = without_guest.into_iter().chain([with_guest]);
    check(rows.map(|scene| scene.node("w1").reconcile().unchanged().is_complete_as(101)));
}
