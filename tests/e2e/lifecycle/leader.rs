//! One replica writes at a time. The API server's audit log is the witness.

use std::time::Duration;

use harness::{Kubelet, Link, Replica, Scenario, Write, eventually, keys, until_in_time};
use jiff::Timestamp;
use proxmox_simulator::Endpoint;
use serde_json::json;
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
        // Else the other replica offers itself as the successor, and that is a write too.
        eventually("the leader has no trouble", async || {
            let lease = s.admin().get(&s.lease_path()).await.success();
            lease["metadata"]["annotations"]["proxmox-node-webhook/leader-unfit"].is_null()
        })
        .await;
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

fn role_bindings(s: &Scenario) -> String {
    format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}/rolebindings", s.namespace())
}

/// Waits for two renewals, as one may have begun earlier.
async fn until_renewed(stage: &Stage) {
    let renewals = || stored(&stage.s, &stage.replica, "leases").len();
    let goal = renewals() + 2;
    eventually("the Lease is renewed twice", async || renewals() >= goal).await;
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
    let s = &stage.s;
    s.admin().delete(&role_bindings(s)).await.success();
    with_work(s, sleep(LEASE_DURATION + Duration::from_secs(4))).await;

    let renewed = stored(s, &stage.replica, "leases").pop().expect("a renewal").at;
    let written = s.node_writes(&stage.replica).pop().expect("a write").at;
    assert!(renewed < written && written < renewed + LEASE_DURATION, "{renewed} {written}");
    assert!(stage.replica.log().contains("compare our RBAC with the chart's"));
}

#[tokio::test]
async fn a_renewal_needs_no_read() {
    let stage = Stage::new().await;
    let s = &stage.s;
    let product = s.api_server().client(&s.token().await);
    // The product never lists here; that right only shows when the role is in force.
    let kept = s.grant_on_leases(&["list", "update"]).await;
    let others = format!("{}?fieldSelector=metadata.name!={kept}", role_bindings(s));
    s.admin().delete(&others).await.success();
    eventually("reading is refused", async || product.get(&s.lease_path()).await.status == 403)
        .await;

    until_renewed(&stage).await;
}

#[tokio::test]
async fn a_leader_outlasts_an_edited_or_deleted_lease_but_yields_to_another_holder() {
    let stage = Stage::new().await;
    let (admin, lease) = (stage.s.admin(), stage.s.lease_path());
    admin.patch(&lease, &json!({"metadata": {"labels": {"team": "a"}}})).await.success();
    until_renewed(&stage).await;
    assert_eq!(admin.get(&lease).await.success()["metadata"]["labels"]["team"], "a");

    admin.delete(&lease).await.success();
    until_renewed(&stage).await;
    assert!(!stage.replica.log().contains("lost the Lease"));

    let taken = Timestamp::now();
    admin.patch(&lease, &json!({"spec": {"holderIdentity": "another"}})).await.success();
    stage.replica.until_logged("lost the Lease").await;
    stage.s.until_leading(&stage.replica).await;
    let regained = admin.get(&lease).await.success()["spec"]["acquireTime"].take();
    assert_waited(taken, regained.as_str().unwrap().parse().unwrap(), LEASE_DURATION);
}

#[tokio::test]
async fn a_new_leader_starts_the_grace_again() {
    until_in_time(LONG_GRACE, "the leader stops within the grace", async |grace| {
        let stage = Stage::with_grace(grace).await;
        let next = stage.s.replica().start().await;
        stage.pve().destroy(VM);
        stage.kubelet.until_event("DeletionPending").await;
        sleep(grace / 4).await;
        stage.replica.terminate().await;
        if stage.kubelet.find().await.is_none() {
            return false;
        }

        let deleted = deleted_by(&stage.s, &next, &stage.kubelet).await;
        assert_waited(stored(&stage.s, &next, "leases")[0].at, deleted, grace);
        true
    })
    .await;
}
