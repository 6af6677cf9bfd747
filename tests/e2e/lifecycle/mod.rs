//! The controller over a Node's life: labels that follow, taints, deletion, and who may write.

mod cap;
mod deleted;
mod dry_run;
mod faults;
mod following;
mod grace;
mod kept;
mod leader;
mod rebound;
mod reinstalled;
mod taints;
mod writes;

use std::collections::BTreeSet;
use std::time::Duration;

use harness::{Kubelet, Node, Proxmox, Replica, Scenario, ScenarioBuilder, Write, eventually};
use jiff::Timestamp;
use proxmox_simulator::{Endpoint, Guest};
use serde_json::json;

use crate::common::{PAST_GRACE, scenario, until_label};

/// The VM of a [`Stage`]'s Node. It starts on `pve2`, and the product asks `pve1`.
const VM: u32 = 101;
/// A scenario's `deletion.grace`.
const GRACE: Duration = Duration::from_secs(2);
/// Usually leaves a test the time to step in. See [`harness::until_in_time`].
const LONG_GRACE: Duration = Duration::from_secs(4);
const OTHER_UUID: &str = "0d15ea5e-7c1b-4e0a-9f55-3b8a6d2c4e71";

/// A running product, and one bound Node that is not Ready and has no Lease.
struct Stage {
    replica: Replica,
    kubelet: Kubelet,
    s: Scenario,
}

impl Stage {
    async fn new() -> Self {
        Self::of(scenario()).await
    }

    async fn of(builder: ScenarioBuilder) -> Self {
        Self::on(builder.build().await).await
    }

    async fn with_grace(grace: Duration) -> Self {
        Self::of(scenario().config(json!({"deletion": {"grace": format!("{grace:?}")}}))).await
    }

    async fn on(s: Scenario) -> Self {
        let vm = seed(s.pve());
        let replica = s.start().await;
        Self { kubelet: s.join("w1", &vm).await, replica, s }
    }

    fn pve(&self) -> &Proxmox {
        self.s.pve()
    }

    /// One more Node like the first, on a new VM.
    async fn join(&self, guest: Guest) -> Kubelet {
        self.s.join(&format!("vm{}", guest.vmid), &self.pve().seed(guest)).await
    }

    /// Destroys the VM under a Ready Node, so that the test chooses when the grace can begin.
    async fn destroy_while_ready(&self) -> Guest {
        self.kubelet.ready().await;
        // A write of the product's shows that it has seen all earlier ones.
        self.pve().resize(VM, 7, 1024);
        until_label(&self.kubelet, harness::keys::INSTANCE_TYPE, Some("7VCPU-1GB")).await;
        let backup = self.pve().destroy(VM);
        self.kubelet.until_event("GuestMissing").await;
        backup
    }

    async fn destroy_and_see_deleted(&self) {
        let destroyed = Timestamp::now();
        self.pve().destroy(VM);
        assert_waited(destroyed, self.until_deleted().await, GRACE);
    }

    /// Returns when the API server got the product's request.
    async fn until_deleted(&self) -> Timestamp {
        deleted_by(&self.s, &self.replica, &self.kubelet).await
    }
}

/// Seeds [`VM`], and a bystander: a listing with no guest at all proves nothing.
fn seed(pve: &Proxmox) -> Guest {
    pve.seed(Guest::vm(100));
    let hosts = pve.hosts();
    pve.seed(Guest::vm(VM).host(hosts.get(1).unwrap_or(&hosts[0])))
}

async fn until_write(
    s: &Scenario,
    replica: &Replica,
    kubelet: &Kubelet,
    verb: &str,
    status: u64,
) -> Write {
    eventually(&format!("the product's {verb} is answered with {status}"), async || {
        let writes = s.node_writes(replica);
        let fits =
            |it: &&Write| it.name == kubelet.name() && it.verb == verb && it.status == status;
        writes.iter().find(fits).cloned().ok_or(writes)
    })
    .await
}

async fn deleted_by(s: &Scenario, replica: &Replica, kubelet: &Kubelet) -> Timestamp {
    kubelet.until_deleted().await;
    until_write(s, replica, kubelet, "delete", 200).await.at
}

/// The product gives this reason, and the Node outlasts the grace.
async fn assert_kept_for(kubelet: &Kubelet, reason: &str) -> harness::Event {
    let event = kubelet.until_event(reason).await;
    assert_kept(kubelet).await;
    event
}

async fn assert_kept(kubelet: &Kubelet) {
    let uid = kubelet.node().await.uid().to_owned();
    kubelet.stays(PAST_GRACE, "the Node is kept", |node| node.uid() == uid).await;
}

async fn until_taint(kubelet: &Kubelet, key: &str) -> Node {
    kubelet.until(&format!("the Node has {key}"), |node| node.has_taint(key)).await
}

/// Waits for so many more requests to `endpoint`.
async fn until_asked(pve: &Proxmox, endpoint: Endpoint, times: usize) {
    let count = || pve.traffic().by_endpoint.get(&endpoint).copied().unwrap_or_default();
    let goal = count() + times;
    eventually(&format!("{endpoint:?} is asked {times} times"), async || count() >= goal).await;
}

async fn count_events(kubelet: &Kubelet, reason: &str) -> usize {
    kubelet.events().await.iter().filter(|event| event.reason == reason).count()
}

async fn assert_no_event_repeats(kubelet: &Kubelet) {
    let events = kubelet.events().await;
    let distinct: BTreeSet<_> = events.iter().map(|event| (&event.reason, &event.note)).collect();
    assert_eq!(distinct.len(), events.len(), "{events:#?}");
}

#[track_caller]
fn assert_waited(from: Timestamp, to: Timestamp, least: Duration) {
    assert!(to >= from + least, "{:#} passed, and not {least:?}", to.duration_since(from));
}
