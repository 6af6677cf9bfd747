use proxmox_simulator::Privilege::{GuestAgentAudit, VmAudit, VmMonitor};
use proxmox_simulator::{Agent, PASSWORD, TOKEN_ID, TOKEN_SECRET, USERNAME, Version};
use serde_json::json;

use super::*;

async fn login(pve: &Simulator, password: &str) -> Reply {
    let body = json!({"username": USERNAME, "password": password}).to_string();
    send(pve, Request::post("/access/ticket", body)).await
}

async fn status_with(pve: &Simulator, login: &Reply) -> u16 {
    let ticket = login.data()["ticket"].take();
    let request = Request::get("/version").default_token().ticket(ticket.as_str().unwrap());
    send(pve, request).await.status
}

#[tokio::test(start_paused = true)]
async fn a_401_is_late_and_empty() {
    let pve = lab();
    let wrong = || Request::get("/x").token(TOKEN_ID, "wrong");
    let (reply, took) = timed(send(&pve, wrong())).await;
    assert_eq!((reply.status, reply.reason.as_str(), took), (401, "invalid token value!", 3000));
    assert!(reply.body.is_empty());
    assert_eq!(send(&pve, Request::get("/version")).await.reason, "No ticket");
    pve.set_version(Version::Pve9);
    assert_eq!(send(&pve, wrong()).await.reason, "Authentication failed!");
    pve.set_secret(TOKEN_ID, "wrong");
    assert_eq!(send(&pve, wrong()).await.status, 501);
    assert_eq!(send(&pve, Request::get("/x").token(TOKEN_ID, TOKEN_SECRET)).await.status, 401);
}

#[tokio::test(start_paused = true)]
async fn filtering_is_silent_but_nextid_sees_all() {
    for id in [TOKEN_ID, USERNAME] {
        let pve = lab();
        assert_eq!(row(&pve, 101).await["vmid"], 101);
        pve.set_rights(id, &[]);
        assert_eq!(data(&pve, LISTING).await, json!([]));
        assert_eq!(data(&pve, "/nodes/pve2/qemu").await, json!([]));
        assert_eq!(get(&pve, CONFIG).await.reason, "Permission check failed (/vms/101, VM.Audit)");
        assert_eq!(get(&pve, NEXT_ID).await.status, 400);
        assert_eq!(data(&pve, "/access/permissions?path=/vms").await, json!({"/vms": {}}));
    }
}

#[tokio::test(start_paused = true)]
async fn vm_audit_alone_hides_pools_quorum_and_ha() {
    let pve = lab();
    pve.set_pool(101, Some("k8s"));
    pve.set_rights(TOKEN_ID, &[VmAudit]);
    let row = row(&pve, 101).await;
    assert_eq!((&row["name"], &row["pool"]), (&json!("worker-1"), &Value::Null));
    for path in ["/cluster/status", "/cluster/ha/groups", "/nodes/pve2/status", AGENT] {
        assert_eq!(get(&pve, path).await.status, 403, "{path}");
    }
    assert_eq!(
        column(&data(&pve, "/nodes").await, "status"),
        json!(["online", "online", "online"])
    );
}

#[tokio::test(start_paused = true)]
async fn to_a_pool_token_leaving_the_pool_looks_like_deletion() {
    let pve = lab();
    pve.set_pool(101, Some("k8s"));
    pve.set_rights(TOKEN_ID, &[]);
    pve.grant(TOKEN_ID, "/pool/k8s", &[VmAudit]);
    let rights = json!({"/pool/k8s": {"VM.Audit": 1}, "/vms/101": {"VM.Audit": 0}});
    assert_eq!(data(&pve, "/access/permissions").await, rights);
    assert_eq!(get(&pve, CONFIG).await.status, 200);

    pve.set_pool(101, None);
    let left = (get(&pve, LISTING).await, get(&pve, CONFIG).await);
    assert_eq!(left.1.status, 403);
    pve.destroy(101);
    assert_eq!((get(&pve, LISTING).await, get(&pve, CONFIG).await), left);
}

#[tokio::test(start_paused = true)]
async fn no_access_wins_and_does_not_show_in_the_permissions() {
    let pve = lab();
    pve.set_pool(101, Some("k8s"));
    let before = data(&pve, "/access/permissions").await;
    for path in ["/vms/101", "/pool/k8s"] {
        pve.deny(TOKEN_ID, path);
        assert!(row(&pve, 101).await.is_null());
        assert_eq!(data(&pve, "/access/permissions").await, before);
        pve.revoke(TOKEN_ID, path);
        assert_eq!(row(&pve, 101).await["vmid"], 101);
    }
}

#[tokio::test(start_paused = true)]
async fn the_agents_privilege_changes_in_9() {
    let pve = Simulator::builder().build();
    pve.seed(worker().agent(Agent::Running));
    for (version, privilege, status) in [
        (Version::Pve8, VmMonitor, 200),
        (Version::Pve8, GuestAgentAudit, 403),
        (Version::Pve9, VmMonitor, 403),
        (Version::Pve9, GuestAgentAudit, 200),
    ] {
        pve.set_version(version);
        pve.set_rights(TOKEN_ID, &[privilege]);
        assert_eq!(get(&pve, AGENT).await.status, status, "{version:?} {privilege:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_ticket_outranks_a_token_expires_and_can_be_renewed() {
    let pve = lab();
    let (refused, took) = timed(login(&pve, "wrong")).await;
    assert_eq!((refused.status, took), (401, 3000));
    let first = login(&pve, PASSWORD).await;
    pass(3600).await;
    assert_eq!(status_with(&pve, &first).await, 200);
    let renewed = login(&pve, first.data()["ticket"].as_str().unwrap()).await;
    pass(3600).await;
    assert_eq!(status_with(&pve, &first).await, 401);
    assert_eq!(status_with(&pve, &renewed).await, 200);
    pve.expire_tickets();
    assert_eq!(status_with(&pve, &renewed).await, 401);
}

#[tokio::test(start_paused = true)]
async fn tfa_answers_200_with_a_useless_ticket() {
    let pve = lab();
    pve.require_tfa(USERNAME);
    let form = "username=kubernetes&realm=pve&password=simulated+p%26ss%3Dw0rd";
    let partial = send(&pve, Request::post("/access/ticket", form)).await;
    assert_eq!((partial.status, &partial.data()["NeedTFA"]), (200, &json!(1)));
    assert_eq!(status_with(&pve, &partial).await, 401);
}
