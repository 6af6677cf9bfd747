//! The model test: the real policy, inventory and controller, driven through random histories on a
//! virtual clock. Proxmox is the simulator's core, and the API server a map that judges each write.

mod api;
mod history;
mod oracle;
mod replica;
mod site;

use std::sync::atomic::{AtomicU64, Ordering};

use history::History;

use crate::testing::paused_runtime;

/// What the histories came to, to show that they reach the writes that are judged.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub provider_ids: u64,
    pub deletions: u64,
    pub rebindings: u64,
}

fn from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn play(seed: u64) -> Result<Tally, String> {
    paused_runtime().block_on(async { History::new(seed).play().await })
}

#[test]
fn no_history_deletes_a_living_node_or_writes_a_wrong_id_and_all_converge() {
    let (first, count) = (from_environment("FIRST_SEED", 0), from_environment("HISTORIES", 60));
    let (next, tally) = (AtomicU64::new(first), parking_lot::Mutex::new(Tally::default()));
    let started = std::time::Instant::now();
    let work = || {
        while let Some(seed) =
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|it| *it < first + count)
        {
            let one = play(seed).unwrap_or_else(|story| {
                next.store(first + count, Ordering::Relaxed);
                panic!("{story}\nreplay with: make model FIRST_SEED={seed} HISTORIES=1")
            });
            let mut tally = tally.lock();
            tally.provider_ids += one.provider_ids;
            tally.deletions += one.deletions;
            tally.rebindings += one.rebindings;
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let tally = tally.into_inner();
    println!("{count} histories in {:.0?}: {tally:?}", started.elapsed());
    let least = count / 20;
    assert!(tally.provider_ids >= least && tally.deletions >= least && tally.rebindings >= least);
}
