//! The simulator must stay as awkward as Proxmox, or the tests built on it prove nothing.

mod access;
mod guests;
mod hosts;
mod https;
mod load;

use std::time::Duration;

use proxmox_simulator::{Builder, Guest, Reply, Request, Simulator};
use serde_json::Value;
use tokio::time::Instant;

const LISTING: &str = "/cluster/resources?type=vm";
const CONFIG: &str = "/nodes/pve2/qemu/101/config?current=1";
const STATUS: &str = "/nodes/pve2/qemu/101/status/current";
const AGENT: &str = "/nodes/pve2/qemu/101/agent/network-get-interfaces";
const NEXT_ID: &str = "/cluster/nextid?vmid=101";
const UUID: &str = "3F0C9A52-7B1E-4C55-9D20-6A8E41B7C903";

fn worker() -> Guest {
    Guest::vm(101).name("worker-1").host("pve2").uuid(UUID)
}

fn with_worker(builder: Builder) -> Simulator {
    let pve = builder.build();
    pve.seed(worker());
    pve
}

fn lab() -> Simulator {
    with_worker(Simulator::builder())
}

async fn send(pve: &Simulator, request: Request) -> Reply {
    pve.handle("pve1", request).await.unwrap()
}

async fn get_via(pve: &Simulator, via: &str, path: &str) -> Reply {
    pve.handle(via, Request::get(path).default_token()).await.unwrap()
}

async fn get(pve: &Simulator, path: &str) -> Reply {
    get_via(pve, "pve1", path).await
}

async fn data(pve: &Simulator, path: &str) -> Value {
    let reply = get(pve, path).await;
    assert_eq!(reply.status, 200, "{path}: {}", reply.reason);
    reply.data()
}

/// The guest's row in the listing, or null.
async fn row(pve: &Simulator, vmid: u32) -> Value {
    let rows = data(pve, LISTING).await;
    rows.as_array().unwrap().iter().find(|row| row["vmid"] == vmid).cloned().unwrap_or_default()
}

async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// The result, and the milliseconds that it took.
async fn timed<T>(work: impl Future<Output = T>) -> (T, u128) {
    let start = Instant::now();
    (work.await, start.elapsed().as_millis())
}

fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}
