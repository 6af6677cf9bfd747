use super::*;

/// A silent, bound Node whose VMID is free. Each test spoils one thing.
fn orphan() -> Scene {
    Scene::new().bound_to(101)
}

#[track_caller]
fn assert_kept(mut scene: Scene, code: Code) {
    for seconds in [0, 61, 61] {
        let decision = scene.reconcile_after(seconds);
        assert_eq!(decision.deletes(), None);
        assert!(holds(&decision, code), "{:?}", decision.held);
    }
}

fn renewal(stamp: i64) -> Fact<Option<LeaseRenewal>> {
    Fact::Live(Some(LeaseRenewal { stamp, age: Duration::from_secs(3600) }))
}

#[test]
fn an_orphan_goes_after_the_grace_and_one_more_full_check() {
    let mut scene = orphan();
    assert!(holds(&scene.reconcile_after(0), Code::DeletionPending));
    assert_eq!(scene.reconcile_after(59).deletes(), None);
    assert_eq!(scene.reconcile_after(1).deletes(), Some("vmid_free"));
    let last = [Need::Search { relist: true }, Need::VmidUse(id(101)), Need::KubeletLease];
    assert!(scene.asked.ends_with(&last), "{:?}", scene.asked);
}

#[test]
fn condition_1_needs_a_binding_or_provider_id_of_a_configured_region() {
    assert_kept(Scene::new(), Code::NotBound);

    let mut rebuilt = orphan();
    rebuilt.node.system_uuid = Uuid::parse(OTHER_UUID);
    assert_kept(rebuilt, Code::NotBound);

    let mut declared = orphan();
    declared.node.labels.insert(keys::BARE_METAL.into(), "true".into());
    assert_kept(declared, Code::NotBound);

    let mut elsewhere = Scene::new();
    elsewhere.node.provider_id = Some("proxmox://old/101".into());
    assert_kept(elsewhere, Code::RegionUnknown);
}

#[test]
fn condition_2_needs_a_silent_kubelet_whatever_its_clock_says() {
    let mut ready = orphan();
    ready.node.ready = true;
    assert_kept(ready, Code::NodeReady);
    assert_kept(Scene { lease: Fact::Unknown("403".into()), ..orphan() }, Code::ProofFailed);

    let mut skewed = Scene { lease: renewal(1), ..orphan() };
    skewed.reconcile_after(0);
    skewed.lease = renewal(2);
    assert!(holds(&skewed.reconcile_after(60), Code::KubeletAlive));
    assert!(holds(&skewed.reconcile_after(10), Code::DeletionPending));
    assert!(skewed.reconcile_after(60).deletes().is_some());
}

#[test]
fn condition_3_needs_proof_from_a_quorate_host() {
    let taken_by = |config| Fact::Live(VmidUse::Guest(Kind::Vm, Arc::new(config)));
    let locked = GuestConfig { lock: Some("rollback".into()), ..config(Some(OTHER_UUID)) };
    assert_kept(
        Scene { vmid_use: Fact::Unknown("no quorum".into()), ..orphan() },
        Code::ProofFailed,
    );
    for vmid_use in [
        Fact::Live(VmidUse::Hidden),
        taken_by(locked),
        taken_by(config(None)),
        taken_by(config(Some(UUID))),
    ] {
        assert_kept(Scene { vmid_use, ..orphan() }, Code::GuestExists);
    }

    let mut without_corosync = orphan().with_guest(7, ListedStatus::Other, config(None));
    without_corosync.cluster.hosts.insert("pve2".into(), true);
    assert_kept(without_corosync, Code::ProofFailed);

    let mut reused = Scene { vmid_use: taken_by(config(Some(OTHER_UUID))), ..orphan() };
    reused.reconcile_after(0);
    assert_eq!(reused.reconcile_after(60).deletes(), Some("vmid_reused"));
}

#[test]
fn condition_4_needs_a_complete_scan_without_the_uuid() {
    assert_kept(
        Scene { search_result: Fact::Unknown("595".into()), ..orphan() },
        Code::ScanIncomplete,
    );
    let duplicates = [102, 103].into_iter().fold(orphan(), |scene, vmid| {
        scene.with_guest(vmid, ListedStatus::Stopped, config(Some(UUID)))
    });
    assert_kept(duplicates, Code::GuestExists);

    let mut restoring = orphan();
    restoring.cluster.restoring = Some(102);
    for seconds in [0, 3599] {
        assert!(holds(&restoring.reconcile_after(seconds), Code::RestoreRunning));
    }
    assert!(holds(&restoring.reconcile_after(1), Code::DeletionPending));
}

#[test]
fn condition_5_starts_the_grace_again_after_any_error() {
    let mut scene = orphan();
    scene.reconcile_after(0);
    scene.vmid_use = Fact::Unknown("timeout".into());
    scene.reconcile_after(50);
    scene.vmid_use = Fact::Live(VmidUse::Free);
    assert_eq!([10, 59].map(|seconds| scene.reconcile_after(seconds).deletes()), [None, None]);
    assert!(scene.reconcile_after(1).deletes().is_some());
}

#[test]
fn condition_6_needs_the_settings_and_the_cap_to_allow_it() {
    let mut disabled = orphan();
    disabled.policy.settings.deletion.enabled = false;
    assert_kept(disabled, Code::DeletionDisabled);
    for role in keys::CONTROL_PLANE_ROLES {
        let mut entry = orphan();
        entry.node.labels.insert(role.into(), String::new());
        assert_kept(entry, Code::ControlPlaneKept);
    }

    let mut capped = orphan();
    capped.capped_until = Some(capped.now + Duration::from_secs(90));
    capped.reconcile_after(0);
    let waiting = capped.reconcile_after(60);
    assert!(holds(&waiting, Code::DeletionCapped) && waiting.deletes().is_none());
    assert_eq!(waiting.requeue_at, capped.capped_until.take());
    assert!(capped.reconcile_after(30).deletes().is_some());
}
