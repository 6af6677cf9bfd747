//! Addresses, by mode and by source.

use super::*;

pub const AUTO: &str = "features: {network: auto}";

/// An external kubelet without `--node-ip` has registered, and the controller has seen it.
pub fn initialized(name: &str, settings: &str, guest: TestGuest) -> Scene {
    case(name).settings(settings).guest(guest).external().register().settle()
}

#[test]
fn the_default_mode_takes_the_kubelets_word() {
    let with_agent = |name| case(name).guest(vm(101).nic("192.0.2.99"));
    check([
        with_agent("--node-ip is kept in its order and followed, and the agent is never asked")
            .external_with_ip("2001:db8::21,192.0.2.21")
            .register()
            .settle()
            .changes("taint:uninitialized-")
            .has("InternalIP=2001:db8::21,192.0.2.21 Hostname=w1")
            .reads("controller-leases")
            .update_status("node-ip=192.0.2.22")
            .reconcile()
            .changes("InternalIP=192.0.2.22")
            .because([Code::AddressesSet])
            .reads(""),
        with_agent("an address that the kubelet detected stays")
            .with("taint:uninitialized")
            .register()
            .settle()
            .changes("taint:uninitialized-")
            .has("InternalIP=192.0.2.10 owned-addresses-")
            .reads("controller-leases"),
        with_agent("--node-ip=0.0.0.0 is no address")
            .external()
            .with("node-ip=0.0.0.0")
            .register()
            .settle()
            .has("InternalIP=192.0.2.99"),
    ]);
}

#[test]
fn without_node_ip_the_guest_supplies_one_address_of_each_family() {
    let fixed = |ips| vm(101).static_ips(ips);
    let leased = |ips| vm(101).bridge("172.17.0.1").nic(ips);
    check([
        initialized("the static ones, if there is no agent", "", fixed("192.0.2.21 2001:db8::21"))
            .changes("InternalIP=192.0.2.21,2001:db8::21 taint:uninitialized-")
            .reads("controller-leases config:101"),
        initialized(
            "the agent's first, and never a bridge's",
            "",
            leased("192.0.2.22 192.0.2.200"),
        )
        .has("InternalIP=192.0.2.22")
        .guest(leased("192.0.2.32"))
        .reconcile()
        .changes("InternalIP=192.0.2.32")
        .reads("agent:101"),
        case("a missing Hostname is added")
            .guest(fixed("192.0.2.21"))
            .external()
            .with("Hostname-")
            .settle()
            .has("InternalIP=192.0.2.21 Hostname=w1"),
    ]);
}

#[test]
fn with_no_source_the_node_is_released_with_a_warning_until_one_comes() {
    let sources = [
        ("not enabled", vm(101)),
        ("not running", vm(101).agent_fails("the agent is not running")),
        ("reports none", vm(101).nic("127.0.0.1 fe80::1").bridge("172.17.0.1")),
    ];
    check(sources.map(|(cause, guest)| {
        case(cause)
            .guest(guest)
            .external()
            .register()
            .reconcile()
            .changes("taint:uninitialized-")
            .holds([Code::NoAddress])
            .warns(Code::NoAddress)
            .says("--node-ip")
            .says(cause)
            .requeues(1.25)
            .guest(vm(101).nic("192.0.2.22"))
            .reconcile()
            .changes("InternalIP=192.0.2.22")
            .holds([])
    }));
}

#[test]
fn modes_auto_and_qemu_add_and_follow_the_agents_addresses() {
    let ranges = "203.0.113.0/24, 2001:db8:e::/48, !10.99.0.0/16";
    let guest = |outer| {
        let inner = "192.0.2.21 2001:db8::21 fd00::21 169.254.0.9";
        vm(101).bridge("172.17.0.1").nic(inner).nic(outer).nic("10.99.0.21")
    };
    check(["auto", "qemu"].map(|mode| {
        case(mode)
            .settings(&format!("features: {{network: {mode}, external_ip_cidrs: '{ranges}'}}"))
            .guest(guest("203.0.113.21 2001:db8:e::21"))
            .external_with_ip("192.0.2.21")
            .register()
            .settle()
            .has("InternalIP=192.0.2.21,2001:db8::21 ExternalIP=203.0.113.21,2001:db8:e::21")
            .has("Hostname=w1 taint:uninitialized-")
            .ready()
            .guest(guest("203.0.113.77"))
            .reconcile()
            .changes("ExternalIP=203.0.113.77")
    }));
}

#[test]
fn the_agents_addresses_are_sorted_filtered_and_bounded() {
    let sorted = "network: auto, ip_sort_order: 'fd00::/8, 10.0.0.0/8, !10.99.0.0/16'";
    let guest = vm(101).nic("192.0.2.21 10.0.1.10 10.99.0.1 10.0.0.9 fd00::21");
    let many: Vec<_> = (1..=40).map(|last| format!("10.0.0.{last}")).collect();
    check([
        initialized(
            "by ip_sort_order, then without IPv6",
            &format!("features: {{{sorted}}}"),
            guest,
        )
        .has("InternalIP=fd00::21,10.0.0.9,10.0.1.10,192.0.2.21")
        .settings(&format!("features: {{{sorted}, ipv6_support_disabled: true}}"))
        .new_leader()
        .reconcile()
        .changes("InternalIP=10.0.0.9,10.0.1.10,192.0.2.21"),
        initialized("at most 32", AUTO, vm(101).nic(&many.join(" ")))
            .has(&format!("InternalIP={}", many[..32].join(","))),
    ]);
}

#[test]
fn the_agent_may_be_slow_or_silent() {
    let with_agent =
        |name| case(name).settings(AUTO).guest(vm(101).nic("192.0.2.21 198.51.100.21"));
    check([
        with_agent("a silent one takes no address away, and holds back no new --node-ip")
            .external_with_ip("192.0.2.21")
            .register()
            .settle()
            .has("InternalIP=192.0.2.21,198.51.100.21")
            .guest(vm(101).nic("").agent_fails("the agent is not running"))
            .wait(LONG)
            .unchanged()
            .update_status("node-ip=192.0.2.31")
            .reconcile()
            .changes("InternalIP=192.0.2.31"),
        initialized(
            "without one, a static address is followed",
            AUTO,
            vm(101).static_ips("192.0.2.22"),
        )
        .has("InternalIP=192.0.2.22")
        .guest(vm(101).static_ips("192.0.2.32").started_at(1000))
        .reconcile()
        .changes("InternalIP=192.0.2.32")
        .reads("config:101"),
        with_agent("it is asked only once the other changes are stored")
            .external()
            .reconcile()
            .is_complete_as(101)
            .has("InternalIP- taint:uninitialized")
            .reads("config:101 power:101 controller-leases")
            .requeues(0)
            .reconcile()
            .changes("InternalIP=192.0.2.21,198.51.100.21 taint:uninitialized-")
            .reads("controller-leases agent:101"),
        with_agent("a dry run stores nothing, so it asks at once")
            .dry_run()
            .external()
            .reconcile()
            .reads("config:101 power:101 controller-leases agent:101")
            .because([
                Code::Bound,
                Code::Labelled,
                Code::ProviderIDSet,
                Code::AddressesSet,
                Code::Initialized,
            ]),
        initialized("that of a stopped guest is not asked", AUTO, vm(101).nic("192.0.2.21"))
            .guest(vm(101).nic("192.0.2.21").stopped())
            .reconcile()
            .changes("taint:shutdown")
            .wait(LONG)
            .reads("")
            .guest(vm(101).nic("192.0.2.31"))
            .reconcile()
            .changes("InternalIP=192.0.2.31"),
    ]);
}

#[test]
fn somebody_elses_addresses_are_left_to_them() {
    let auto = |name| case(name).settings(AUTO).guest(vm(101).nic("192.0.2.21"));
    let inherited = "beta-region=lab region=lab providerID=proxmox://lab/101";
    check([
        auto("a kubelet without --cloud-provider keeps its own, also through a migration")
            .register()
            .is_complete_as(101)
            .has("InternalIP=192.0.2.10 beta-zone-")
            .guest(vm(101).nic("192.0.2.21").on("pve2"))
            .settle()
            .changes("zone=pve2 vendor-zone=pve2 host=pve2")
            .wait(LONG)
            .unchanged(),
        initialized("another controller changed ours", AUTO, vm(101).nic("192.0.2.21"))
            .has("owned-addresses=192.0.2.21,w1")
            .with("InternalIP=100.64.0.21")
            .wait(LONG)
            .unchanged()
            .holds([Code::AddressesLeft]),
        auto("inherited ones that we would have written are adopted and followed")
            .with(&format!("{inherited} InternalIP=192.0.2.21"))
            .settle()
            .has("owned-addresses=192.0.2.21,w1")
            .guest(vm(101).nic("192.0.2.31"))
            .reconcile()
            .changes("InternalIP=192.0.2.31"),
        auto("inherited ones that differ are not")
            .with(&format!("{inherited} InternalIP=192.0.2.21,172.17.0.1"))
            .wait(LONG)
            .has("InternalIP=192.0.2.21,172.17.0.1 owned-addresses-"),
        auto("nor those that RKE2 wrote, though we would have written the same")
            .rancher()
            .with("node-ip=192.0.2.21 InternalIP=192.0.2.21")
            .wait(LONG)
            .has("owned-addresses-"),
        auto("nor those beside a foreign providerID")
            .with("providerID=talos://nocloud/w1 node-ip=192.0.2.21 InternalIP=192.0.2.21")
            .wait(LONG)
            .has("owned-addresses-"),
        auto("none are given while another controller runs")
            .controller_leases("cloud-controller-manager")
            .with("InternalIP-")
            .settle()
            .has("InternalIP-")
            .holds([Code::AddressesLeft]),
    ]);
}
