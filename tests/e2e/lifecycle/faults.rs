//! "Could not look" is never "not there".

use harness::{eventually, keys};
use jiff::Timestamp;
use proxmox_simulator::{Endpoint, Fault, Guest, Privilege, TOKEN_ID};
use serde_json::json;

use super::{
    GRACE, Stage, VM, assert_kept, assert_kept_for, assert_no_event_repeats, assert_waited,
    count_events, seed, until_asked, until_label,
};
use crate::common::scenario;

/// Under `fault`, a living VM's Node is kept, and so is one that lacks nothing but the proof.
async fn keeps_nodes_under(fault: Fault, reason: &str) {
    let stage = Stage::new().await;
    let living = stage.join(Guest::vm(102)).await;
    stage.destroy_while_ready().await;

    stage.pve().inject(fault);
    stage.kubelet.unreachable().await;
    assert!(assert_kept_for(&stage.kubelet, reason).await.warning);
    assert_no_event_repeats(&stage.kubelet).await;

    let healed = Timestamp::now();
    stage.pve().clear_faults();
    assert_waited(healed, stage.until_deleted().await, GRACE);
    assert!(!living.node().await.has_taint(keys::SHUTDOWN));
}

/// Each fault twice: on every request, and on the proof alone.
macro_rules! faults {
    ($($name:ident: $fault:expr,)*) => {$(
        #[tokio::test]
        async fn $name() {
            tokio::join!(
                keeps_nodes_under($fault, "ScanIncomplete"),
                keeps_nodes_under($fault.endpoint(Endpoint::NextId), "ProofFailed"),
            );
        }
    )*};
}

faults! {
    status_401: Fault::status(401),
    status_403: Fault::status(403),
    status_500: Fault::status(500),
    status_595: Fault::status(595),
    a_hang: Fault::hang(),
    junk: Fault::junk(),
    an_empty_list: Fault::empty_list(),
}

#[tokio::test]
async fn an_empty_listing_from_a_quorate_host() {
    keeps_nodes_under(Fault::empty_list().endpoint(Endpoint::Resources), "ScanIncomplete").await;
}

#[tokio::test]
async fn a_guest_that_cannot_be_read_may_be_the_nodes() {
    let stage = Stage::new().await;
    stage.destroy_while_ready().await;
    stage.pve().inject(Fault::status(500).path("/qemu/102/"));
    stage.pve().create(Guest::vm(102));
    until_asked(stage.pve(), Endpoint::Resources, 2).await;

    stage.kubelet.unreachable().await;
    assert_kept_for(&stage.kubelet, "ScanIncomplete").await;
    stage.pve().clear_faults();
    stage.until_deleted().await;
}

#[tokio::test]
async fn a_token_that_loses_its_rights() {
    let stage = Stage::new().await;
    stage.pve().set_rights(TOKEN_ID, &[]);
    stage.replica.until_logged("Proxmox lists no guest").await;
    assert_kept(&stage.kubelet).await;

    // A new process has no earlier listing to remember the VM by.
    stage.replica.terminate().await;
    stage.replica.restart().await;
    let event = assert_kept_for(&stage.kubelet, "ScanIncomplete").await;
    assert!(event.note.contains("grant VM.Audit"), "{event:?}");

    stage.pve().set_rights(TOKEN_ID, &Privilege::ALL);
    stage.destroy_and_see_deleted().await;
}

#[tokio::test]
async fn a_vm_that_leaves_the_tokens_pool() {
    let s = scenario().build().await;
    let vm = seed(s.pve());
    s.pve().set_rights(TOKEN_ID, &[]);
    s.pve().grant(TOKEN_ID, "/pool/k8s", &[Privilege::VmAudit]);
    [100, VM].into_iter().for_each(|vmid| s.pve().set_pool(vmid, Some("k8s")));
    let stage = Stage { replica: s.start().await, kubelet: s.join("w1", &vm).await, s };
    let before = stage.kubelet.node().await;

    stage.pve().set_pool(VM, None);
    let event = assert_kept_for(&stage.kubelet, "GuestExists").await;
    assert!(event.note.contains("the credentials do not see"), "{event:?}");
    assert_eq!(stage.kubelet.node().await, before);

    stage.destroy_and_see_deleted().await;
}

#[tokio::test]
async fn an_offline_host() {
    let stage = Stage::new().await;
    stage.pve().host_offline("pve2");
    stage.pve().expire_statistics("pve2");
    until_asked(stage.pve(), Endpoint::Resources, 2).await;
    assert_kept(&stage.kubelet).await;

    // A new process has never read the VM's UUID.
    stage.replica.terminate().await;
    stage.replica.restart().await;
    let event = assert_kept_for(&stage.kubelet, "ProofFailed").await;
    assert!(event.note.contains("its host pve2 is offline"), "{event:?}");
    assert_eq!(count_events(&stage.kubelet, "GuestMissing").await, 0);
    assert!(!stage.kubelet.node().await.has_taint(keys::SHUTDOWN));

    stage.destroy_and_see_deleted().await;
}

/// The host that we ask is cut off while the VMID is free, and calls it free ever after.
async fn with_a_stale_host(rights: &[Privilege], has_fallback: bool) -> Stage {
    let s = scenario().build().await;
    s.pve().set_rights(TOKEN_ID, rights);
    if has_fallback {
        s.configure_cluster(0, json!({"fallback_urls": [s.pve().server.urls()[2]]}));
    }
    let stage = Stage::on(s).await;
    let backup = stage.destroy_while_ready().await;
    stage.pve().lose_quorum("pve1");
    stage.pve().restore(backup.host("pve3"));
    stage.kubelet.unreachable().await;
    stage
}

async fn no_quorum(rights: &[Privilege]) {
    let stage = with_a_stale_host(rights, false).await;
    let event = assert_kept_for(&stage.kubelet, "ScanIncomplete").await;
    assert!(event.note.contains("quorum"), "{event:?}");

    stage.pve().regain_quorum("pve1");
    until_label(&stage.kubelet, keys::ZONE, Some("pve3")).await;
    stage.destroy_and_see_deleted().await;
}

async fn quorum_at_the_fallback(rights: &[Privilege]) {
    let stage = with_a_stale_host(rights, true).await;
    until_label(&stage.kubelet, keys::ZONE, Some("pve3")).await;

    // Hidden from the listing, the VM is saved by the proof alone. The fallback's quorum must not
    // lend weight to the stale host's answer, not even when the fallback has none of its own.
    stage.pve().deny(TOKEN_ID, "/vms/101");
    assert_kept_for(&stage.kubelet, "GuestExists").await;
    stage.pve().inject(Fault::status(500).via("pve3").endpoint(Endpoint::NextId));
    assert_kept_for(&stage.kubelet, "ProofFailed").await;

    stage.pve().clear_faults();
    stage.destroy_and_see_deleted().await;
}

#[tokio::test]
async fn a_host_without_quorum() {
    tokio::join!(no_quorum(&Privilege::ALL), no_quorum(&[Privilege::VmAudit]));
}

#[tokio::test]
async fn a_host_without_quorum_beside_a_fallback_that_has_it() {
    tokio::join!(
        quorum_at_the_fallback(&Privilege::ALL),
        quorum_at_the_fallback(&[Privilege::VmAudit])
    );
}

#[tokio::test]
async fn a_vm_missing_from_one_reading() {
    let stage = Stage::new().await;
    let before = stage.kubelet.node().await;
    eventually("the product meets the gap", async || {
        stage.pve().miss_once(VM);
        until_asked(stage.pve(), Endpoint::Resources, 3).await;
        count_events(&stage.kubelet, "GuestMissing").await > 0
    })
    .await;
    assert_kept(&stage.kubelet).await;
    assert_eq!(stage.kubelet.node().await, before);
}

#[tokio::test]
async fn a_vmid_called_free_throughout_one_check() {
    let stage = Stage::new().await;
    stage.pve().inject(Fault::reply(200, "OK", r#"{"data":"101"}"#).path("nextid").times(2));
    stage.pve().deny(TOKEN_ID, "/vms/101");
    stage.kubelet.until_event("DeletionPending").await;
    assert_kept_for(&stage.kubelet, "GuestExists").await;
}
