//! A VM whose `smbios1` has lost its `uuid=`. Its kubelet then reports a machine ID.

use super::*;

fn own() -> TestGuest {
    vm(101).named("worker").mac("bc:24:11:00:00:01")
}

fn rebooted_as(name: &str, guest: TestGuest) -> Scene {
    let joined = case(name).guest(own()).boot("first").join().ready();
    joined.guest(guest).reports("a machine ID").boot("second")
}

#[test]
fn its_labels_stay_and_follow() {
    let follows = |scene: Scene| {
        scene
            .settle()
            .has("binding=lab/101,no-uuid instance-id=101 region=lab zone=pve1 type=4VCPU-8GB")
            .never_warns()
            .new_leader()
            .guest(own().no_uuid().named("renamed").on("pve2"))
            .settle()
            .changes("zone=pve2 vendor-zone=pve2 host=pve2")
            .not_ready()
            .destroy(101)
            .wait(60)
            .changes("deleted=vmid_free")
    };
    check([
        follows(rebooted_as("with our providerID", own().no_uuid())),
        follows(rebooted_as("with another", own().no_uuid()).with("providerID=rke2://w1")),
        follows(rebooted_as(
            "while the snapshot still has the UUID",
            own().live_config(own().no_uuid()),
        )),
        rebooted_as("while its host does not answer", own().config_unknown())
            .wait(LONG)
            .unchanged(),
    ]);
}

#[test]
fn a_stranger_without_a_uuid_lends_nothing() {
    let stranger = || vm(101).no_uuid().on("pve3").named("worker").mac("bc:24:11:00:00:02");
    let rows = [
        rebooted_as("one with another MAC", stranger()).settle(),
        rebooted_as("one with another name", own().no_uuid().on("pve3").named("database")).settle(),
        rebooted_as("a container", container(101).on("pve3")).settle(),
    ];
    check(rows.map(|scene| scene.has("zone- instance-id-")));
    check([
        case("to a Node that still reports its UUID")
            .guest(own())
            .join()
            .guest(stranger())
            .wait(LONG)
            .has("zone=pve1"),
        rebooted_as("to a Node that had lost its UUID before", own().no_uuid())
            .settle()
            .not_ready()
            .guest(stranger())
            .wait(LONG)
            .changes("instance-id-"),
    ]);
}

#[test]
fn a_provider_id_does_not_bind_a_node_that_is_known_to_run_elsewhere() {
    let stranger = || vm(101).no_uuid().named("other").mac("bc:24:11:00:00:02");
    check([
        case("by its UUID")
            .guest(stranger())
            .guest(vm(150).uuid(UUID))
            .with("providerID=proxmox://lab/101")
            .settle()
            .is_labelled_as(150),
        rebooted_as("by its MAC", own().no_uuid())
            .csi(true)
            .settle()
            .guest(stranger())
            .guest(vm(150).no_uuid().named("worker").mac("bc:24:11:00:00:01"))
            .boot("third")
            .settle()
            .has("instance-id- taint:mismatch"),
    ]);
}
