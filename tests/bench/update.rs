//! An UPDATE that needs no patch, with no network: the product's own source, compiled in here.

#[path = "../../src/admission/prefilter.rs"]
mod prefilter;
#[path = "../../src/admission/response.rs"]
mod response;

use std::hint::black_box;
use std::time::Instant;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Options;
use crate::report::{Report, Target, percentile};
use crate::world::World;

const ROUNDS: usize = 2000;

pub async fn measure(options: &Options, report: &mut Report) {
    let body = cordon_review(options).await.to_string().into_bytes();
    // What `Webhook::review` does with such a body.
    let handle = |body: &[u8]| {
        let prefilter = prefilter::Prefilter::parse(body).expect("a review");
        assert!(prefilter.needs_no_patch(harness::keys::BINDING));
        black_box((response::Response::to(prefilter.uid()).encode(), prefilter.operation()));
    };
    // The cheapest parse there is: it checks the syntax and builds nothing.
    let skip = |body: &[u8]| {
        black_box(serde_json::from_slice::<IgnoredAny>(body).expect("JSON"));
    };
    let (mut ours, mut floor) = (Vec::new(), Vec::new());
    for _ in 0..options.runs {
        let (handled, skipped): (Vec<_>, Vec<_>) =
            (0..ROUNDS).map(|_| (microseconds(handle, &body), microseconds(skip, &body))).unzip();
        ours.push(percentile(&handled, 50));
        floor.push(percentile(&skipped, 50));
    }
    let measure = format!("Parse and discard a review of {} KB", body.len() / 1000);
    let floor = report.add(measure, "µs", floor).median;
    report
        .add("Answer an UPDATE that needs no patch", "µs", ours)
        .target(Target::AtMost(1.5 * floor));
}

fn microseconds(work: impl Fn(&[u8]), body: &[u8]) -> f64 {
    let started = Instant::now();
    work(black_box(body));
    started.elapsed().as_secs_f64() * 1e6
}

/// Around two revisions of a Node that the API server has stored.
async fn cordon_review(options: &Options) -> Value {
    let world = World::new(options, 1).await;
    let _replica = world.start().await;
    let kubelet = world.kubelet(&world.guests[0]);
    kubelet.register().await;
    let old = kubelet.until_initialized().await;
    let new = kubelet.patch(json!({"spec": {"unschedulable": true}})).await.node();
    harness::review(&new.0, Some(&old.0))
}
