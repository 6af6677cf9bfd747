//! Labels go on where deletion must wait.

use proxmox_simulator::{Guest, Privilege, TOKEN_ID};

use crate::common::{PAST_GRACE, assert_complete, scenario, until_label};

#[tokio::test]
async fn labels_go_on_while_the_pvedaemon_of_the_only_url_hangs() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101).host("pve2"));
    s.pve().hang_pvedaemon("pve1");
    let _replica = s.start().await;
    let kubelet = s.join("w1", &vm).await;
    assert_complete(&kubelet.node().await, s.pve(), 101);

    s.pve().migrate(101, "pve3");
    until_label(&kubelet, harness::keys::ZONE, Some("pve3")).await;
}

#[tokio::test]
async fn a_doubt_about_quorum_holds_back_deletion_and_nothing_else() {
    let s = scenario().proxmox(|pve| pve.hosts(&["pve1", "pve2"]).qdevice()).build().await;
    s.pve().set_rights(TOKEN_ID, &[Privilege::VmAudit]);
    s.pve().seed(Guest::vm(100).host("pve1"));
    let vm = s.pve().seed(Guest::vm(101).host("pve1"));
    s.pve().host_offline("pve2");
    let _replica = s.start().await;
    let kubelet = s.join("w1", &vm).await;
    assert_complete(&kubelet.node().await, s.pve(), 101);

    s.pve().destroy(101);
    kubelet.unreachable().await;
    let event = kubelet.until_event("ScanIncomplete").await;
    assert!(event.note.contains("Sys.Audit"), "{event:?}");
    kubelet.stays(PAST_GRACE, "the Node is kept", |node| node.is_bound()).await;

    s.pve().set_rights(TOKEN_ID, &Privilege::ALL);
    kubelet.until_deleted().await;
}
