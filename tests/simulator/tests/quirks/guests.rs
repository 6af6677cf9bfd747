use proxmox_simulator::{Agent, Version};
use serde_json::json;

use super::*;

#[tokio::test(start_paused = true)]
async fn the_listing_has_every_kind_of_guest_in_text_order() {
    let pve = lab();
    pve.seed(Guest::lxc(200));
    pve.seed(Guest::vm(1010).template());
    pve.seed(Guest::vm(1000).sockets(2).tags(&["k8s", "prod"]).pool("k8s"));
    let rows = data(&pve, LISTING).await;
    assert_eq!(column(&rows, "id"), json!(["qemu/1000", "qemu/101", "qemu/1010", "lxc/200"]));
    assert_eq!(column(&rows, "name"), json!(["VM 1000", "worker-1", "VM 1010", "CT200"]));
    assert_eq!(column(&rows, "template"), json!([0, 0, 1, 0]));
    assert_eq!(column(&rows, "maxcpu"), json!([8, 4, 4, 4]));
    assert_eq!([&rows[0]["tags"], &rows[0]["pool"]], ["k8s;prod", "k8s"]);
}

#[tokio::test(start_paused = true)]
async fn statistics_lag_but_host_lock_and_tags_do_not() {
    let pve = Simulator::builder().build();
    pve.create(worker());
    let new =
        json!({"vmid": 101, "id": "qemu/101", "type": "qemu", "node": "pve2", "status": "unknown"});
    assert_eq!(row(&pve, 101).await, new);

    pass(13).await;
    pve.stop(101);
    pve.migrate(101, "pve3");
    pve.retag(101, &["new"]);
    pve.lock(101, "backup");
    let lagging = row(&pve, 101).await;
    assert_eq!([&lagging["node"], &lagging["tags"], &lagging["lock"]], ["pve3", "new", "backup"]);
    assert_eq!((&lagging["status"], &lagging["uptime"]), (&json!("running"), &json!(10)));

    pass(7).await;
    assert_eq!(row(&pve, 101).await["status"], "stopped");
}

#[tokio::test(start_paused = true)]
async fn without_a_cycle_nothing_lags() {
    let pve = with_worker(Simulator::builder().statistics_cycle(Duration::ZERO));
    assert_eq!(row(&pve, 101).await["uptime"], 3600);
    pve.reboot(101);
    assert_eq!(row(&pve, 101).await["uptime"], 0);
    pass(2).await;
    assert_eq!(row(&pve, 101).await["uptime"], 2);
}

#[tokio::test(start_paused = true)]
async fn a_reused_vmid_shows_its_predecessor_at_first() {
    let pve = lab();
    let old = pve.destroy(101);
    assert_eq!(data(&pve, NEXT_ID).await, "101");
    let new = pve.create(Guest::vm(101).name("database"));
    assert_ne!((new.uuid, new.incarnation), (old.uuid, old.incarnation));
    assert_eq!(row(&pve, 101).await["name"], "worker-1");
    pve.publish_statistics();
    assert_eq!(row(&pve, 101).await["name"], "database");
}

#[test]
fn generated_uuids_repeat_only_in_an_equal_cluster() {
    let first = |builder: Builder| builder.build().create(Guest::vm(100)).uuid.unwrap();
    let usual = first(Simulator::builder());
    assert_eq!(usual.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    assert_eq!(usual, first(Simulator::builder()));
    assert_ne!(usual, first(Simulator::builder().name("other")));
    assert_ne!(usual, first(Simulator::builder().uuid_seed(1)));
}

#[tokio::test(start_paused = true)]
async fn shapes_differ_by_version() {
    let missing = "Configuration file 'nodes/pve1/qemu-server/101.conf' does not exist";
    for version in Version::ALL {
        let pve = with_worker(Simulator::builder().version(version));
        let memory = if version == Version::Pve7 { json!(8192) } else { json!("8192") };
        assert_eq!(data(&pve, CONFIG).await["memory"], memory);
        assert_eq!(row(&pve, 101).await["memhost"].is_u64(), version == Version::Pve9);

        let elsewhere = get(&pve, "/nodes/pve1/qemu/101/config").await;
        assert_eq!((elsewhere.status, elsewhere.reason.as_str()), (500, missing));
        assert_eq!(elsewhere.body == r#"{"data":null}"#, version < Version::Pve8);
    }
}

#[tokio::test(start_paused = true)]
async fn the_sku_is_encoded_and_defaults_are_left_out() {
    let pve = Simulator::builder().build();
    pve.seed(worker().sku("c1.large").cores(1).memory_mib(512).ipconfig(0, "ip=dhcp"));
    let config = data(&pve, CONFIG).await;
    assert_eq!(config["smbios1"], format!("base64=1,sku=YzEubGFyZ2U=,uuid={UUID}"));
    assert_eq!(config["ipconfig0"], "ip=dhcp");
    assert!(["cores", "sockets", "memory", "agent"].iter().all(|key| config[key].is_null()));
}

#[tokio::test(start_paused = true)]
async fn pending_changes_show_unless_current_is_asked_for() {
    let pve = lab();
    let edited = "00000000-0000-4000-a000-000000000001";
    pve.edit_uuid(101, edited);
    pve.resize_pending(101, 16, 1024);
    let merged = data(&pve, "/nodes/pve2/qemu/101/config").await;
    assert_eq!(merged["smbios1"], format!("uuid={edited}"));
    assert_eq!(merged["cores"], 16);
    assert_eq!(data(&pve, CONFIG).await["smbios1"], format!("uuid={UUID}"));
    assert!(pve.guest(101).unwrap().has_uuid(&UUID.to_lowercase()));

    pve.reboot(101);
    assert_eq!(data(&pve, CONFIG).await["smbios1"], merged["smbios1"]);
    assert_eq!(data(&pve, STATUS).await["cpus"], 16);
}

#[tokio::test(start_paused = true)]
async fn clone_restore_and_destroy_leave_stubs_without_a_uuid() {
    let pve = lab();
    pve.begin_clone(101, 102, "copy");
    pve.begin_restore(pve.guest(101).unwrap().vmid(103));
    pve.begin_destroy(101);
    let path = |vmid| format!("/nodes/pve2/qemu/{vmid}/config");
    for (vmid, lock) in [(101, "destroyed"), (102, "clone"), (103, "create")] {
        let stub = data(&pve, &path(vmid)).await;
        assert_eq!(stub, json!({"lock": lock, "digest": stub["digest"]}));
        assert_eq!(get(&pve, &format!("/cluster/nextid?vmid={vmid}")).await.status, 400);
    }
    pve.unlock(102);
    pve.unlock(103);
    let clone = pve.guest(102).unwrap().uuid.unwrap();
    assert_ne!(clone, UUID);
    assert_eq!(data(&pve, &path(102)).await["smbios1"], format!("uuid={clone}"));
    assert_eq!(data(&pve, &path(103)).await["smbios1"], format!("uuid={UUID}"));
}

#[tokio::test(start_paused = true)]
async fn one_read_can_miss_a_migrating_guest() {
    let pve = lab();
    pve.begin_migration(101);
    assert_eq!(row(&pve, 101).await["lock"], "migrate");
    pve.miss_once(101);
    assert!(row(&pve, 101).await.is_null());
    assert_eq!(row(&pve, 101).await["node"], "pve2");
    pve.miss_once(101);
    assert_eq!(get(&pve, NEXT_ID).await.status, 200);
    assert_eq!(get(&pve, NEXT_ID).await.status, 400);

    pve.migrate(101, "pve3");
    assert!(row(&pve, 101).await["lock"].is_null());
    assert_eq!(get(&pve, CONFIG).await.status, 500);
}

#[tokio::test(start_paused = true)]
async fn paused_looks_running_and_hibernated_looks_stopped() {
    let pve = lab();
    pve.pause(101);
    pve.publish_statistics();
    let paused = data(&pve, STATUS).await;
    assert_eq!([&paused["status"], &paused["qmpstatus"]], ["running", "paused"]);
    assert_eq!(row(&pve, 101).await["status"], "paused");
    pve.hibernate(101);
    let hibernated = data(&pve, STATUS).await;
    assert_eq!([&hibernated["status"], &hibernated["lock"]], ["stopped", "suspended"]);
    pve.start(101);
    assert!(data(&pve, STATUS).await["lock"].is_null());
}

#[tokio::test(start_paused = true)]
async fn a_stopped_vm_looks_running_while_it_is_backed_up() {
    let pve = lab();
    pve.stop(101);
    pve.begin_backup(101);
    pve.publish_statistics();
    let status = data(&pve, STATUS).await;
    let shown = [&status["status"], &status["qmpstatus"], &status["lock"]];
    assert_eq!(shown, ["running", "prelaunch", "backup"]);
    assert_eq!(row(&pve, 101).await["status"], "prelaunch");
    pve.end_backup(101);
    assert_eq!(data(&pve, STATUS).await["status"], "stopped");
}

#[tokio::test(start_paused = true)]
async fn a_container_has_its_own_paths_and_keys() {
    let pve = lab();
    pve.seed(Guest::lxc(200).name("edge").addresses(&["192.0.2.30/24"]));
    let config = data(&pve, "/nodes/pve1/lxc/200/config?current=1").await;
    assert_eq!((&config["hostname"], &config["memory"]), (&json!("edge"), &json!(8192)));
    assert!(config["smbios1"].is_null());
    assert_eq!(get(&pve, "/nodes/pve1/qemu/200/config").await.status, 500);
    assert_eq!(data(&pve, "/nodes/pve1/lxc/200/interfaces").await[1]["inet"], "192.0.2.30/24");
    pve.set_version(Version::Pve7);
    assert_eq!(get(&pve, "/nodes/pve1/lxc/200/interfaces").await.status, 501);
}

#[tokio::test(start_paused = true)]
async fn the_agent_lists_bridges_first_and_fails_in_several_ways() {
    let pve = Simulator::builder().build();
    pve.seed(worker().agent(Agent::Running).addresses(&["192.0.2.21/24"]).container_interfaces());
    let result = &data(&pve, AGENT).await["result"];
    assert_eq!(
        column(result, "name"),
        json!(["lo", "docker0", "cni0", "flannel.1", "cilium_host", "eth0"])
    );
    assert_eq!(result[5]["hardware-address"], "bc:24:11:00:00:65");
    assert_eq!(result[5]["ip-addresses"][1]["ip-address"], "192.0.2.21");
    assert_eq!(data(&pve, CONFIG).await["net0"], "virtio=BC:24:11:00:00:65,bridge=vmbr0");

    for (agent, reason, millis) in [
        (Agent::Absent, "No QEMU guest agent configured", 0),
        (Agent::NotRunning, "QEMU guest agent is not running", 3000),
        (Agent::Slow(Duration::from_secs(5)), "OK", 5000),
        (Agent::Refusing, "OK", 0),
    ] {
        pve.edit(101, |guest| guest.agent = agent);
        let (reply, took) = timed(get(&pve, AGENT)).await;
        assert_eq!((reply.reason.as_str(), took), (reason, millis));
    }
    assert!(data(&pve, AGENT).await["result"]["error"].is_object());
    pve.stop(101);
    assert_eq!(get(&pve, AGENT).await.reason, "VM 101 is not running");
}

#[tokio::test(start_paused = true)]
async fn bad_parameters_and_paths_are_refused() {
    let pve = lab();
    for (path, status, text) in [
        ("/version?verbose=1", 400, "not defined in schema"),
        ("/cluster/resources?type=vms", 400, "enumeration"),
        ("/nodes/pve2/qemu/101/config?current=true", 400, "boolean"),
        ("/cluster/nextid?vmid=7", 400, "valid VM ID"),
        (NEXT_ID, 400, "VM 101 already exists"),
        ("/nodes/pve9/qemu/101/config", 500, "lookup 'pve9' failed"),
        ("/x", 501, "Method 'GET /x' not implemented"),
    ] {
        let reply = get(&pve, path).await;
        assert_eq!(reply.status, status, "{path}");
        assert!(String::from_utf8_lossy(&reply.body).contains(text), "{path}: {reply:?}");
    }
}
