//! The forms of the providerID, what it waits for, and who vetoes it.

use super::*;

const CAPMOX: &str = "features: {provider: capmox}";

#[test]
fn the_form_is_the_configured_one() {
    let by_uuid = format!("providerID=proxmox://{UUID}");
    check([
        case("the VMID").register().is_complete_as(101).holds([]),
        case("the UUID in lower case, and Cluster API keeps its taint")
            .settings(CAPMOX)
            .guest(vm(101).uuid(&UUID.to_uppercase()))
            .external_with_ip("192.0.2.21")
            .with("taint:cluster-api")
            .register()
            .has(&by_uuid)
            .settle()
            .changes("taint:uninitialized-"),
        case("the UUID, for a Node that the webhook missed")
            .settings(CAPMOX)
            .reconcile()
            .is_labelled_as(101)
            .has(&by_uuid),
        case("none, and the Node is complete without")
            .settings("features: {provider: none}")
            .join()
            .is_labelled_as(101)
            .has("providerID-")
            .holds([]),
    ]);
}

#[test]
fn sidero_sets_its_own_whatever_form_is_configured() {
    check(["default", "capmox"].map(|form| {
        case(form)
            .settings(&format!("features: {{provider: {form}}}"))
            .with(&format!("sidero={UUID}"))
            .register()
            .is_labelled_as(101)
            .wait(LONG)
            .has("providerID-")
            .holds([Code::ProviderIDLeft])
            .says("Sidero")
            .update(&format!("providerID=sidero://{UUID}"))
            .unchanged()
    }));
}

#[test]
fn a_cluster_api_worker_never_gets_the_vmid_form() {
    let worker = |name| case(name).external_with_ip("192.0.2.21").with("taint:cluster-api");
    let from_template = format!("providerID=proxmox://{UUID}");
    check([
        worker("it is left empty")
            .register()
            .wait(LONG)
            .is_labelled_as(101)
            .has("providerID- taint:uninitialized-")
            .holds([Code::ProviderIDLeft])
            .says("provider: capmox"),
        worker("one from its template stays")
            .with(&from_template)
            .register()
            .settle()
            .is_labelled_as(101)
            .has(&format!("{from_template} taint:uninitialized-"))
            .holds([]),
    ]);
}

#[test]
fn it_waits_for_proof_that_its_guest_runs() {
    let bound = |name| case(name).external_with_ip("192.0.2.21").with("binding=lab/101");
    check([
        case("for the first scan")
            .region_unscanned("lab")
            .register()
            .has("zone=pve1 providerID-")
            .reconcile()
            .has("providerID-")
            .holds([Code::ScanPending])
            .region("lab")
            .reconcile()
            .changes("binding=lab/101 instance-id=101 providerID=proxmox://lab/101"),
        case("for the controller, as nodes/status would drop it")
            .update_status("example.com/team=a")
            .is_labelled_as(101)
            .has("providerID-"),
        bound("while the guest is stopped, whatever the listing says")
            .guest(vm(101).live_power(Power::Stopped))
            .reconcile()
            .has("providerID- taint:uninitialized")
            .holds([Code::GuestNotRunning])
            .never_requeues(),
        bound("while its power is unknown")
            .guest(vm(101).power_unknown())
            .reconcile()
            .has("providerID- taint:uninitialized")
            .holds([Code::LookupFailed])
            .requeues(1.25),
        bound("but not for a duplicate that runs too, as the binding comes first")
            .guest(vm(102).uuid(UUID))
            .reconcile()
            .has("providerID=proxmox://lab/101 taint:uninitialized-"),
    ]);
}

#[test]
fn one_that_names_another_guest_is_reported() {
    check(["proxmox://lab/102".to_owned(), format!("proxmox://{OTHER_UUID}")].map(|wrong| {
        case(&wrong)
            .guest(vm(102).uuid(OTHER_UUID))
            .with(&format!("providerID={wrong}"))
            .register()
            .is_labelled_as(101)
            .reconcile()
            .unchanged()
            .holds([Code::ProviderIDMismatch])
            .warns(Code::ProviderIDMismatch)
            .says(&format!("is {wrong}, but the Node runs on guest lab/101"))
    }));
}
