use super::*;

fn running() -> Scene {
    Scene::new().with_guest(101, ListedStatus::Running, config(Some(UUID)))
}

#[test]
fn a_known_running_guest_costs_admission_one_read() {
    let mut scene = running();
    let node = scene.register().applied_to(&scene.node);
    assert_eq!(node.provider_id.as_deref(), Some("proxmox://lab/101"));
    assert_eq!(scene.asked, [Need::Config(id(101))]);
}

#[test]
fn a_complete_node_costs_the_controller_nothing() {
    let mut scene = running();
    scene.node = scene.register().applied_to(&scene.node);
    scene.node.ready = true;
    scene.node.addresses = vec![Address { kind: "InternalIP".into(), address: "192.0.2.1".into() }];
    assert_eq!(scene.reconcile_after(0).changes, []);
    assert_eq!(scene.asked, []);
}

#[test]
fn the_listing_does_not_prove_a_guest_running_while_another_region_is_unread() {
    let mut scene = running();
    scene.other_regions.push("west".into());
    scene.register();
    assert_eq!(scene.asked, [Need::Config(id(101)), Need::Power(id(101))]);
}

#[test]
fn the_snapshot_alone_gives_labels_and_nothing_that_needs_proof() {
    let mut scene = Scene { live_config: Some(Fact::Unknown("timeout".into())), ..running() };
    let node = scene.register().applied_to(&scene.node);
    assert_eq!(node.label(keys::ZONE), Some("pve1"));
    assert_eq!((node.provider_id, node.annotations.len()), (None, 0));
}

#[test]
fn a_size_that_came_from_the_snapshot_is_corrected_later() {
    let void = Binding { guest: id(7), uuid: Uuid::parse(OTHER_UUID) };
    for binding in [None, Some(void)] {
        let mut outage = Scene { live_config: Some(Fact::Unknown("timeout".into())), ..running() };
        let resized = GuestConfig { cpus: Some(6), ..config(Some(UUID)) };
        let mut scene = Scene::new().with_guest(101, ListedStatus::Running, resized);
        scene.node = outage.register().applied_to(&outage.node);
        scene.node.annotations.extend(binding.map(|it| (keys::BINDING.into(), it.encode())));
        let node = scene.reconcile_after(0).applied_to(&scene.node);
        assert_eq!(node.label(keys::INSTANCE_TYPE), Some("6VCPU-8GB"));
    }
}

#[test]
fn a_place_that_came_from_a_duplicate_in_another_region_is_corrected_later() {
    let place_after = |region: &str| {
        let mut scene = running();
        scene.other_regions.push("west".into());
        for (keys, value) in [
            (&[keys::REGION, keys::VENDOR_REGION][..], region),
            (&[keys::HOST, keys::ZONE, keys::VENDOR_ZONE], "west1"),
        ] {
            scene.node.labels.extend(keys.iter().map(|key| (key.to_string(), value.into())));
        }
        let node = scene.reconcile_after(0).applied_to(&scene.node);
        [keys::REGION, keys::ZONE].map(|key| node.label(key).unwrap().to_owned())
    };
    assert_eq!(place_after("west"), ["lab", "pve1"]);
    assert_eq!(place_after("not-configured"), ["not-configured", "pve1"]);
}

#[test]
fn provider_id_waits_for_the_first_scan() {
    let mut scene = running();
    scene.cluster.scanned = false;
    let node = scene.register().applied_to(&scene.node);
    assert_eq!((node.label(keys::ZONE), node.provider_id.as_deref()), (Some("pve1"), None));
}

#[test]
fn a_live_reading_overrules_the_snapshot() {
    let successor = Fact::Live(Some(Arc::new(config(Some(OTHER_UUID)))));
    let decision = Scene { live_config: Some(successor), ..running() }.register();
    assert_eq!((decision.state, decision.changes.len()), (NodeState::Unmatched, 0));
}

#[test]
fn an_incomplete_search_is_not_absence() {
    let mut scene = Scene { search_result: Fact::Unknown("595".into()), ..Scene::new() };
    scene.node.taints.push(Taint { key: keys::UNINITIALIZED.into(), ..Taint::default() });
    for seconds in [0, 3600] {
        let decision = scene.reconcile_after(seconds);
        assert_eq!((decision.state, decision.changes.len()), (NodeState::Unknown, 0));
    }
    scene.search_result = Fact::Live(());
    assert_eq!(scene.reconcile_after(0).changes, []);
    assert_eq!(scene.reconcile_after(120).applied_to(&scene.node).taints, []);
}

#[test]
fn a_silent_holder_keeps_its_guest_for_the_grace() {
    let mut scene = running();
    let holder = Node { name: "w0".into(), created: Some(1), ..running().bound_to(101).node };
    scene.node_index.put(holder, scene.now);
    assert!(holds(&scene.reconcile_after(59), Code::GuestHeld));
    assert_eq!(scene.reconcile_after(1).state, NodeState::Bound);
}

#[test]
fn the_younger_of_two_holders_loses_all_that_we_wrote() {
    let mut scene = running();
    scene.node = Node { created: Some(2), ..scene.register().applied_to(&scene.node) };
    scene.node.taints.push(Taint { key: keys::SHUTDOWN.into(), ..Taint::default() });
    let older = Node { name: "w0".into(), created: Some(1), ready: true, ..scene.node.clone() };
    scene.node_index.put(older, scene.now);
    let node = scene.reconcile_after(0).applied_to(&scene.node);
    assert_eq!((node.labels.len(), node.annotations.len(), node.taints.len()), (0, 0, 0));
}

#[test]
fn annotations_of_a_later_release_are_left_alone() {
    let mut scene = running();
    scene.node.annotations.insert(keys::BINDING.into(), r#"{"version":2,"guest":"?"}"#.into());
    let decision = scene.reconcile_after(0);
    assert!(holds(&decision, Code::NewerFormat) && decision.changes.is_empty());
}
