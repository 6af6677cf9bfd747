//! One replica writes at a time. The API server's audit log is the witness.

use std::time::Duration;

use harness::{Kubelet, Link, Replica, Scenario, Write, keys};
use jiff::Timestamp;
use proxmox_simulator::Endpoint;
use tokio::time::sleep;

use super::{LONG_GRACE, Stage, VM, assert_waited, deleted_by, seed, until_asked, until_label};
use crate::common::scenario;

const LEASE_DURATION: Duration = Duration::from_secs(15);
const LEADER: &str = "proxmox_node_webhook_leader";

/// Two replicas, of which `old` leads.
struct Pair {
    old: Replica,
    new: Replica,
    kubelet: Kubelet,
    s: Scenario,
}

impl Pair {
    async fn new() -> Self {
        let s = scenario().build().await;
        let vm = seed(s.pve());
        let old = s.replica().behind_proxy().start().await;
        s.until_leading(&old).await;
        let new = s.start().await;
        Self { kubelet: s.join("w1", &vm).await, old, new, s }
    }

    /// Returns how long after `mishap` the other replica took the Lease.
    async fn hand_over(&self, mishap: impl AsyncFnOnce(&Replica)) -> Duration {
        let struck = with_work(&self.s, async {
            until_asked(self.s.pve(), Endpoint::Resources, 6).await;
            let struck = Timestamp::now();
            mishap(&self.old).await;
            self.s.until_leading(&self.new).await;
            struck
        })
        .await;
        self.s.pve().migrate(VM, "pve1");
        until_label(&self.kubelet, keys::ZONE, Some("pve1")).await;
        let gap = self.taken_over().duration_since(struck).unsigned_abs();
        println!("taken over after {gap:?}");
        gap
    }

    fn taken_over(&self) -> Timestamp {
        stored(&self.s, &self.new, "leases")[0].at
    }

    fn assert_never_two_writers(&self) {
        let taken_over = self.taken_over();
        let (old, new) = (stored(&self.s, &self.old, "nodes"), self.s.node_writes(&self.new));
        assert!(!old.is_empty() && old.iter().all(|it| it.at < taken_over), "{old:?}");
        assert!(!new.is_empty() && new.iter().all(|it| it.at > taken_over), "{new:?}");
    }

    fn assert_the_lease_ran_out(&self, gap: Duration) {
        let renewed = stored(&self.s, &self.old, "leases").pop().expect("a renewal");
        assert_waited(renewed.at, self.taken_over(), LEASE_DURATION);
        assert!(gap < LEASE_DURATION * 2, "{gap:?}");
    }

    /// `old` is back: it follows while there is work, and can lead again.
    async fn see_the_old_leader_follow(&self) {
        self.old.until_logged("lost the Lease").await;
        with_work(&self.s, until_asked(self.s.pve(), Endpoint::Resources, 12)).await;
        self.assert_never_two_writers();
        assert_eq!(self.old.metrics().await.find(LEADER, &[]), Some(0.0));
        assert_eq!(self.new.metrics().await.find(LEADER, &[]), Some(1.0));

        self.new.terminate().await;
        self.s.pve().destroy(VM);
        deleted_by(&self.s, &self.old, &self.kubelet).await;
    }
}

fn stored(s: &Scenario, replica: &Replica, resource: &str) -> Vec<Write> {
    let writes = s.writes(replica).into_iter();
    writes.filter(|write| write.resource == resource && write.status < 300).collect()
}

/// Keeps resizing the VM, so that whoever thinks it leads has something to write.
async fn with_work<T>(s: &Scenario, task: impl Future<Output = T>) -> T {
    let mut task = std::pin::pin!(task);
    loop {
        s.pve().edit(VM, |guest| guest.cores += 1);
        if let Ok(done) = tokio::time::timeout(Duration::from_secs(1), &mut task).await {
            return done;
        }
    }
}

#[tokio::test]
async fn a_killed_leader_is_replaced_when_its_lease_runs_out() {
    let pair = Pair::new().await;
    let gap = pair.hand_over(async |old| old.kill()).await;
    pair.assert_the_lease_ran_out(gap);
    pair.assert_never_two_writers();
}

#[tokio::test]
async fn a_leader_that_is_cut_off_is_replaced_and_comes_back_as_a_follower() {
    let pair = Pair::new().await;
    let gap = pair.hand_over(async |old| old.set_link(Link::Silent)).await;
    pair.assert_the_lease_ran_out(gap);
    assert!(pair.old.log().contains("lost the Lease"), "it stops before another starts");
    pair.old.set_link(Link::Up);
    pair.see_the_old_leader_follow().await;
}

#[tokio::test]
async fn a_leader_that_was_frozen_writes_nothing_when_it_wakes() {
    let pair = Pair::new().await;
    let gap = pair.hand_over(async |old| old.signal("STOP")).await;
    pair.assert_the_lease_ran_out(gap);
    pair.old.signal("CONT");
    pair.see_the_old_leader_follow().await;
}

#[tokio::test]
async fn sigterm_releases_the_lease() {
    let pair = Pair::new().await;
    let gap = pair.hand_over(async |old| assert!(old.terminate().await.success())).await;
    assert!(pair.old.log().contains("released the Lease"));
    assert!(gap < LEASE_DURATION / 2, "{gap:?}");
    pair.assert_never_two_writers();
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stops_writing_although_it_could() {
    let stage = Stage::new().await;
    let (s, namespace) = (&stage.s, stage.s.namespace());
    let bindings =
        format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings");
    s.admin().delete(&bindings).await.success();
    with_work(s, sleep(LEASE_DURATION + Duration::from_secs(4))).await;

    let renewed = stored(s, &stage.replica, "leases").pop().expect("a renewal").at;
    let written = s.node_writes(&stage.replica).pop().expect("a write").at;
    assert!(renewed < written && written < renewed + LEASE_DURATION, "{renewed} {written}");
    assert!(stage.replica.log().contains("compare our RBAC with the chart's"));
}

#[tokio::test]
async fn a_new_leader_starts_the_grace_again() {
    let stage = Stage::with_long_grace().await;
    let next = stage.s.replica().start().await;
    stage.pve().destroy(VM);
    stage.kubelet.until_event("DeletionPending").await;
    sleep(LONG_GRACE / 4).await;
    stage.replica.terminate().await;

    let deleted = deleted_by(&stage.s, &next, &stage.kubelet).await;
    assert_waited(stored(&stage.s, &next, "leases")[0].at, deleted, LONG_GRACE);
}
