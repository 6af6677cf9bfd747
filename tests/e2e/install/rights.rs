//! The rendered RBAC is enough and no more, and the rendered match conditions do their work.

use harness::{Metrics, keys};
use proxmox_simulator::Guest;
use serde_json::json;

use super::support::{Installation, Release, WEBHOOK_CONFIGURATIONS, text};

#[tokio::test]
async fn the_rendered_pod_does_the_whole_job() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(json!({})).await;
    let pod = it.start().await;
    let pve = it.scenario.pve();

    let (vmid, kubelet) = it.join().await;
    kubelet.until_initialized().await;
    kubelet.renew_lease().await;
    pve.migrate(vmid, "pve3");
    kubelet.until("the zone follows", |node| node.zone() == Some("pve3")).await;
    pve.destroy(vmid);
    kubelet.until_deleted().await;

    let vm = pve.seed(Guest::vm(900).ipconfig(0, "ip=192.0.2.21/24"));
    let addressless = it.scenario.kubelet("addressless", &vm).external();
    addressless.register().await;
    let has_address = |node: &harness::Node| node.addresses("InternalIP") == ["192.0.2.21"];
    addressless.until("it gets an address", has_address).await;

    assert_ne!(kubelet.events().await, []);
    let log = pod.process.log();
    assert!(!log.to_lowercase().contains("forbidden"), "{log}");
}

#[tokio::test]
async fn the_service_account_reaches_only_its_own_objects() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(json!({"enabledControllers": ["cloud-node"]})).await;
    let api = it.scenario.api_server();
    let account = api.client(&api.token(&it.namespace, &it.name).await);
    let other = json!({"metadata": {"name": "other"}});
    api.admin().post(WEBHOOK_CONFIGURATIONS, &other).await.success();
    it.put_secret("other", json!({"password": "x"})).await;
    let (_, kubelet) = it.new_machine();
    kubelet.register().await;

    let change = json!({"metadata": {"labels": {"changed": "yes"}}});
    for own in [it.self_managed_secret_path(), it.webhook_path(), kubelet.path()] {
        account.get(&own).await.success();
        account.patch(&own, &change).await.success();
        assert_eq!(account.delete(&own).await.status, 403, "{own}");
    }
    for foreign in [
        it.path("secrets/other"),
        it.path(&format!("secrets/{}", it.name)),
        format!("/api/v1/namespaces/default/secrets/{}-tls", it.name),
        format!("{WEBHOOK_CONFIGURATIONS}/other"),
    ] {
        assert_eq!(account.get(&foreign).await.status, 403, "{foreign}");
        assert_eq!(account.patch(&foreign, &change).await.status, 403, "{foreign}");
    }
    let new = json!({"metadata": {"name": "new"}});
    for collection in [&it.path("secrets"), &it.path("pods"), WEBHOOK_CONFIGURATIONS] {
        assert_eq!(account.get(collection).await.status, 403, "{collection}");
        assert_eq!(account.post(collection, &new).await.status, 403, "{collection}");
    }
}

#[tokio::test]
async fn heartbeats_and_our_own_writes_do_not_reach_the_webhook() {
    let it = Installation::prepare(Release::Renamed).await;
    it.install(json!({})).await;
    let _pod = it.start().await;
    let counted = async |metric| {
        let text = text(&it.get("/metrics").await).to_owned();
        Metrics { text }.sum(&format!("apiserver_admission_{metric}_total"), &[])
    };
    let calls = async || counted("webhook_request").await;
    let (before, errors) = (calls().await, counted("match_condition_evaluation_errors").await);

    let (_, kubelet) = it.join().await;
    kubelet.until_initialized().await;
    kubelet.ready().await;
    kubelet.not_ready().await;
    assert_eq!(calls().await, before + 1.0, "only the registration is reviewed");

    let stale_flag = json!({"metadata": {"labels": {keys::ZONE: "elsewhere"}}});
    assert_eq!(kubelet.patch_status(stale_flag).await.node().zone(), Some("pve2"));
    assert_eq!(calls().await, before + 2.0);

    let admin = it.scenario.admin();
    admin.post("/api/v1/nodes", &json!({"metadata": {"name": "bare"}})).await.success();
    admin.patch("/api/v1/nodes/bare/status", &json!({"status": {"phase": ""}})).await.success();
    assert_eq!(calls().await, before + 3.0, "a Node without labels, annotations or UUID");
    assert_eq!(counted("match_condition_evaluation_errors").await, errors);
}
