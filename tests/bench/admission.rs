//! What one registration costs.

use std::time::{Duration, Instant};

use harness::Metrics;
use proxmox_simulator::Guest;
use serde_json::json;
use tokio::time::sleep;

use crate::Options;
use crate::report::{Report, Target, percentile};
use crate::world::{World, config_path};

const REVIEW_TIME: &str = "proxmox_node_webhook_admission_duration_seconds";
const CALL_TIME: &str = "apiserver_admission_webhook_admission_duration_seconds";
const SAMPLES: usize = 50;
const WARM_UP: usize = 10;
/// Lets the work that follows one CREATE end before the next.
const PAUSE: Duration = Duration::from_millis(60);

/// The controller and the periodic listing are off, so every request is the admission's.
pub async fn requests(options: &Options, report: &mut Report) {
    for size in [100, options.guests] {
        let world = World::new(options, size).await;
        let pve = world.scenario.pve();
        world.scenario.configure(json!({"inventory": {"refresh_interval": "1h"}}));
        world.scenario.keep_controllers_idle().await;
        let replica = world.start().await;
        let count = async |guest: &Guest| {
            let before = pve.traffic().total;
            assert_eq!(world.kubelet(guest).register().await.vmid(), Some(guest.vmid));
            world.until_at_rest(&replica).await;
            (pve.traffic().total - before) as f64
        };
        let (mut known, mut new) = (Vec::new(), Vec::new());
        for guest in world.guests.iter().take(options.runs.into()) {
            known.push(count(guest).await);
            new.push(count(&pve.create(Guest::vm(pve.free_vmid()).name("fresh"))).await);
        }
        for (kind, counts, most) in [("known", known, 1.0), ("new", new, 4.0)] {
            let measure = format!("Proxmox requests to admit a {kind} VM, {size} guests");
            report.add(measure, "", counts).target(Target::AtMost(most));
        }
    }
}

pub async fn latency(options: &Options, report: &mut Report) {
    let world = World::new(options, 100).await;
    let http = world.proxmox_client();
    let read_config = async |guest: &Guest| world.time_to_get(&http, &config_path(guest)).await;
    let create = async |guest: &Guest, is_admitted: bool| {
        let (kubelet, sent) = (world.kubelet(guest), Instant::now());
        let (born, took) = (kubelet.register().await, sent.elapsed());
        assert_eq!(born.is_bound(), is_admitted);
        took
    };
    let (mut plain, mut proxmox, mut admitted) = (Vec::new(), Vec::new(), Vec::new());
    let mut inside = Vec::new();
    let (seconds_before, calls_before) = webhook_calls(&world).await;
    for _ in 0..options.runs {
        proxmox.push(p50(&world, read_config).await);
        plain.push(p50(&world, async |guest| create(guest, false).await).await);
        world.clear_nodes().await;
        let replica = world.start().await;
        admitted.push(p50(&world, async |guest| create(guest, true).await).await);
        let metrics = replica.metrics().await;
        let total = |part| metrics.sum(&format!("{REVIEW_TIME}_{part}"), &[]);
        inside.push(1e3 * total("sum") / total("count"));
        world.stop(replica).await;
        world.clear_nodes().await;
    }
    report.add("CREATE with no webhook, p50", "ms", plain);
    report.add("One Proxmox request, p50", "ms", proxmox);
    report.add("CREATE with the webhook, p50", "ms", admitted);
    let (seconds, calls) = webhook_calls(&world).await;
    let call = 1e3 * (seconds - seconds_before) / (calls - calls_before);
    report.add("Of that the call, as the API server times it, mean", "ms", [call]);
    report.add("Of that inside the webhook, Proxmox included, mean", "ms", inside);
}

/// The seconds that the API server has spent calling webhooks for a CREATE, and how many calls.
async fn webhook_calls(world: &World) -> (f64, f64) {
    let text = world.scenario.admin().get("/metrics").await.success();
    let metrics = Metrics { text: text.as_str().expect("metrics are text").into() };
    let total = |part| metrics.sum(&format!("{CALL_TIME}_{part}"), &[("operation", "CREATE")]);
    (total("sum"), total("count"))
}

async fn p50(world: &World, time: impl AsyncFn(&Guest) -> Duration) -> f64 {
    let mut times = Vec::new();
    for guest in &world.guests[..WARM_UP + SAMPLES] {
        times.push(time(guest).await.as_secs_f64() * 1e3);
        sleep(PAUSE).await;
    }
    percentile(&times[WARM_UP..], 50)
}
