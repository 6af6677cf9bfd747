//! Which of a guest's addresses its Node gets, and which comes first.

use super::addresses::{AUTO, initialized};
use super::*;

const SORTED: &str = "features: {network: auto, ip_sort_order: '192.0.2.0/24, 2001:db8::/32'}";

fn gets(name: &str, settings: &str, guest: TestGuest, ips: &str) -> Scene {
    initialized(name, settings, guest).has(&format!("InternalIP={ips} taint:uninitialized-"))
}

#[test]
fn what_the_guest_has_beats_what_was_planned() {
    let planned = || vm(101).static_ips("192.0.2.21 2001:db8::21");
    check(["", AUTO].into_iter().flat_map(|mode| {
        [
            gets("another address", mode, planned().nic("192.0.2.121"), "192.0.2.121"),
            gets("a late agent", mode, planned().agent_fails("no"), "192.0.2.21,2001:db8::21")
                .guest(planned().nic("192.0.2.121"))
                .reconcile()
                .changes("InternalIP=192.0.2.121"),
            gets("an agent that falls silent", mode, planned().nic("192.0.2.121"), "192.0.2.121")
                .guest(planned().nic("").agent_fails("no").started_at(1000))
                .new_leader()
                .wait(LONG)
                .has("InternalIP=192.0.2.121")
                .guest(planned().nic("fe80::1").started_at(1000))
                .wait(LONG)
                .unchanged(),
        ]
    }));
}

#[test]
fn a_vip_is_never_first() {
    let nic = |ips| vm(101).nic(ips);
    check([
        gets("a /32", "", nic("192.0.2.10/32 192.0.2.21"), "192.0.2.21"),
        gets("a /32 in auto", AUTO, nic("192.0.2.10/32 192.0.2.21 10.0.0.1/32"), "192.0.2.21"),
        gets("a /32 alone", AUTO, nic("169.254.0.1/16 192.0.2.21/32"), "192.0.2.21"),
        gets(
            "a /32 alone in its family, on its NIC",
            AUTO,
            nic("192.0.2.21/32 2001:db8::21").nic("10.0.0.21"),
            "192.0.2.21,2001:db8::21,10.0.0.21",
        ),
        gets("a /32 joins a /32", AUTO, nic("192.0.2.21/32"), "192.0.2.21")
            .guest(nic("192.0.2.10/32 192.0.2.21/32"))
            .reconcile()
            .unchanged(),
        gets("a /32 that was alone", "", nic("192.0.2.10/32"), "192.0.2.10")
            .guest(nic("192.0.2.10/32 192.0.2.21"))
            .reconcile()
            .changes("InternalIP=192.0.2.21"),
        gets(
            "a /32 that ipconfig names is no VIP",
            "",
            nic("10.0.0.1 192.0.2.21/32").static_ips("192.0.2.21"),
            "192.0.2.21",
        ),
        gets("a /128", AUTO, nic("2001:db8::21/128 2001:db8::22"), "2001:db8::21,2001:db8::22"),
        gets("a lower secondary", SORTED, nic("192.0.2.21 192.0.2.10"), "192.0.2.21,192.0.2.10"),
        gets(
            "a lower secondary in the default mode",
            "features: {ip_sort_order: 192.0.2.0/24}",
            nic("192.0.2.21 192.0.2.10"),
            "192.0.2.21",
        ),
        gets(
            "one that is listed before ipconfig's",
            AUTO,
            nic("192.0.2.10 192.0.2.21").static_ips("192.0.2.21"),
            "192.0.2.21,192.0.2.10",
        ),
        gets("a newer IPv6 address is listed first", SORTED, nic("2001:db8::21"), "2001:db8::21")
            .guest(nic("2001:db8::10 2001:db8::21"))
            .reconcile()
            .changes("InternalIP=2001:db8::21,2001:db8::10"),
    ]);
}

#[test]
fn a_vip_does_not_hide_a_containers_static_address() {
    check(["192.0.2.10/32", "192.0.2.10/24"].map(|vip| {
        case(vip)
            .guest(container(101).static_ips("192.0.2.21").nic(vip).partly_reported())
            .with("providerID=proxmox://lab/101")
            .external()
            .settle()
            .has("InternalIP=192.0.2.21")
    }));
}

#[test]
fn a_nic_that_is_passed_through_counts() {
    let pci = || {
        vm(101)
            .passthrough()
            .bridge("172.17.0.1/16")
            .interface("cni0", "6a:1f:0c:44:55:66", "10.42.0.1")
            .interface("tunl0", "00:00:00:00:00:00", "10.42.0.2/32")
            .interface("lxdbr0", "00:16:3e:01:02:03", "10.8.0.1")
            .interface("tailscale0", "", "100.64.0.1/32")
    };
    let (burnt_in, random) = ("3c:fd:fe:01:02:03", "8e:01:02:03:04:05");
    let found = |name, guest| gets(name, AUTO, guest, "192.0.2.21");
    check([
        found("a card", pci().interface("enp1s0", burnt_in, "192.0.2.21")),
        found("a virtual function", pci().interface("ens16v0", random, "192.0.2.21")),
        found("a renamed card", pci().interface("uplink", burnt_in, "192.0.2.21")),
        found(
            "a bridge on it",
            pci().interface("br0", random, "192.0.2.21").interface("eth0", random, ""),
        ),
        found("a GPU is none", pci().nic("192.0.2.21")),
        found(
            "without a device, an unknown MAC is none",
            vm(101).interface("eth7", burnt_in, "10.0.0.1").nic("192.0.2.21"),
        ),
        gets(
            "it comes after the virtual NICs",
            AUTO,
            pci().interface("enp1s0", burnt_in, "10.0.0.21").nic("192.0.2.21"),
            "192.0.2.21,10.0.0.21",
        ),
    ]);
}

#[test]
fn internal_ip_cidrs_choose_among_networks() {
    let by_agent = || vm(101).nic("10.9.0.21 2001:db8:9::21").nic("192.0.2.21");
    let by_ipconfig = || vm(101).static_ips("10.9.0.21 2001:db8:9::21").static_ips("192.0.2.21");
    let within = |mode: &str, ranges: &str| {
        format!("features: {{network: {{mode: {mode}, internal_ip_cidrs: {ranges}}}}}")
    };
    let mut rows = Vec::new();
    for mode in ["default", "auto"] {
        let chosen = within(mode, "192.0.2.0/24");
        for guest in [by_agent(), by_ipconfig()] {
            for ranges in
                ["192.0.2.0/24", "[0.0.0.0/0, '!10.9.0.0/16']", "'!10.0.0.0/8, !2001:db8:9::/48'"]
            {
                rows.push(gets(ranges, &within(mode, ranges), guest.clone(), "192.0.2.21"));
            }
            rows.extend([
                initialized("set later", &within(mode, "''"), guest.clone())
                    .settings(&chosen)
                    .reconcile()
                    .changes("InternalIP=192.0.2.21"),
                initialized("nothing fits", &within(mode, "172.16.0.0/12"), guest.clone())
                    .has("InternalIP- taint:uninitialized-")
                    .holds([Code::NoAddress])
                    .says("internal_ip_cidrs"),
            ]);
        }
    }
    rows.extend([
        gets(
            "families on different NICs, and a unique local range",
            &within("auto", "[192.0.2.0/24, 'fd00::/8']"),
            vm(101).static_ips("192.0.2.21").static_ips("fd00::21"),
            "192.0.2.21,fd00::21",
        ),
        gets(
            "an ExternalIP needs no place in them",
            "features: {network: auto, internal_ip_cidrs: '!10.0.0.0/8, !::/0', external_ip_cidrs: 10.0.0.0/8}",
            by_agent(),
            "192.0.2.21",
        )
        .has("ExternalIP=10.9.0.21"),
        case("--node-ip is the operator's own choice")
            .settings(&within("auto", "192.0.2.0/24"))
            .guest(by_agent())
            .external_with_ip("10.9.0.21")
            .settle()
            .has("InternalIP=10.9.0.21,192.0.2.21"),
        initialized("set while the agent is silent", AUTO, by_agent())
            .settings(&within("auto", "192.0.2.0/24"))
            .guest(vm(101).agent_fails("no"))
            .reconcile()
            .changes("InternalIP=192.0.2.21"),
    ]);
    check(rows);
}
