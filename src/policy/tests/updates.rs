//! What the webhook does with updates of a Node that is bound already.

use super::*;

/// The edit, once by an administrator and once by the kubelet.
fn by_both(edit: &str) -> [Scene; 2] {
    [
        case(format!("update {edit}")).join().update(edit),
        case(format!("update of the status {edit}")).join().update_status(edit),
    ]
}

#[test]
fn an_owned_label_is_put_back_with_a_word_on_pinning_and_without_a_read() {
    let edits = ["zone=rack-7", "region- host-", "zone=mine host-"];
    check(
        edits
            .into_iter()
            .flat_map(by_both)
            .map(|scene| scene.is_complete_as(101).says(keys::PIN_LABELS).reads("")),
    );
}

#[test]
fn our_annotations_cannot_be_dropped_or_pointed_at_another_guest() {
    let edits = ["instance-id=102 binding=lab/102", "owned-", "instance-id- binding- owned-"];
    check(edits.into_iter().flat_map(by_both).map(|scene| {
        scene
            .has("instance-id=101 binding=lab/101")
            .has("owned=host,region,type,vendor-region,vendor-zone,zone")
            .reads("")
    }));
}

#[test]
fn the_rest_of_an_update_goes_through() {
    check([
        case("beside an owned label")
            .join()
            .update("zone- example.com/team=a")
            .changes("zone=pve1")
            .because([Code::Restored])
            .has("example.com/team=a"),
        case("on its own").join().update("example.com/team=a").unchanged().reads(""),
        case("a replace gets its providerID back")
            .join()
            .update("providerID-")
            .changes("providerID=proxmox://lab/101"),
        case("a replica whose snapshot differs moves no label")
            .join()
            .guest(vm(101).on("pve2"))
            .update("example.com/team=a")
            .unchanged(),
        case("a beta label cannot carry another value in")
            .join()
            .update("beta-type=k3s")
            .changes("beta-type=4VCPU-8GB"),
    ]);
}
