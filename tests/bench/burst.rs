//! Many Nodes register at once.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use harness::{Process, keys};
use proxmox_simulator::Guest;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Options;
use crate::peer::Peer;
use crate::report::{Report, Target, percentile};
use crate::world::{Names, SERVICE_TIME, WORKERS, World, node_name};

const AT_A_TIME: usize = 50;

pub struct Burst {
    /// From each CREATE to labelled and untainted, or to the cut-off, in seconds.
    waits: Vec<f64>,
    finished: usize,
    born_labelled: usize,
}

impl Burst {
    fn shortfall(&self) -> Option<String> {
        let (finished, all) = (self.finished, self.waits.len());
        (finished < all).then(|| format!("cut off with {finished} of {all} Nodes done"))
    }

    #[track_caller]
    pub fn assert_finished(&self) {
        assert_eq!(self.shortfall(), None);
    }
}

pub async fn measure(options: &Options, report: &mut Report) {
    let world = World::new(options, options.guests).await;
    let (wave, guests) = (world.wave(), options.guests);
    let (mut starts, mut bursts) = (Vec::new(), Vec::new());
    for _ in 0..options.runs {
        let (replica, ready_after) = world.start().await;
        starts.push(ready_after.as_secs_f64());
        bursts.push(register(&world, &wave, options.cut_off).await);
        world.stop(replica).await;
        world.clear_wave().await;
    }
    let floor = (SERVICE_TIME * guests.into() / WORKERS).as_secs_f64();
    report
        .add(format!("Start to ready, {guests} guests"), "s", starts)
        .target(Target::AtMost(1.2 * floor));
    let born = bursts.iter().map(|it| 100.0 * it.born_labelled as f64 / wave.len() as f64);
    // A median would hide a run that lost a Node.
    let worst = born.reduce(f64::min);
    let measure = format!("Born labelled, {} Nodes, {AT_A_TIME} at a time, worst run", wave.len());
    report.add(measure, "%", worst).target(Target::AtLeast(100.0));
    let ours = add_p99(report, "CREATE to labelled and untainted, p99", &bursts);

    let Some(peer) = &options.peer else { return };
    let bursts = of_peer(options, peer, &world, Names::Matching).await;
    let best = add_p99(report, "Peer, VMs named like their Nodes", &bursts);
    report
        .add("Faster than the peer's best case", "times", [best / ours])
        .target(Target::AtLeast(20.0));
    let bursts = of_peer(options, peer, &world, Names::Unlike).await;
    add_p99(report, "Peer, VMs named unlike their Nodes", &bursts);
}

fn add_p99(report: &mut Report, measure: &str, bursts: &[Burst]) -> f64 {
    let row = report.add(measure, "s", bursts.iter().map(|it| percentile(&it.waits, 99)));
    row.note(bursts.iter().find_map(Burst::shortfall)).median
}

async fn of_peer(
    options: &Options,
    binary: &std::path::Path,
    world: &World,
    names: Names,
) -> Vec<Burst> {
    world.name_guests(names);
    let (started, mut bursts) = (Instant::now(), Vec::new());
    for run in 1..=u32::from(options.runs) {
        let peer = Peer::start(binary, world).await;
        bursts.push(register(world, &world.wave(), options.cut_off).await);
        peer.stop();
        world.clear_wave().await;
        if started.elapsed() / run * (run + 1) > options.cut_off {
            break;
        }
    }
    bursts
}

/// The CPU time that `process` spends on each Node of the wave until it rests again, in ms.
pub async fn cpu_per_registration(options: &Options, world: &World, process: &Process) -> f64 {
    let (before, wave) = (process.cpu_time(), world.wave());
    register(world, &wave, options.cut_off).await.assert_finished();
    world.until_at_rest(process).await;
    (process.cpu_time() - before).as_secs_f64() * 1e3 / wave.len() as f64
}

/// Keeps [`AT_A_TIME`] CREATEs in flight, and waits until each Node is labelled and untainted.
pub async fn register(world: &World, guests: &[&Guest], cut_off: Duration) -> Burst {
    let mut events = world.scenario.admin().watch("/api/v1/nodes").await;
    let (count, deadline) = (guests.len(), tokio::time::Instant::now() + cut_off);
    let watching = tokio::spawn(async move {
        let mut done = BTreeMap::new();
        while done.len() < count
            && let Ok(line) = tokio::time::timeout_at(deadline, events.next_line()).await
        {
            let Change { object } = serde_json::from_str(&line).expect("a Node's event");
            if object.is_usable() {
                done.entry(object.metadata.name).or_insert_with(Instant::now);
            }
        }
        done
    });
    let create = async |guest: &&Guest| {
        let (kubelet, sent) = (world.kubelet(guest), Instant::now());
        let born = kubelet.register().await;
        let is_labelled = born.zone() == Some(&guest.host)
            && born.vmid() == Some(guest.vmid)
            && born.provider_id() == Some(&world.scenario.pve().provider_id(guest.vmid));
        (node_name(guest.vmid), sent, is_labelled)
    };
    let created: Vec<_> =
        stream::iter(guests).map(create).buffer_unordered(AT_A_TIME).collect().await;
    let (done, now) = (watching.await.expect("the watch lasts"), Instant::now());
    let wait = |(name, sent, _): &(String, Instant, bool)| *done.get(name).unwrap_or(&now) - *sent;
    Burst {
        waits: created.iter().map(|it| wait(it).as_secs_f64()).collect(),
        finished: done.len(),
        born_labelled: created.iter().filter(|(.., is_labelled)| *is_labelled).count(),
    }
}

/// Typed, so that watching takes little CPU from what is measured.
#[derive(Deserialize)]
struct Change {
    object: Seen,
}

#[derive(Deserialize)]
struct Seen {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Spec {
    #[serde(default)]
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
struct Taint {
    key: String,
}

impl Seen {
    fn is_usable(&self) -> bool {
        self.metadata.labels.contains_key(keys::ZONE)
            && self.spec.taints.iter().all(|taint| taint.key != keys::UNINITIALIZED)
    }
}
