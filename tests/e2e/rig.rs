//! The test rig itself: were it laxer than a cluster, the other tests would prove nothing.

use std::time::Duration;

use harness::{Link, Port, Proxy, Scenario, keys, lease, uuid};
use http::Method;
use jiff::Timestamp;
use serde_json::json;

use crate::common::scenario;

#[tokio::test]
async fn a_played_kubelet_is_held_to_node_restriction() {
    let s = scenario().build().await;
    let kubelet = s.kubelet_with_uuid("w1", &uuid()).external();
    let claims_a_role = kubelet.clone().label("node-role.kubernetes.io/etcd", "true");
    assert_eq!(claims_a_role.try_register().await.status, 403);

    assert_eq!(kubelet.register().await.taints(), [keys::UNINITIALIZED, keys::NOT_READY]);
    let _renewing = kubelet.keep_renewing_lease().await;
    assert_eq!(kubelet.ready().await.0["status"]["conditions"][0]["status"], "True");
    assert_eq!(kubelet.events().await, []);
}

#[tokio::test]
async fn the_products_user_has_few_rights() {
    let s = scenario().build().await;
    let token = s.token().await;
    let product = s.api_server().client(&token);
    assert_eq!(product.get("/api/v1/nodes").await.status, 200);
    assert_eq!(product.get("/api/v1/secrets").await.status, 403);
    let node = json!({"metadata": {"name": s.unique("w1")}});
    assert_eq!(product.post("/api/v1/nodes", &node).await.status, 403);
}

#[tokio::test]
async fn a_webhook_gets_only_its_own_scenarios_nodes() {
    let (own, other) = (scenario().build().await, scenario().build().await);
    let closed = Port::reserve();
    own.route_webhook_with(closed.address(), json!({"failurePolicy": "Fail"})).await;
    let status =
        async |s: &Scenario| s.kubelet_with_uuid("w1", &uuid()).try_register().await.status;
    assert_eq!((status(&own).await, status(&other).await), (500, 201));
}

#[tokio::test]
async fn an_exclusive_server_comes_without_leftovers() {
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    for _ in 0..2 {
        let s = scenario().exclusive().build().await;
        s.kubelet_with_uuid("w1", &uuid()).register().await;
        s.admin().post(leases, &lease("other", "somebody", Timestamp::now())).await.success();
        assert_eq!(
            s.api_server().kubectl(&["get", "nodes", "-oname"]).await.success(),
            "node/w1\n"
        );
    }
}

#[tokio::test]
async fn a_proxy_cuts_and_restores_a_link() {
    let s = scenario().build().await;
    let proxy = Proxy::start(vec![s.api_server().address()]).await;
    let url = format!("https://{}", proxy.address());
    let client = harness::Client::new(&url, s.api_server().ca_pem(), "no token");
    let ask = || client.try_send(Method::GET, "/version", None);

    assert!(ask().await.is_ok());
    proxy.set(Link::Silent);
    assert!(tokio::time::timeout(Duration::from_millis(500), ask()).await.is_err());
    proxy.set(Link::Closed);
    assert!(ask().await.is_err());
    proxy.set(Link::Up);
    assert!(ask().await.is_ok());
}
