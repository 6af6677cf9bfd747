//! `doctor` names each of these faults, and its cure.

use harness::Scenario;
use proxmox_simulator::Privilege::{GuestAgentAudit, SysAudit, VmAudit};
use proxmox_simulator::{Guest, TOKEN_ID, Version};
use serde_json::json;

use crate::operator::support::{Diagnosis, assert_has, assert_line, scenario};

async fn two_guests() -> Scenario {
    let s = scenario().build().await;
    s.pve().seed(Guest::vm(100).host("pve1"));
    s.pve().seed(Guest::vm(101).host("pve3"));
    s
}

#[tokio::test]
async fn a_doubt_about_quorum() {
    let s = two_guests().await;
    s.pve().set_rights(TOKEN_ID, &[VmAudit]);
    ["pve2", "pve3"].iter().for_each(|host| s.pve().set_statistics_stuck(host, true));
    let diagnosis = Diagnosis::of_file(&s).await;
    diagnosis.assert("warn", "quorum", "no Node is deleted", "grant Sys.Audit");
    assert!(diagnosis.with("fail").is_empty(), "{diagnosis:?}");
}

#[tokio::test]
async fn a_first_url_without_corosync() {
    let s = two_guests().await;
    s.configure_cluster(0, json!({"fallback_urls": [s.pve().server.url("pve2")]}));
    s.pve().lose_corosync("pve1");
    let diagnosis = Diagnosis::of_file(&s).await;
    let cause = format!("{} has no quorum", s.pve().server.address("pve1"));
    diagnosis.assert("fail", "quorum", &cause, "start corosync");
    assert_eq!(diagnosis.with("fail"), ["quorum"], "{diagnosis:?}");
}

#[tokio::test]
async fn a_guest_on_a_removed_host() {
    let s = two_guests().await;
    s.pve().remove_host("pve3");
    let cause = "guest 101 is listed on pve3, which is not in the cluster";
    Diagnosis::of_file(&s).await.assert("fail", "hosts", cause, "/etc/pve/nodes/pve3");
}

#[tokio::test]
async fn an_agent_privilege_that_does_not_reach_every_guest() {
    let s = two_guests().await;
    s.pve().set_version(Version::Pve9);
    s.configure(json!({"features": {"network": {"mode": "qemu"}}}));
    let is_held = async || {
        let text = s.cli(&["doctor"]).await.stdout;
        text.lines().any(|line| line.trim().starts_with("ok") && line.contains("GuestAgent"))
    };
    assert!(is_held().await);

    s.pve().grant(TOKEN_ID, "/vms/101", &[VmAudit]);
    let cause = "VM.GuestAgent.Audit is missing on /vms/101";
    Diagnosis::of_file(&s).await.assert("warn", "privileges", cause, "entry of its own");
    assert!(!is_held().await);

    s.pve().set_rights(TOKEN_ID, &[VmAudit, SysAudit]);
    s.pve().grant(TOKEN_ID, "/pool/empty", &[GuestAgentAudit]);
    let cause = "VM.GuestAgent.Audit is missing";
    Diagnosis::of_file(&s).await.assert("fail", "privileges", cause, "--privs VM.GuestAgent.Audit");
}

#[tokio::test]
async fn a_grant_takes_nothing_from_the_users_groups() {
    let s = two_guests().await;
    s.pve().set_rights(TOKEN_ID, &[VmAudit]);
    let text = s.cli(&["doctor"]).await.stdout;
    assert_has(
        &text,
        &[
            "pveum acl modify / --groups KubernetesSysAudit --roles KubernetesSysAudit\n",
            "pveum user modify kubernetes@pve --groups KubernetesSysAudit --append 1\n",
        ],
    );
    assert_eq!(text.matches("--users").count(), 1, "{text}");
    assert_line(&text, &["/etc/pve/user.cfg", "&& pveum acl modify / --users"]);
}
