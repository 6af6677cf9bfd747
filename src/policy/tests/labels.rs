//! The values of the labels, who owns them, and how they follow the guest.

use super::*;

const MOVED: &str = "zone=pve2 vendor-zone=pve2 host=pve2";

#[test]
fn the_instance_type_is_the_sku_or_else_the_size() {
    let sized = || vm(101).size(6, 6000);
    check([
        case("the size, rounded down, and followed")
            .guest(sized())
            .register()
            .has("type=6VCPU-5GB")
            .guest(vm(101).size(8, 16384))
            .reconcile()
            .changes("type=8VCPU-16GB"),
        case("the SKU").guest(sized().sku("c1.large")).register().has("type=c1.large").holds([]),
        case("a SKU that is no label value")
            .guest(sized().sku("To be filled"))
            .register()
            .has("type=6VCPU-5GB")
            .holds([Code::LabelInvalid])
            .says("To be filled"),
    ]);
}

#[test]
fn labels_follow_the_guest() {
    check([
        case("a migration moves the zone, and creates no beta label")
            .join()
            .guest(vm(101).on("pve2"))
            .reconcile()
            .changes(MOVED)
            .because([Code::Labelled])
            .says("topology.kubernetes.io/zone=pve2")
            .reads("config:101")
            .never_requeues(),
        case("a beta label that exists moves along")
            .join()
            .update("beta-zone=pve1")
            .guest(vm(101).on("pve2"))
            .reconcile()
            .changes(&format!("{MOVED} beta-zone=pve2")),
        case("not on the snapshot's word alone")
            .join()
            .guest(vm(101).on("pve2").config_unknown())
            .reconcile()
            .unchanged()
            .holds([Code::LookupFailed])
            .requeues(1.25),
        case("without force_update_labels, only the standard zone stays behind")
            .settings("features: {force_update_labels: false}")
            .join()
            .guest(vm(101).on("pve2"))
            .settle()
            .changes("vendor-zone=pve2 host=pve2")
            .guest(vm(101).on("pve2").size(12, 49152))
            .settle()
            .changes("type=12VCPU-48GB")
            .has("zone=pve1"),
        case("groups follow a failover from a dead host")
            .ha_group("left", "pve1 pve3")
            .ha_group("right", "pve2")
            .join()
            .has("group:left=")
            .host_offline("lab", "pve1")
            .guest(vm(101).on("pve2"))
            .reconcile()
            .changes(&format!("{MOVED} group:left- group:right=")),
        case("a zone that is a group stays while the groups cannot be read")
            .settings("features: {ha_group: true}")
            .ha_group("left", "pve1")
            .join()
            .has("zone=left vendor-zone=left host=pve1")
            .ha_groups(HaGroups::Unknown)
            .reconcile()
            .unchanged()
            .holds([Code::NoHAGroup]),
    ]);
}

#[test]
fn chosen_tags_and_the_pool_come_and_go_with_their_source() {
    let chosen = |name| {
        case(name)
            .settings("labels: {tags: ['k8s-*', gpu, 'c*'], pool: true}")
            .guest(vm(101).tags("backup c++ gpu k8s-db").pool("prod"))
            .register()
    };
    check([
        chosen("at registration")
            .has("tag:gpu=true tag:k8s-db=true tag:backup- tag:c++- pool=prod")
            .holds([Code::LabelInvalid])
            .says("c++"),
        chosen("on a change")
            .guest(vm(101).tags("gpu k8s-web").pool("staging"))
            .reconcile()
            .changes("tag:k8s-db- tag:k8s-web=true pool=staging"),
        chosen("a nested pool is no label value")
            .guest(vm(101).tags("gpu k8s-db").pool("nested/pool"))
            .reconcile()
            .changes("pool-"),
        chosen("both are opt-in").settings("").reconcile().changes("tag:gpu- tag:k8s-db- pool-"),
    ]);
}

#[test]
fn somebody_elses_values_are_kept() {
    check([
        case("until they are removed")
            .with("zone=rack-1 region=eu")
            .register()
            .holds([Code::LabelKept, Code::LabelKept])
            .warns(Code::LabelKept)
            .guest(vm(101).on("pve2"))
            .reconcile()
            .changes("vendor-zone=pve2 host=pve2")
            .has("zone=rack-1 region=eu vendor-region- owned=host,type,vendor-zone")
            .update("zone=rack-2")
            .unchanged()
            .update("zone- region-")
            .reconcile()
            .is_complete_as(101),
        case("unless overwrite_existing replaces them, and their beta labels")
            .settings("labels: {overwrite_existing: true}")
            .with("zone=theirs beta-zone=theirs region=theirs type=theirs")
            .register()
            .is_complete_as(101)
            .has("beta-zone=pve1 beta-region-")
            .holds([]),
        case("but a zone that names a host is taken over, and a restart does not bring it back")
            .with("zone=pve3")
            .register()
            .is_complete_as(101)
            .update_status("zone=pve3")
            .is_complete_as(101),
        case("a lone beta label counts")
            .with("beta-zone=rack-1")
            .register()
            .has("zone- beta-zone=rack-1")
            .holds([Code::LabelKept]),
    ]);
}

#[test]
fn karpenter_keeps_its_instance_type_and_taint() {
    let launched = |name| case(name).with("taint:karpenter=NoExecute");
    check([
        launched("from a kubelet flag")
            .with("type=c1.4VCPU-8GB")
            .join()
            .wait(LONG)
            .has("type=c1.4VCPU-8GB taint:karpenter providerID=proxmox://lab/101"),
        launched("from the update that registers the Node")
            .join()
            .has("type=4VCPU-8GB taint:karpenter")
            .update("type=c1.4VCPU-8GB taint:karpenter-")
            .unchanged()
            .wait(LONG)
            .has("type=c1.4VCPU-8GB"),
    ]);
}

#[test]
fn pinned_labels_are_frozen_until_the_pin_goes() {
    let pinned = |name| case(name).join().update("pin-labels=true");
    check([
        pinned("an edit is let through, and outlasts a migration")
            .update("zone=mine host-")
            .unchanged()
            .guest(vm(101).on("pve2"))
            .wait(LONG)
            .unchanged()
            .holds([Code::LabelsPinned])
            .update("pin-labels-")
            .reconcile()
            .is_complete_as(101),
        pinned("taints are not frozen")
            .guest(vm(101).on("pve3").size(12, 49152).stopped())
            .settle()
            .changes("taint:shutdown")
            .update("pin-labels-")
            .reconcile()
            .is_complete_as(101),
    ]);
}

#[test]
fn labels_from_the_snapshot_are_corrected_later() {
    let from_snapshot = |name| case(name).guest(vm(101).config_unknown()).register();
    let placed_in = |name, region| {
        let place = "host=west1 zone=west1 vendor-zone=west1";
        case(name).region("west").with(&format!("region={region} vendor-region={region} {place}"))
    };
    check([
        from_snapshot("the size").guest(vm(101).size(6, 8192)).reconcile().has("type=6VCPU-8GB"),
        from_snapshot("the size, beside a void binding")
            .with("binding=lab/7,void")
            .guest(vm(101).size(6, 8192))
            .reconcile()
            .has("type=6VCPU-8GB"),
        placed_in("the place of a duplicate in another region", "west")
            .reconcile()
            .has("region=lab zone=pve1"),
        placed_in("but not a region that we cannot have written", "not-configured")
            .reconcile()
            .has("region=not-configured zone=pve1"),
    ]);
}
