//! The fifth condition of a deletion: all the others hold throughout the grace.

use super::deletion::orphan;
use super::*;

#[test]
fn an_orphan_goes_after_the_grace_and_one_more_full_check() {
    check([
        orphan("the proofs that age fastest come last")
            .reconcile()
            .holds([Code::GuestMissing, Code::DeletionPending])
            .reads("search vmid:101 kubelet-lease")
            .requeues(10)
            .after(59)
            .unchanged()
            .requeues(1)
            .after(1)
            .changes("deleted=vmid_free")
            .says("lab/101 is gone, and its VMID is free")
            .holds([])
            .reads("search relist vmid:101 kubelet-lease"),
        orphan("deletion.grace sets it")
            .settings("deletion: {grace: 5m}")
            .wait(299)
            .unchanged()
            .wait(1)
            .changes("deleted=vmid_free"),
        orphan("a preview skips it").preview().changes("deleted=vmid_free"),
    ]);
}

#[test]
fn it_starts_again_after_any_interruption() {
    let pending = |name| orphan(name).wait(50).holds([Code::GuestMissing, Code::DeletionPending]);
    let interrupted = [
        pending("one error").quorum(false).reconcile().warns(Code::ProofFailed).quorum(true),
        pending("one incomplete scan").guest(vm(102).unread()).reconcile().guest(vm(102)),
        pending("a Node that was Ready").ready().wait(2).not_ready(),
        pending("a new leader").new_leader(),
        pending("one renewal of the Lease, by a wrong clock")
            .kubelet_clock_behind(3600)
            .renews_once()
            .reconcile()
            .holds([Code::GuestMissing, Code::KubeletAlive]),
    ];
    check(interrupted.map(|scene| scene.is_deleted_after_the_grace("vmid_free")));
}

#[test]
fn a_renewal_counts_until_it_is_stale() {
    check([
        orphan("for 15 seconds, and a whole grace follows")
            .wait(50)
            .renews_once()
            .reconcile()
            .after(14)
            .holds([Code::GuestMissing, Code::KubeletAlive])
            .after(1)
            .is_deleted_after_the_grace("vmid_free"),
        orphan("a new stamp counts at the last check, however old it looks")
            .kubelet_clock_behind(3600)
            .renews_once()
            .wait(59)
            .renews_once()
            .after(1)
            .unchanged()
            .holds([Code::GuestMissing, Code::KubeletAlive])
            .after(10)
            .holds([Code::GuestMissing, Code::DeletionPending])
            .after(60)
            .changes("deleted=vmid_free"),
    ]);
}
