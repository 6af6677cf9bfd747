//! `deletion.max_per_minute`. The window is a real minute, so there is one test.

use std::time::Duration;

use futures::future::join_all;
use harness::{eventually, within};
use proxmox_simulator::Guest;
use serde_json::json;

use super::{Stage, assert_kept, assert_waited, count_events};
use crate::common::scenario;

#[tokio::test]
async fn a_mass_destruction_is_worked_off_no_faster_than_the_cap() {
    let stage = Stage::of(scenario().config(json!({"deletion": {"max_per_minute": 3}}))).await;
    let vmids = [201, 202, 203, 204, 205, 206];
    let kubelets = join_all(vmids.map(|vmid| stage.join(Guest::vm(vmid)))).await;
    let backups = vmids.map(|vmid| stage.pve().destroy(vmid));
    let deletions = || {
        let writes = stage.s.node_writes(&stage.replica).into_iter();
        let mut times: Vec<_> =
            writes.filter(|it| it.verb == "delete" && it.status == 200).map(|it| it.at).collect();
        times.sort();
        times
    };

    let waiting = eventually("three Nodes wait their turn", async || {
        let mut waiting = Vec::new();
        for (kubelet, backup) in kubelets.iter().zip(&backups) {
            if kubelet.find().await.is_some() && count_events(kubelet, "DeletionCapped").await > 0 {
                waiting.push((kubelet, backup));
            }
        }
        (waiting.len() == 3).then_some(waiting)
    })
    .await;
    // A place in the queue is no verdict.
    let (saved, backup) = waiting[0];
    stage.pve().restore(backup.clone());

    within(Duration::from_secs(120), "the other two are deleted", async || {
        waiting[1].0.find().await.is_none() && waiting[2].0.find().await.is_none()
    })
    .await;
    assert_kept(saved).await;
    let times = deletions();
    assert_eq!(times.len(), 5);
    for four in times.windows(4) {
        assert_waited(four[0], four[3], Duration::from_secs(60));
    }
}
