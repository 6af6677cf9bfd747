//! The routes, and each metric with its type, its labels and the words that they hold.

use harness::{Replica, Scenario, keys, review, uuid};
use http::Method;
use proxmox_simulator::{Agent, Fault, Guest};
use serde_json::{Value, json};

use super::surface::{Surface, assert_kept, lost_by, until_kept};
use crate::common::scenario;

const PROBE: &str = "proxmox-node-webhook/probe";

fn series(exposition: &str) -> Surface {
    let mut lines = Surface::new();
    for line in exposition.lines() {
        if let Some(typed) = line.strip_prefix("# TYPE ") {
            lines.insert(typed.replace(' ', " is a "));
        } else if let Some((sample, _)) = line.rsplit_once(' ').filter(|_| !line.starts_with('#')) {
            let (name, labels) = sample.split_once('{').unwrap_or((sample, ""));
            let labels = labels.trim_end_matches('}').split_terminator(',');
            lines.extend(labels.map(|label| format!("{name} {label}")).chain([name.to_owned()]));
        }
    }
    lines
}

async fn routes(replica: &Replica, node: &Value) -> Surface {
    let mut lines = Surface::new();
    for path in ["/healthz", "/readyz", "/metrics"] {
        lines
            .insert(format!("--admin-listen GET {path}: {}", replica.probe(path).await.unwrap().0));
    }
    for (what, body) in [("a review", review(node, None)), ("junk", json!("junk"))] {
        let answer = replica.request(Method::POST, "/mutate").json(&body).send().await.unwrap();
        lines.insert(format!("--listen POST /mutate with {what}: {}", answer.status().as_u16()));
    }
    lines
}

/// A review for each outcome that needs a working Proxmox.
async fn admit_all_kinds(scenario: &Scenario, replica: &Replica) {
    let pve = scenario.pve();
    let bound = scenario.join("bound", &pve.guest(101).unwrap()).await.ready().await.0;
    let mut edited = bound.clone();
    edited["metadata"]["labels"][keys::ZONE] = "elsewhere".into();
    let duplicate = scenario.kubelet("contested", &pve.guest(102).unwrap());
    let stranger = scenario.kubelet_with_uuid("stranger", &uuid());
    let mut own = review(stranger.manifest(), None);
    let user = format!("system:serviceaccount:{}:proxmox-node-webhook", scenario.namespace());
    own["request"]["userInfo"]["username"] = user.into();
    for review in [
        own,
        review(&bound, Some(&bound)),
        review(&edited, Some(&bound)),
        review(duplicate.manifest(), None),
        review(stranger.clone().label(keys::IGNORE, "true").manifest(), None),
    ] {
        replica.review(&review).await;
    }
    // The `doctor` of one release meets the pods of another.
    let probed = stranger.annotation(PROBE, "unanswered").register_dry_run().await;
    assert!(probed.annotation(PROBE).unwrap().starts_with("unmatched: "), "{probed:?}");
}

#[tokio::test]
async fn every_route_and_series_is_served() {
    let config = json!({"deletion": {"grace": "0s"}, "features": {"network": "auto"}});
    let scenario = scenario().config(config).build().await;
    let pve = scenario.pve();
    pve.seed(Guest::vm(101).agent(Agent::Running).addresses(&["192.0.2.10/24"]));
    pve.seed(pve.seed(Guest::vm(102)).vmid(103));
    let spare = scenario.kubelet("spare", &pve.seed(Guest::vm(104)));
    let gone = scenario.kubelet_with_uuid("gone", &uuid()).provider_id(&pve.provider_id(105));
    gone.register().await;
    let replica = scenario.start().await;
    scenario.until_leading(&replica).await;

    assert_kept("routes.txt", &routes(&replica, spare.manifest()).await);
    admit_all_kinds(&scenario, &replica).await;
    gone.until_deleted().await;
    pve.inject(Fault::status(500));
    for kubelet in [spare, scenario.kubelet_with_uuid("unknown", &uuid())] {
        replica.review(&review(kubelet.manifest(), None)).await;
    }
    until_kept("metrics.txt", async || {
        series(&replica.metrics().await.text.replace(&pve.region, "lab"))
    })
    .await;
}

#[test]
fn a_name_a_type_a_label_and_a_word_are_missed_and_additions_are_not() {
    let text = "# HELP a Any\n# TYPE a counter\na_total{reason=\"Bound\"} 1\n";
    for (from, to, lost) in [
        ("a_total", "b_total", &["a_total", "a_total reason=\"Bound\""][..]),
        ("counter", "gauge", &["a is a counter"]),
        ("reason", "cause", &["a_total reason=\"Bound\""]),
        ("Bound", "bound", &["a_total reason=\"Bound\""]),
        ("} 1", ",host=\"pve1\"} 2\nb 0", &[]),
        ("Any", "Other words", &[]),
    ] {
        assert_eq!(lost_by(series, text, from, to), lost);
    }
}
