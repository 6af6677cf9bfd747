//! How long the Lease is without a working holder.

use std::time::{Duration, Instant};

use harness::{Link, Replica};
use tokio::time::sleep;

use crate::Options;
use crate::report::{Report, Target};
use crate::world::World;

/// The leader renews every 2 s, so runs are spread over that period.
const RENEWAL_PERIOD: Duration = Duration::from_secs(2);

pub async fn measure(options: &Options, report: &mut Report) {
    let world = World::new(options, 100).await;
    let mishaps: [(_, fn(&Replica), _); 3] = [
        ("is killed", |leader| leader.kill(), 20.0),
        ("is cut off", |leader| leader.set_link(Link::Silent), 20.0),
        ("gets SIGTERM", |leader| leader.signal("TERM"), 2.0),
    ];
    for (what, mishap, most) in mishaps {
        let mut gaps = Vec::new();
        for run in 0..options.runs {
            let delay = RENEWAL_PERIOD * u32::from(run) / u32::from(options.runs);
            gaps.push(gap(&world, delay, mishap).await.as_secs_f64());
        }
        report
            .add(format!("Takeover after the leader {what}"), "s", gaps)
            .target(Target::AtMost(most));
    }
}

async fn gap(world: &World, delay: Duration, mishap: fn(&Replica)) -> Duration {
    let scenario = &world.scenario;
    let leader = scenario.replica().behind_proxy().start().await;
    scenario.until_leading(&leader).await;
    let follower = scenario.replica().start().await;
    sleep(RENEWAL_PERIOD + delay).await;

    let struck = Instant::now();
    mishap(&leader);
    scenario.until_leading(&follower).await;
    let gap = struck.elapsed();
    follower.terminate().await;
    gap
}
