//! The cloud controllers of k3s, RKE2 and Talos, which may hold a Lease and initialize nothing.

use super::*;

const K3S: &str = "k3s-cloud-controller-manager";
const TALOS: &str = "cloud-controller-manager-talos";

fn idle() -> [Scene; 4] {
    [
        case("k3s").controller_leases(K3S).embedded_controller(false),
        case("k3s has not said").controller_leases(K3S).rancher(),
        case("RKE2").controller_leases("rke2-cloud-controller-manager").embedded_controller(false),
        case("Talos").controller_leases(TALOS),
    ]
    .map(Scene::external)
}

#[test]
fn their_lease_is_not_another_clouds() {
    check(idle().map(|scene| scene.reports(OTHER_UUID).wait(120).changes("taint:uninitialized-")));
    check(idle().map(|scene| {
        let late = scene.guest(vm(101).agent_fails("not yet")).register().wait(60);
        late.has("taint:uninitialized- InternalIP-")
            .guest(vm(101).nic("192.0.2.21"))
            .reconcile()
            .changes("InternalIP=192.0.2.21")
    }));
}

#[test]
fn a_clouds_lease_beside_theirs_still_holds() {
    check(idle().map(|scene| {
        let scene =
            scene.controller_leases(&format!("{TALOS} {K3S} hcloud-cloud-controller-manager"));
        scene.reports(OTHER_UUID).wait(LONG).unchanged().says("the Lease hcloud")
    }));
}

#[test]
fn the_grace_is_given_only_to_a_controller_that_may_be_on() {
    let k3s = |name, is_on| case(name).controller_leases(K3S).embedded_controller(is_on).external();
    let hasty = "unmatched: {release_taint_after: 0s}";
    let at_once = [
        k3s("a guest", false).with("node-ip=192.0.2.21"),
        k3s("bare metal by label", false).with("bare-metal=true"),
        k3s("bare metal", false).settings(hasty).reports(OTHER_UUID),
    ];
    check(at_once.map(|scene| scene.settle().has("taint:uninitialized-")));
    let after_the_grace = [
        k3s("a guest", true),
        k3s("bare metal", true).settings(hasty).reports(OTHER_UUID),
        case("Talos does not say").controller_leases(TALOS).external(),
    ];
    check(after_the_grace.map(|scene| {
        scene.wait(59).has("taint:uninitialized").wait(1).has("taint:uninitialized-")
    }));
}

#[test]
fn a_controller_that_is_on_keeps_its_addresses() {
    let on = |name| {
        let scene = case(name).settings("features: {network: auto}").embedded_controller(true);
        scene.guest(vm(101).nic("192.0.2.21 10.0.0.21"))
    };
    check([
        on("with a Lease").controller_leases(K3S).with("InternalIP-").wait(LONG).has("InternalIP-"),
        on("on SQLite, with none")
            .with("InternalIP-")
            .wait(LONG)
            .has("InternalIP-")
            .holds([Code::AddressesLeft]),
        on("also when it is late for the taint")
            .external_with_ip("192.0.2.21")
            .wait(LONG)
            .has("InternalIP=192.0.2.21 owned-addresses- taint:uninitialized-"),
    ]);
}
