//! Kills and outages. Each part fails on a schedule of its own, so they overlap.

use std::time::Duration;

use fastrand::Rng;
use harness::Link;
use proxmox_simulator::Fault;
use tokio::time::sleep;

use crate::Stage;

/// Returns their number, with everything working again.
pub async fn cause(stage: &Stage, mut random: Rng) -> usize {
    let (ours, proxmox, api_server) = tokio::join!(
        repeat(stage, random.fork(), 15, of_a_replica),
        repeat(stage, random.fork(), 15, of_proxmox),
        repeat(stage, random.fork(), 90, of_the_api_server),
    );
    ours + proxmox + api_server
}

async fn repeat(
    stage: &Stage,
    mut random: Rng,
    longest_peace: u64,
    outage: impl AsyncFn(&Stage, &mut Rng),
) -> usize {
    let mut count = 0;
    loop {
        let left = stage.length.saturating_sub(stage.started.elapsed());
        sleep(left.min(Duration::from_secs(random.u64(2..=longest_peace)))).await;
        if stage.is_over() {
            return count;
        }
        outage(stage, &mut random).await;
        count += 1;
    }
}

/// The longest outlast the Lease, and most outlast the deletion grace.
async fn endure(stage: &Stage, random: &mut Rng, what: &str) {
    let seconds = random.u64(1..=20);
    println!("{:4} s  {what} for {seconds} s", stage.started.elapsed().as_secs());
    sleep(Duration::from_secs(seconds)).await;
}

async fn of_a_replica(stage: &Stage, random: &mut Rng) {
    let index = random.usize(..stage.replicas.len());
    let replica = &stage.replicas[index];
    replica.assert_running();
    // An outage takes up to 20 s, and the first replica must be back when its memory is sampled.
    let may_end = index > 0 || stage.started.elapsed() + Duration::from_secs(30) < stage.length / 4;
    let mut endure_being = {
        let mut random = random.fork();
        async move |what| endure(stage, &mut random, &format!("replica {index} is {what}")).await
    };
    match random.u8(..if may_end { 6 } else { 3 }) {
        0 => {
            replica.signal("STOP");
            endure_being("frozen").await;
            replica.signal("CONT");
        }
        kind @ (1 | 2) => {
            replica.set_link(if kind == 1 { Link::Silent } else { Link::Closed });
            endure_being("cut off").await;
            replica.set_link(Link::Up);
        }
        3 => {
            assert!(replica.terminate().await.success(), "a shutdown failed");
            endure_being("shut down").await;
            replica.respawn();
        }
        _ => {
            replica.kill();
            endure_being("killed").await;
            replica.respawn();
        }
    }
}

async fn of_proxmox(stage: &Stage, random: &mut Rng) {
    let pve = stage.scenario.pve();
    let host = random.choice(pve.hosts()).expect("a host");
    let faults = [
        ("refuses connections", Fault::refuse()),
        ("hangs", Fault::hang()),
        ("answers 500", Fault::status(500)),
        ("answers 401", Fault::status(401)),
        ("answers junk", Fault::junk()),
        ("answers empty lists", Fault::empty_list()),
    ];
    let what = match random.u8(..5) {
        0 => {
            pve.host_offline(&host);
            format!("{host} is offline")
        }
        1 => {
            pve.lose_quorum(&host);
            format!("{host} has no quorum")
        }
        _ => {
            let (what, fault) = random.choice(faults).expect("a fault");
            pve.inject(fault);
            format!("Proxmox {what}")
        }
    };
    endure(stage, random, &what).await;
    pve.heal();
}

async fn of_the_api_server(stage: &Stage, random: &mut Rng) {
    let _down = stage.api_server_up.write().await;
    let server = stage.scenario.api_server();
    if random.u8(..3) == 0 {
        server.process.signal("STOP");
        endure(stage, random, "the API server is frozen").await;
        server.process.signal("CONT");
    } else {
        server.process.kill();
        endure(stage, random, "the API server is killed").await;
        server.restart().await;
    }
}
