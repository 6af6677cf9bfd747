//! The zone with `features.ha_group`.

use super::*;

fn by_group(name: &str) -> Scene {
    case(name).settings("features: {ha_group: true}")
}

fn in_rack(name: &str) -> Scene {
    by_group(name).ha_group("rack", "pve1 pve2").join().has("zone=rack")
}

#[test]
fn the_rule_that_covers_the_guest_wins() {
    check([
        by_group("at registration")
            .ha_group("all", "pve1 pve2")
            .ha_rule("rack", "pve1", [101])
            .register()
            .has("zone=rack vendor-zone=rack group:all= group:rack="),
        in_rack("when it is added")
            .ha_rule("ssd", "pve1", [101])
            .new_leader()
            .settle()
            .changes("zone=ssd vendor-zone=ssd group:ssd="),
        by_group("but only while the guest is on one of its hosts")
            .ha_rule("rack", "pve1", [101])
            .ha_group("spare", "pve1 pve2")
            .join()
            .guest(vm(101).on("pve2"))
            .settle()
            .has("zone=spare")
            .guest(vm(101))
            .settle()
            .has("zone=rack"),
        in_rack("also if the labels had to wait")
            .ha_rule("ssd", "pve1", [101])
            .guest(vm(101).config_unknown())
            .settle()
            .unchanged()
            .guest(vm(101))
            .settle()
            .has("zone=ssd"),
    ]);
}

#[test]
fn otherwise_the_zone_stays_while_it_is_true() {
    check([
        in_rack("another guest's rule is added")
            .ha_rule("db", "pve1", [900])
            .new_leader()
            .settle()
            .changes("group:db="),
        in_rack("the guest moves within its zone")
            .ha_rule("db", "pve2", [900])
            .guest(vm(101).on("pve2"))
            .settle()
            .changes("host=pve2 group:db="),
        in_rack("and out of it")
            .ha_rule("db", "pve3", [900])
            .guest(vm(101).on("pve3"))
            .settle()
            .has("zone=db"),
        by_group("the host was the zone")
            .join()
            .ha_rule("db", "pve1", [900])
            .settle()
            .changes("group:db=")
            .holds([Code::NoHAGroup]),
        in_rack("a zone from a release that did not look at what a rule covers")
            .with("ha-rule-")
            .ha_rule("ssd", "pve1", [101])
            .wait(LONG)
            .changes("group:ssd=")
            .new_leader()
            .wait(LONG)
            .unchanged(),
        in_rack("the setting is turned off and on again")
            .settings("")
            .settle()
            .has("zone=pve1 ha-rule-")
            .settings("features: {ha_group: true}")
            .settle()
            .has("zone=rack"),
    ]);
}
