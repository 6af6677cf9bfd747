//! `make soak`: two replicas under steady churn, while they, Proxmox and the API server fail at
//! random. It panics at the first refused registration or wrong deletion, and if memory has grown or
//! the Nodes do not converge in the end.

mod churn;
mod outages;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use fastrand::Rng;
use futures::future::join_all;
use harness::{Proxy, Replica, Scenario, within};
use proxmox_simulator::Guest;
use serde_json::json;
use tokio::sync::RwLock;
use tokio::time::{sleep, sleep_until};

use churn::Pool;

const POOLS: u32 = 4;
const CONVERGENCE: Duration = Duration::from_secs(90);
/// What the allocator may gain by chance, in MiB.
const MEMORY_SLACK: f64 = 1.5;

#[derive(Parser)]
struct Options {
    /// The product; by default the one built with this program.
    #[arg(long, default_value_os_t = harness::binary_beside_example())]
    binary: PathBuf,
    /// How long churn and outages last.
    #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u64).range(30..))]
    seconds: u64,
    /// Repeats the random choices of an earlier run, though not their timing.
    #[arg(long, default_value_t = fastrand::u64(..), hide_default_value = true)]
    seed: u64,
}

pub struct Stage {
    pub scenario: Scenario,
    /// The first is not killed after the first quarter, so that a leak has time to show.
    pub replicas: [Replica; 2],
    /// Written while the API server is down, so that any error which a kubelet gets is a refusal.
    pub api_server_up: RwLock<()>,
    pub started: Instant,
    pub length: Duration,
    _service: Proxy,
}

impl Stage {
    pub fn is_over(&self) -> bool {
        self.started.elapsed() >= self.length
    }
}

#[tokio::main]
async fn main() {
    let options = Options::parse();
    println!("Soaking for {} s with --seed {}", options.seconds, options.seed);
    let mut random = Rng::with_seed(options.seed);
    let stage = set_the_stage(&options).await;

    let pools = join_all((0..POOLS).map(|number| Pool::new(number, random.fork()).churn(&stage)));
    let (pools, outages, (early, late)) =
        tokio::join!(pools, outages::cause(&stage, random.fork()), memory(&stage));

    let healed = Instant::now();
    for pool in &pools {
        within(CONVERGENCE, "every Node is as its VM is", async || pool.check(&stage).await).await;
    }
    let total = |count: fn(&Pool) -> usize| pools.iter().map(count).sum::<usize>();
    let (registered, destroyed) = (total(|it| it.registered), total(|it| it.destroyed.len()));
    println!("Outages: {outages}");
    println!("Registrations: {registered}, none refused");
    println!("Nodes deleted: {destroyed}, each after its VM");
    println!("Converged after {:.1?}", healed.elapsed());
    println!("Memory: {early:.1} MiB at half time, {late:.1} MiB at the end");
    assert!(destroyed > 0, "the run was too short to delete a Node");
    assert!(late <= early + MEMORY_SLACK, "memory has grown");
}

async fn set_the_stage(options: &Options) -> Stage {
    let binary = options.binary.canonicalize().expect("the product's binary");
    let config = json!({"admission": null, "deletion": {"max_per_minute": 600}});
    let scenario = Scenario::builder(binary).private().config(config).build().await;
    scenario.configure_cluster(0, json!({"fallback_urls": scenario.pve().server.urls()[1..]}));
    // An empty listing proves nothing, so there is always this one.
    scenario.pve().seed(Guest::vm(100).name("bystander"));
    let start = async || scenario.replica().behind_proxy().start().await;
    let replicas = [start().await, start().await];
    let service = Proxy::start(replicas.iter().map(Replica::webhook_address).collect()).await;
    scenario.route_webhook_with(service.address(), json!({"timeoutSeconds": 5})).await;
    Stage {
        scenario,
        replicas,
        api_server_up: RwLock::default(),
        started: Instant::now(),
        length: Duration::from_secs(options.seconds),
        _service: service,
    }
}

/// The mean over the tenth of the run before half time, and over the last tenth.
async fn memory(stage: &Stage) -> (f64, f64) {
    const SAMPLES: u32 = 20;
    let mean_from = async |tenth: u32| {
        sleep_until((stage.started + stage.length * tenth / 10).into()).await;
        let mut sum = 0.0;
        for _ in 0..SAMPLES {
            sleep(stage.length / 10 / SAMPLES).await;
            sum += stage.replicas[0].memory();
        }
        sum / f64::from(SAMPLES)
    };
    (mean_from(4).await, mean_from(9).await)
}
