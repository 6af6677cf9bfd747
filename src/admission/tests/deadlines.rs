//! How long a Node is kept waiting, by a virtual clock, so that the machine's speed plays no part.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use proxmox_simulator::{Fault, Guest, Simulator};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::webhook;
use crate::admission::router;
use crate::settings::{PolicySettings, Settings};

const DEADLINE: Duration = Duration::from_millis(2500);

async fn serving(clusters: &[(&str, &Simulator)]) -> Router {
    let mut settings = Settings::default();
    settings.admission.deadline = DEADLINE;
    router(webhook(clusters, PolicySettings { settings, cloud_node: true, lifecycle: true }).await)
}

/// How long the review of this guest's Node took. It must have been patched.
async fn register(router: &Router, path: &str, guest: &Guest) -> Duration {
    let node =
        json!({"metadata": {"name": "w1"}, "status": {"nodeInfo": {"systemUUID": guest.uuid}}});
    let review = json!({"request": {"uid": "1", "kind": {"kind": "Node"}, "operation": "CREATE", "object": node}});
    let request = http::Request::post(path).body(Body::from(review.to_string())).unwrap();
    let began = Instant::now();
    let answer = TowerToHyperService::new(router.clone()).call(request).await.unwrap();
    let body = axum::body::to_bytes(answer.into_body(), usize::MAX).await.unwrap();
    assert!(String::from_utf8_lossy(&body).contains("JSONPatch"));
    began.elapsed()
}

#[tokio::test(start_paused = true)]
async fn a_hanging_proxmox_costs_the_deadline_and_a_dead_one_nothing() {
    let pve = Simulator::builder().build();
    let guest = pve.seed(Guest::vm(101));
    let router = serving(&[("lab", &pve)]).await;
    pve.inject(Fault::hang());
    assert_eq!(register(&router, "/mutate?timeout=5s", &guest).await, DEADLINE);
    assert_eq!(register(&router, "/mutate?timeout=2s", &guest).await, Duration::from_secs(1));

    sleep(Duration::from_secs(30)).await;
    assert_eq!(register(&router, "/mutate", &guest).await, Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_hanging_cluster_does_not_slow_the_other() {
    let [east, west] = ["east", "west"].map(|name| Simulator::builder().name(name).build());
    let known = west.seed(Guest::vm(101));
    east.seed(Guest::vm(101));
    let router = serving(&[("east", &east), ("west", &west)]).await;
    east.inject(Fault::hang());
    assert_eq!(register(&router, "/mutate", &known).await, Duration::ZERO);
    assert_eq!(register(&router, "/mutate", &west.create(Guest::vm(102))).await, Duration::ZERO);
}
