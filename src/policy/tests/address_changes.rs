//! When a Node's addresses change, and when they stay.

use super::addresses::{AUTO, initialized};
use super::*;

fn before() -> TestGuest {
    vm(101).static_ips("192.0.2.21")
}

fn edited() -> TestGuest {
    vm(101).static_ips("192.0.2.31")
}

fn running(name: &str, guest: TestGuest) -> Scene {
    case(name).guest(guest).boot("b1").external().register().settle().ready()
}

#[test]
fn an_edit_of_ipconfig_waits_for_the_restart_that_applies_it() {
    let pending = |name| running(name, before()).guest(edited()).wait(LONG).unchanged();
    let silent = |guest: TestGuest| guest.agent_fails("not running");
    let applied = [
        pending("a restart, under a new leader")
            .holds([Code::AddressPending])
            .reads("")
            .new_leader()
            .wait(LONG)
            .unchanged()
            .guest(edited().started_at(1000))
            .wait(30)
            .unchanged()
            .boot("b2"),
        pending("the kubelet is back before the listing shows the restart")
            .boot("b2")
            .wait(20)
            .changes("last-seen")
            .guest(edited().started_at(1000)),
        pending("a restart that takes long")
            .not_ready()
            .guest(edited().started_at(1000))
            .wait(LONG)
            .has("InternalIP=192.0.2.21")
            .boot("b2"),
        pending("HA starts it elsewhere").guest(edited().on("pve2").started_at(1000)).boot("b2"),
        running("edit and restart while nobody leads", before())
            .guest(edited().started_at(1000))
            .boot("b2")
            .new_leader(),
        running("the snapshot lacks the edit at the restart", before())
            .guest(before().started_at(1000).live_config(edited()))
            .boot("b2")
            .reconcile()
            .changes("InternalIP=192.0.2.31")
            .guest(edited().started_at(1000)),
        running("an agent that never answers", silent(before()))
            .guest(silent(edited()))
            .wait(LONG)
            .unchanged()
            .guest(silent(edited()).started_at(1000))
            .boot("b2"),
        pending("the agent sees it applied by hand").guest(edited().nic("192.0.2.31")),
        pending("a Node that has no record").with("applied-ipconfig-"),
        running("a Node that has no address", vm(101)).guest(edited()),
        case("a container gets it at once")
            .guest(silent(container(101).static_ips("192.0.2.21")))
            .with("providerID=proxmox://lab/101")
            .external()
            .settle()
            .guest(silent(container(101).static_ips("192.0.2.31"))),
    ];
    check(applied.map(|scene| scene.settle().has("InternalIP=192.0.2.31").holds([])));

    let migrated = || edited().on("pve2").started_at(1000);
    let not_applied = [
        pending("a live migration").guest(migrated()),
        pending("there and back, or hibernation").guest(edited().started_at(1000)),
        pending("a reboot inside the guest").boot("b2"),
        pending("a migration, and later a reboot inside").guest(migrated()).wait(LONG).boot("b2"),
        pending("a reboot inside, and later a migration").boot("b2").wait(LONG).guest(migrated()),
        pending("the listing's jitter").guest(edited().started_at(12)).boot("b2"),
        running("a restart before the edit", before())
            .guest(before().started_at(1000))
            .boot("b2")
            .settle()
            .guest(edited().started_at(1000)),
        initialized("a migration, with no bootID", "", before()).guest(migrated()),
        pending("the edit is to DHCP").guest(vm(101)),
    ];
    check(not_applied.map(|scene| scene.new_leader().wait(LONG).has("InternalIP=192.0.2.21")));
}

#[test]
fn what_is_published_stays_while_it_is_true() {
    let nics = |first, second| vm(101).nic(first).nic(second);
    let changed = |name, settings, from, to| initialized(name, settings, from).guest(to).settle();
    let both = || nics("192.0.2.21 2001:db8::21 192.0.2.200", "10.0.0.21");
    check([
        changed(
            "the agent lists them in another order",
            AUTO,
            both(),
            nics("2001:db8::21 192.0.2.200 192.0.2.21", "10.0.0.21"),
        )
        .unchanged(),
        changed(
            "a new one is listed first",
            "",
            both(),
            nics("10.5.0.1 192.0.2.21 2001:db8::5 2001:db8::21", ""),
        )
        .unchanged(),
        changed(
            "a new one goes last",
            AUTO,
            nics("", "10.0.0.21"),
            nics("192.0.2.21", "10.0.0.21"),
        )
        .changes("InternalIP=10.0.0.21,192.0.2.21"),
        initialized(
            "the first one's successor takes its place",
            AUTO,
            nics("192.0.2.21 192.0.2.200", "10.0.0.21"),
        )
        .guest(nics("192.0.2.22 192.0.2.200", "10.0.0.21"))
        .settle()
        .changes("InternalIP=192.0.2.22,192.0.2.200,10.0.0.21"),
        changed("the agent is up before DHCP", AUTO, both(), nics("2001:db8::21", "10.0.0.21"))
            .unchanged()
            .holds([Code::AddressPending])
            .guest(both())
            .settle()
            .unchanged(),
        changed(
            "a NIC has lost its address for good",
            "",
            nics("192.0.2.21", "10.0.0.21"),
            nics("", "10.0.0.21"),
        )
        .ready()
        .settle()
        .changes("InternalIP=10.0.0.21"),
    ]);
}

#[test]
fn an_agent_that_has_not_answered_is_asked_again_ever_more_patiently() {
    let silent = || before().agent_fails("not running");
    let at_rest = |name, guest| running(name, guest).wait(3600);
    check([
        running("soon on a guest that has just started", silent().up_for(40))
            .reconcile()
            .requeues(5),
        running("later on a Node that has long been well", silent()).reconcile().requeues(30),
        at_rest("in the end only at the resync", silent()).requeues(300),
        at_rest("also with no address", vm(101).agent_fails("403")).requeues(300),
        at_rest("anew after a reboot", silent()).boot("b2").reconcile().requeues(30),
        at_rest("anew when the Node turns not Ready", silent()).not_ready().reconcile().requeues(5),
        at_rest("without slowing the retry of other reads", silent())
            .guest(silent().on("pve2").config_unknown())
            .reconcile()
            .requeues(1.25),
        at_rest("no more once it has answered", before().nic("192.0.2.21")).never_requeues(),
        at_rest("but while the Node is not Ready", before().nic("192.0.2.21"))
            .not_ready()
            .reconcile()
            .requeues(5),
    ]);
}
