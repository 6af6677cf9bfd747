//! How long an operator waits for `plan`, `explain` and `doctor`.

use std::time::Instant;

use proxmox_simulator::Fault;

use crate::Options;
use crate::report::{Report, Target};
use crate::world::{World, node_name};

/// In a world where every guest is a Node, and we are not installed.
pub async fn on_the_fleet(options: &Options, world: &World, report: &mut Report) {
    let (nodes, name) = (world.guests.len(), node_name(world.guests[0].vmid));
    for args in [&["plan"][..], &["explain", &name], &["doctor"]] {
        let seconds = time(options, world, args, 0).await;
        report.add(format!("`{}`, {nodes} Nodes", args[0]), "s", seconds);
    }
}

pub async fn with_proxmox_silent(options: &Options, report: &mut Report) {
    let world = World::new(options, 100).await;
    world.scenario.pve().inject(Fault::hang());
    for (args, what) in [
        (&["plan"][..], "`plan` reports a silent Proxmox"),
        (&["doctor"], "`doctor` reports a silent Proxmox"),
        (&["explain", "absent"], "`explain` reports an unknown Node"),
    ] {
        report.add(what, "s", time(options, &world, args, 1).await).target(Target::AtMost(10.0));
    }
}

pub async fn time(options: &Options, world: &World, args: &[&str], code: i32) -> Vec<f64> {
    let mut seconds = Vec::new();
    for _ in 0..options.runs {
        let started = Instant::now();
        let output = world.scenario.cli(args).await;
        seconds.push(started.elapsed().as_secs_f64());
        assert_eq!(output.code, Some(code), "{}", output.text());
    }
    seconds
}
