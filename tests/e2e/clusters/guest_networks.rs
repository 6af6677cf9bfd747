//! What the agent and the listing tell of a guest's network, from Proxmox's JSON to the Node.

use proxmox_simulator::{Agent, Guest};
use serde_json::json;

use super::{A_WHILE, initialize, until_internal_ips};
use crate::common::scenario;

#[tokio::test]
async fn a_late_agent_corrects_the_plan_with_the_primary_address_of_a_passed_through_nic() {
    let network = json!({"internal_ip_cidrs": ["!10.9.0.0/16"]});
    let s = scenario().config(json!({"features": {"network": network}})).build().await;
    let mut vm = Guest::vm(101)
        .agent(Agent::NotRunning)
        .config("hostpci0", "0000:01:00,pcie=1")
        .ipconfig(0, "ip=192.0.2.21/24")
        .container_interfaces()
        .inner_interface("enp1s0f0", "3c:fd:fe:00:01:01", &["10.9.0.21/16"])
        .inner_interface("enp1s0f1", "3c:fd:fe:00:01:02", &["192.0.2.10/32", "192.0.2.121/24"]);
    vm.nics.clear();
    let vm = s.pve().seed(vm);
    let _replica = s.start().await;

    let kubelet = s.kubelet("w1", &vm).external();
    assert_eq!(initialize(&kubelet).await.addresses("InternalIP"), ["192.0.2.21"]);
    s.pve().edit(101, |vm| vm.agent = Agent::Running);
    until_internal_ips(&kubelet, &["192.0.2.121"]).await;
}

#[tokio::test]
async fn an_edit_of_ipconfig_outlasts_a_migration_and_a_leader_until_the_vm_restarts() {
    let s = scenario().build().await;
    let vm = s.pve().seed(Guest::vm(101).ipconfig(0, "ip=192.0.2.21/24"));
    let replica = s.start().await;
    let kubelet = s.kubelet("w1", &vm).external();
    let kubelet = kubelet.edit(|node| node["status"]["nodeInfo"]["bootID"] = "first".into());
    initialize(&kubelet).await;

    s.pve().edit(101, |vm| *vm = vm.clone().ipconfig(0, "ip=192.0.2.31/24"));
    kubelet.until_event("AddressPending").await;
    s.pve().migrate(101, "pve2");
    replica.terminate().await;
    replica.restart().await;
    s.until_leading(&replica).await;
    kubelet.until("the zone follows", |node| node.zone() == Some("pve2")).await;
    kubelet.stays(A_WHILE, "it stays", |it| it.addresses("InternalIP") == ["192.0.2.21"]).await;

    s.pve().reboot(101);
    kubelet.patch_status(json!({"status": {"nodeInfo": {"bootID": "second"}}})).await.success();
    until_internal_ips(&kubelet, &["192.0.2.31"]).await;
}
