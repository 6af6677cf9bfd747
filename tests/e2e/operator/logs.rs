//! What is logged, how often, and what never is.

use harness::{Replica, eventually};
use proxmox_simulator::{Fault, Guest, PASSWORD, TOKEN_SECRET, USERNAME};
use serde_json::{Value, json};

use super::support::*;

/// Panics on a line that is no JSON. The last may still be being written.
fn entries(replica: &Replica) -> Vec<Value> {
    let log = replica.log();
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[tokio::test]
async fn each_change_is_one_line_with_its_node_and_vmid() {
    let scenario = scenario().build().await;
    let replica = scenario.replica().args(["--log-format", "json"]).start().await;
    let worker = scenario.join("worker", &scenario.pve().seed(Guest::vm(101).host("pve1"))).await;
    scenario.pve().migrate(101, "pve2");
    worker.until("the zone follows", |node| node.zone() == Some("pve2")).await;
    replica.until_logged("zone=pve2").await;

    let mut about_it = entries(&replica);
    about_it.retain(|entry| entry["node"] == worker.name());
    let reasons: Vec<_> = about_it.iter().map(|entry| entry["reason"].as_str().unwrap()).collect();
    assert_eq!(reasons, ["Bound", "Labelled", "ProviderIDSet", "Initialized", "Labelled"]);
    assert!(about_it.iter().all(|entry| entry["vmid"] == 101 && entry["level"] == "INFO"));
}

#[tokio::test]
async fn a_fault_that_lasts_is_logged_once() {
    let scenario = scenario().build().await;
    let pve = scenario.pve();
    let guest = pve.seed(Guest::vm(101));
    let replica = scenario.start().await;
    let worker = scenario.join("worker", &guest).await;
    replica.until_logged("Initialized").await;
    assert_line(&replica.log(), &["patched at admission", worker.name(), "vmid=101"]);
    pve.inject(Fault::status(500));
    replica.until_logged("Proxmox is down").await;
    let late = scenario.kubelet("late", &pve.seed(Guest::vm(102)));
    late.register().await;
    replica.until_logged("LookupFailed").await;

    // The HA groups are read on their own schedule, so their one line may come at any time.
    let lines = || -> (Vec<_>, Vec<_>) {
        replica.log().lines().map(str::to_owned).partition(|line| line.contains("the HA groups"))
    };
    let ((_, log), asked) = (lines(), pve.requests().len());
    eventually("it has tried again and again", async || pve.requests().len() >= asked + 8).await;
    let (about_groups, others) = lines();
    assert_eq!(others, log);
    assert!(about_groups.len() <= 1, "{about_groups:#?}");
    pve.clear_faults();
    replica.until_logged("lists its guests again").await;
}

#[tokio::test]
async fn no_secret_is_shown_even_if_proxmox_sends_it_back() {
    let login =
        json!({"token_id": null, "token_secret": null, "username": USERNAME, "password": PASSWORD});
    for (credentials, secret) in [(json!({}), TOKEN_SECRET), (login, PASSWORD)] {
        let scenario = scenario().build().await;
        scenario.configure_cluster(0, credentials);
        let guest = scenario.pve().seed(Guest::vm(101));
        let echo = scenario.pve().inject(Fault::reply(500, &format!("bad value {secret}"), ""));
        let replica = scenario.replica().args(["-v", "9"]).start().await;
        replica.until_logged("bad value").await;
        let mut shown =
            scenario.cli(&["doctor"]).await.text() + &scenario.cli(&["plan"]).await.text();
        scenario.pve().remove_fault(echo);
        scenario.join("worker", &guest).await;

        shown += &(replica.log() + &replica.metrics().await.text);
        assert_has(&shown, &["asked Proxmox"]);
        for never in [secret, "PVEAPIToken", "PVE:", "Bearer"] {
            assert!(!shown.contains(never), "{never} is in:\n{shown}");
        }
    }
}
