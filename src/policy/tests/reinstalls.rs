//! Dead Nodes whose VMID proves nothing: the VM runs another Node now, or the Node names no VMID.

use super::*;

/// `w1` is dead, and its VM runs `w2`. The row is about `w1`.
fn reinstalled(name: &str) -> Scene {
    let new = case(name).join().node("w2").external().ready().wait(60).is_complete_as(101);
    new.node("w1")
}

#[test]
fn the_node_of_a_reinstalled_vm_gives_way_to_the_new_one() {
    check([
        reinstalled("the new one keeps its labels under a new leader")
            .node("w2")
            .new_leader()
            .wait(LONG)
            .unchanged(),
        reinstalled("the old one goes after the grace")
            .wait(59)
            .unchanged()
            .holds([Code::DeletionPending])
            .wait(1)
            .changes("deleted=node_replaced")
            .says("Node w2"),
        reinstalled("and waits for the cap")
            .capped_for(200)
            .wait(199)
            .holds([Code::DeletionCapped])
            .wait(1)
            .changes("deleted=node_replaced"),
        reinstalled("as plan foresees").preview().changes("deleted=node_replaced"),
    ]);
    let kept = [
        reinstalled("while the new one is not Ready").node("w2").not_ready().node("w1"),
        reinstalled("while the new one is ignored").node("w2").with("ignore=true").node("w1"),
        reinstalled("while a guest shares the UUID").guest(vm(150).uuid(UUID).stopped()),
        reinstalled("while a guest was never read")
            .guest(vm(150).on("pve2").unread())
            .host_offline("lab", "pve2"),
        reinstalled("or cannot be read any more")
            .guest(vm(150).on("pve2"))
            .host_offline("lab", "pve2"),
        reinstalled("while another region is down").region("west").region_down("west"),
        reinstalled("while a restore runs").guest(vm(150).being_restored()),
        reinstalled("while the guest cannot be read").guest(vm(101).config_unknown()),
        reinstalled("while its Lease is renewed").keeps_renewing(),
        reinstalled("while deletion is off").settings("deletion: {enabled: false}"),
        reinstalled("of the control plane, whatever the settings")
            .settings("deletion: {control_plane: true}")
            .with("role:control-plane"),
    ];
    check(kept.map(|scene| scene.wait(LONG).unchanged()));
}

fn never_bound(name: &str) -> Scene {
    case(name).destroy(101).guest(vm(102)).with(&format!("providerID=proxmox://{UUID}"))
}

#[test]
fn a_node_that_names_only_a_uuid_goes_when_no_guest_can_have_it() {
    check([never_bound("after the grace")
        .wait(59)
        .unchanged()
        .wait(1)
        .changes("deleted=uuid_gone")]);
    let kept = [
        never_bound("with a token that sees only some guests").sees_all(false),
        never_bound("while a guest was never read")
            .guest(vm(150).on("pve2").unread())
            .host_offline("lab", "pve2"),
        never_bound("while any region is down").region("west").region_down("west"),
        never_bound("while any region restores")
            .region("west")
            .guest(vm(150).in_region("west").being_restored()),
        never_bound("while it is Ready").ready(),
        never_bound("while its Lease is renewed").keeps_renewing(),
        never_bound("if its kubelet reports another UUID").reports(OTHER_UUID),
        never_bound("if it is labelled bare metal").with("bare-metal=true"),
        never_bound("of the control plane").with("role:control-plane"),
    ];
    check(kept.map(|scene| scene.wait(LONG).unchanged()));
}
