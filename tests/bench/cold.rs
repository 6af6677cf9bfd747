//! From the start of the process until a Node that was waiting is done.

use std::time::{Duration, Instant};

use proxmox_simulator::Guest;
use tokio::time::sleep;

use crate::peer::{Flags, Peer};
use crate::report::{Report, Target};
use crate::usable::Usable;
use crate::world::{Names, World, node_name};
use crate::{Options, commands};

pub async fn measure(options: &Options, report: &mut Report) {
    let small = named_like_its_vm(options, &World::new(options, 100).await, report).await;
    let world = World::new(options, options.guests).await;
    let large = named_like_its_vm(options, &world, report).await;
    let measure = format!("Cold start less the listing, {} guests against 100", options.guests);
    report.add(measure, "times", [large / small]).target(Target::AtMost(1.5));
    scan_and_explain(options, &world, report).await;
    named_otherwise(options, &world, report).await;
}

/// Returns our time less that of one listing.
async fn named_like_its_vm(options: &Options, world: &World, report: &mut Report) -> f64 {
    world.name_guests(Names::Matching);
    let (guests, guest) = (world.guests.len(), world.guests.last().expect("a guest"));
    let (mut listings, mut ours, mut peers) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..options.runs {
        listings.push(world.time_to_list().await.as_secs_f64());
        ours.push(of_ours(options, world, guest).await);
        if let Some(binary) = &options.peer {
            let usable = wait_in_line(options, world, guest).await;
            let (peer, started) = (Peer::spawn(binary, world, Flags::Tuned), Instant::now());
            peers.push(until_done(usable, started).await);
            peer.stop();
        }
    }
    let listing = report.add(format!("One listing, {guests} guests"), "s", listings).median;
    let measure = |who| format!("Cold start, named like its VM, {guests} guests: {who}");
    let peer = options.peer.is_some().then(|| report.add(measure("tuned peer"), "s", peers).median);
    let row = report.add(measure("ours"), "s", ours);
    if let Some(peer) = peer {
        row.target(Target::AtMost(peer));
    }
    row.median - listing
}

async fn named_otherwise(options: &Options, world: &World, report: &mut Report) {
    let (running, stopped): (Vec<_>, Vec<_>) =
        world.guests.iter().partition(|guest| guest.vmid % 9 < 3);
    stopped.iter().for_each(|guest| world.scenario.pve().stop(guest.vmid));
    world.name_guests(Names::Unlike);
    let (mut floors, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..options.runs {
        floors
            .push((world.time_to_list().await + world.time_to_read(&running).await).as_secs_f64());
        ours.push(of_ours(options, world, running.last().expect("a guest")).await);
    }
    let measure = format!("Listing, and reading the {} running guests", running.len());
    let floor = report.add(measure, "s", floors).median;
    let measure = format!("Cold start, named otherwise, {} guests", world.guests.len());
    report.add(measure, "s", ours).target(Target::AtMost(1.2 * floor));
}

async fn scan_and_explain(options: &Options, world: &World, report: &mut Report) {
    let (guests, guest) = (world.guests.len(), &world.guests[0]);
    wait_in_line(options, world, guest).await;
    let mut scans = Vec::new();
    for _ in 0..options.runs {
        let (replica, started) = (world.scenario.replica().spawn().await, Instant::now());
        // The harness's own waits poll too seldom to time this.
        while !replica.log().contains("first scan ended") {
            replica.assert_running();
            assert!(started.elapsed() < options.cut_off, "no scan:\n{}", replica.log());
            sleep(Duration::from_millis(25)).await;
        }
        scans.push(started.elapsed().as_secs_f64());
        world.kubelet(guest).until_initialized().await;
        replica.terminate().await;
    }
    let scan = report.add(format!("The whole first scan, {guests} guests"), "s", scans).median;
    let seconds = commands::time(options, world, &["explain", &node_name(guest.vmid)], 0).await;
    let measure = format!("`explain` on a Ready, bound Node, {guests} guests");
    report.add(measure, "s", seconds).target(Target::AtMost(scan / 10.0));
}

async fn of_ours(options: &Options, world: &World, guest: &Guest) -> f64 {
    let usable = wait_in_line(options, world, guest).await;
    let (replica, started) = (world.scenario.replica().spawn().await, Instant::now());
    let seconds = until_done(usable, started).await;
    replica.terminate().await;
    seconds
}

/// Leaves this guest's Node alone in the cluster, tainted.
async fn wait_in_line(options: &Options, world: &World, guest: &Guest) -> Usable {
    world.clear_nodes().await;
    world.kubelet(guest).register().await;
    Usable::watch(world, 1, options.cut_off).await
}

async fn until_done(usable: Usable, started: Instant) -> f64 {
    let done = usable.since().await.into_values().next().expect("the Node is done in time");
    (done - started).as_secs_f64()
}
