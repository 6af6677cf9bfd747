//! Who removes the uninitialized taint from the Node of a guest, and the wait for another controller.

use super::*;

fn external(name: &str) -> Scene {
    case(name).guest(vm(101).static_ips("192.0.2.21")).external()
}

#[test]
fn with_no_sign_of_another_controller_it_goes_at_once() {
    check([
        external("by the controller, and never by the webhook")
            .register()
            .is_complete_as(101)
            .has("taint:uninitialized")
            .reconcile()
            .changes("InternalIP=192.0.2.21 taint:uninitialized-")
            .because([Code::AddressesSet, Code::Initialized])
            .holds([])
            .reads("controller-leases config:101")
            .never_requeues(),
        external("but not while the labels are unconfirmed")
            .register()
            .guest(vm(101).static_ips("192.0.2.21").on("pve2").config_unknown())
            .wait(LONG)
            .has("taint:uninitialized"),
    ]);
}

#[test]
fn a_sign_of_another_controller_gives_it_the_grace() {
    let signs = [
        ("RKE2", external("k3s or RKE2").rancher()),
        ("not ours", external("a foreign providerID").with("providerID=talos://nocloud/w1")),
        ("somebody else's to set", external("Sidero").with("sidero=any")),
        ("somebody else's to set", external("Cluster API").with("taint:cluster-api")),
        ("the Lease hcloud", external("a Lease").controller_leases("hcloud")),
        ("cannot be ruled out", external("unreadable Leases").controller_leases_unknown()),
    ];
    check(signs.map(|(sign, scene)| {
        scene
            .register()
            .is_labelled_as(101)
            .wait(59)
            .unchanged()
            .says("left to another controller for 60s")
            .says(sign)
            .wait(1)
            .changes("InternalIP=192.0.2.21 taint:uninitialized-")
    }));
}

#[test]
fn the_wait_is_counted_by_one_leader() {
    let waiting = |name| external(name).rancher().register().is_complete_as(101).reconcile();
    check([
        waiting("from its first look")
            .holds([Code::AwaitingHandover])
            .reads("")
            .requeues(60)
            .after(45)
            .requeues(15)
            .after(15)
            .is_complete_as(101)
            .has("InternalIP=192.0.2.21 taint:uninitialized-"),
        waiting("and anew by the next").after(45).new_leader().reconcile().requeues(60),
        waiting("for handover_grace")
            .settings("taints: {handover_grace: 1h}")
            .wait(3599)
            .unchanged()
            .wait(1)
            .has("taint:uninitialized-"),
        external("and ends with the other's Lease")
            .controller_leases("hcloud")
            .register()
            .reconcile()
            .holds([Code::AwaitingHandover])
            .controller_leases("")
            .after(1)
            .has("taint:uninitialized-"),
    ]);
}

#[test]
fn what_the_other_controller_wrote_is_not_fought_over() {
    let addresses = "InternalIP=192.0.2.21 ExternalIP=203.0.113.21";
    check([
        external("RKE2 initializes the Node within the grace")
            .rancher()
            .register()
            .reconcile()
            .update("beta-region=lab beta-zone=pve1 beta-type=4VCPU-8GB taint:uninitialized-")
            .unchanged()
            .with(addresses)
            .guest(vm(101).static_ips("192.0.2.99").on("pve2"))
            .wait(LONG)
            .changes("zone=pve2 beta-zone=pve2 vendor-zone=pve2 host=pve2"),
        external("an old k3s cannot replace the instance type")
            .rancher()
            .register()
            .update("type=k3s beta-type=k3s taint:uninitialized-")
            .changes("type=4VCPU-8GB beta-type=4VCPU-8GB"),
        case("a Node that RKE2 initialized earlier gets what CSI needs")
            .settings("features: {network: auto}")
            .guest(vm(101).on("pve3").static_ips("192.0.2.99"))
            .rancher()
            .with("providerID=rke2://w1 type=rke2 beta-type=rke2 node-ip=192.0.2.21")
            .with(addresses)
            .settle()
            .never_warns()
            .is_labelled_as(101)
            .has("providerID=rke2://w1 beta-type=4VCPU-8GB beta-zone- beta-region-")
            .has(addresses)
            .wait(LONG)
            .unchanged(),
    ]);
}

#[test]
fn without_the_cloud_node_controller_only_annotations_are_written() {
    let lifecycle = |name| external(name).only_lifecycle().with("zone=pve3");
    let rows = [lifecycle("by the webhook").register(), lifecycle("by the controller").settle()];
    check(rows.map(|scene| {
        scene
            .changes("binding=lab/101 instance-id=101")
            .has("owned-")
            .wait(LONG)
            .unchanged()
            .guest(vm(101).stopped())
            .settle()
            .changes("taint:shutdown")
            .destroy(101)
            .wait(60)
            .changes("deleted=vmid_free")
    }));
}
