//! Reviews of Nodes that are on no Proxmox.

use std::ops::Range;
use std::time::{Duration, Instant};

use futures::future::join_all;
use harness::{http_client, review};
use proxmox_simulator::{Endpoint, Guest};
use serde_json::{Value, json};

use super::{allow_many_files, assert_still_admits};
use crate::common::{assert_complete, scenario};

const AT_A_TIME: usize = 250;
const GUESTS: u32 = 300;

#[tokio::test]
async fn ten_thousand_strangers_cost_proxmox_little_and_keep_no_node_from_its_labels() {
    allow_many_files();
    let config = json!({"inventory": {"refresh_interval": null}});
    let s = scenario().config(config).build().await;
    let vms: Vec<_> = (0..GUESTS).map(|it| s.pve().seed(Guest::vm(1000 + it))).collect();
    s.keep_controllers_idle().await;
    let replica = s.start().await;
    let url = format!("https://{}/mutate", replica.webhook_address());
    // One by one, as a busy machine cannot do this many handshakes at once in time.
    let mut clients = Vec::new();
    for _ in 0..AT_A_TIME {
        let client = http_client(&s.authority().pem());
        client.get(&url).send().await.unwrap().bytes().await.unwrap();
        clients.push(client);
    }
    let flood = async |rounds: Range<usize>| {
        let keep_sending = async |(place, client): (usize, &reqwest::Client)| {
            for number in rounds.clone().map(|round| round * AT_A_TIME + place) {
                let uuid = format!("{number:08x}-dead-4000-8000-000000000000");
                let stranger = s.kubelet_with_uuid(&format!("stranger-{number}"), &uuid);
                let sent = client.post(&url).json(&review(stranger.manifest(), None)).send();
                let answer = &sent.await.unwrap().json::<Value>().await.unwrap()["response"];
                assert_eq!((&answer["allowed"], answer.get("patch")), (&true.into(), None));
            }
        };
        join_all(clients.iter().enumerate().map(keep_sending)).await;
    };
    let mut real_nodes = 0;
    let register_real_nodes = async {
        for vm in &vms {
            tokio::time::sleep(Duration::from_secs(1)).await;
            real_nodes += 2;
            let known = s.kubelet(&format!("known-{}", vm.vmid), vm);
            assert_complete(&known.register().await, s.pve(), vm.vmid);
            assert_still_admits(&s).await;
        }
    };

    s.pve().reset_traffic();
    let started = Instant::now();
    let floods = async {
        flood(0..3000 / AT_A_TIME).await;
        let warm = replica.peak_memory();
        flood(3000 / AT_A_TIME..10_000 / AT_A_TIME).await;
        replica.peak_memory() - warm
    };
    let growth = tokio::select! {
        growth = floods => growth,
        () = register_real_nodes => panic!("the flood does not end"),
    };

    let (traffic, seconds) = (s.pve().traffic(), started.elapsed().as_secs() as usize + 1);
    let refreshes = seconds / 10 + 1;
    assert!(real_nodes >= 4, "the flood was over before real Nodes had to share it");
    assert!(traffic.peak_in_flight <= 8, "{traffic:?}");
    assert!(
        traffic.count(Endpoint::Resources) <= 2 * seconds + refreshes + 1,
        "{seconds} s: {traffic:?}"
    );
    let (on_suspicion, swept) = (24 + seconds / 3 + 1, 2 * refreshes);
    let most_reads = on_suspicion + swept + 2 * real_nodes;
    assert!(traffic.count(Endpoint::Config) <= most_reads, "{seconds} s: {traffic:?}");
    assert!(growth < 4.0, "7,000 more reviews took {growth} MiB more");
    let unmatched = [("outcome", "unmatched")];
    let counted = replica.metrics().await.sum("proxmox_node_webhook_admissions_total", &unmatched);
    assert!(counted > 5000.0, "only {counted} were searched for to the end");
}
