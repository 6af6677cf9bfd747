//! The addresses of Nodes whose kubelet leaves them to a provider.

use harness::{Kubelet, Scenario};
use proxmox_simulator::{Agent, Guest, Version};
use serde_json::{Value, json};

use super::neighbour::set_addresses;
use super::{A_WHILE, initialize, until_internal_ips};
use crate::common::scenario;

/// Agents are polled every 3 s.
async fn with_network(network: Value) -> Scenario {
    let config =
        json!({"features": {"network": network}, "inventory": {"refresh_interval": "100ms"}});
    scenario().config(config).build().await
}

fn with_agent(vmid: u32, addresses: &[&str]) -> Guest {
    Guest::vm(vmid).agent(Agent::Running).container_interfaces().addresses(addresses)
}

fn external(s: &Scenario, guest: &Guest) -> Kubelet {
    s.kubelet(&format!("w{}", guest.vmid), guest).external()
}

#[tokio::test]
async fn without_node_ip_a_static_address_or_the_agents_is_taken_and_a_bridges_never() {
    let s = with_network(json!({})).await;
    let dual_stack = "ip=192.0.2.21/24,gw=192.0.2.1,ip6=2001:db8::21/64";
    let fixed = s.pve().seed(Guest::vm(101).ipconfig(0, dual_stack));
    let leased = with_agent(102, &["192.0.2.22/24", "192.0.2.200/32"]).ipconfig(0, "ip=dhcp");
    let leased = s.pve().seed(leased);
    let _replica = s.start().await;

    let (fixed, leased) = (external(&s, &fixed), external(&s, &leased));
    assert_eq!(initialize(&fixed).await.addresses("InternalIP"), ["192.0.2.21", "2001:db8::21"]);
    assert_eq!(initialize(&leased).await.addresses("InternalIP"), ["192.0.2.22"]);

    s.pve().edit(101, |vm| *vm = vm.clone().ipconfig(0, "ip=192.0.2.31/24"));
    s.pve().reboot(101);
    s.pve().set_addresses(102, &["192.0.2.32/24"]);
    until_internal_ips(&fixed, &["192.0.2.31"]).await;
    until_internal_ips(&leased, &["192.0.2.32"]).await;
}

#[tokio::test]
async fn with_no_source_an_event_says_so_and_the_address_comes_when_one_does() {
    let s = scenario().build().await;
    let no_agent = Guest::vm(101);
    let booting = with_agent(102, &["192.0.2.22/24"]).agent(Agent::NotRunning);
    let only_bridges = with_agent(103, &[]);
    let vms = [no_agent, booting, only_bridges].map(|vm| s.pve().seed(vm));
    let _replica = s.start().await;

    let kubelets = vms.each_ref().map(|vm| external(&s, vm));
    for (kubelet, cause) in kubelets.iter().zip(["not enabled", "not running", "reports none"]) {
        assert!(initialize(kubelet).await.addresses("InternalIP").is_empty());
        let event = kubelet.until_event("NoAddress").await;
        assert!(event.warning && event.note.contains("--node-ip"), "{event:?}");
        assert!(event.note.contains(cause), "{event:?}");
    }
    s.pve().edit(102, |vm| vm.agent = Agent::Running);
    s.pve().set_addresses(103, &["192.0.2.23/24"]);
    until_internal_ips(&kubelets[1], &["192.0.2.22"]).await;
    until_internal_ips(&kubelets[2], &["192.0.2.23"]).await;
}

#[tokio::test]
async fn mode_auto_adds_and_follows_the_agents_addresses() {
    let ranges = "203.0.113.0/24, 2001:db8:e::/48, !10.99.0.0/16";
    let s = with_network(json!({"mode": "auto", "external_ip_cidrs": ranges})).await;
    let vm =
        with_agent(101, &["192.0.2.21/24", "2001:db8::21/64", "fd00::21/64", "169.254.0.9/16"])
            .nic("BC:24:11:AA:00:01", &["203.0.113.21/24", "2001:db8:e::21/64"])
            .nic("BC:24:11:AA:00:02", &["10.99.0.21/16"]);
    let vm = s.pve().seed(vm);
    let _replica = s.start().await;

    let kubelet = external(&s, &vm).node_ip("192.0.2.21");
    let node = initialize(&kubelet).await;
    assert_eq!(node.addresses("InternalIP"), ["192.0.2.21", "2001:db8::21"]);
    assert_eq!(node.addresses("ExternalIP"), ["203.0.113.21", "2001:db8:e::21"]);
    assert_eq!(node.addresses("Hostname"), [kubelet.name()]);

    kubelet.ready().await;
    s.pve().edit(101, |vm| vm.nics[1].addresses = vec!["203.0.113.77/24".into()]);
    kubelet.until("it follows", |node| node.addresses("ExternalIP") == ["203.0.113.77"]).await;
}

#[tokio::test]
async fn addresses_that_another_controller_changed_are_left_to_it() {
    let s = with_network(json!({"mode": "auto"})).await;
    let vm = s.pve().seed(with_agent(101, &["192.0.2.21/24"]));
    let _replica = s.start().await;
    let kubelet = external(&s, &vm);
    let record = initialize(&kubelet).await;
    let record = record.annotation("proxmox-node-webhook/owned-addresses").unwrap();
    let ours = json!([
        {"type": "InternalIP", "address": "192.0.2.21"},
        {"type": "Hostname", "address": kubelet.name()},
    ]);
    let record: Value = serde_json::from_str(record).unwrap();
    assert_eq!(record, json!({"version": 1, "addresses": ours}));

    set_addresses(&kubelet, &[("InternalIP", "100.64.0.21")]).await;
    kubelet.until_event("AddressesLeft").await;
    kubelet.stays(A_WHILE, "they stay", |it| it.addresses("InternalIP") == ["100.64.0.21"]).await;
}

#[tokio::test]
async fn a_container_gets_the_address_that_its_host_reports() {
    for version in [Version::Pve8, Version::Pve9] {
        let s = scenario().proxmox(|pve| pve.version(version)).build().await;
        let container = Guest::lxc(101).container_interfaces().addresses(&["192.0.2.21/24"]);
        let container = s.pve().seed(container);
        let _replica = s.start().await;

        let kubelet = external(&s, &container).provider_id(&s.pve().provider_id(101));
        assert_eq!(initialize(&kubelet).await.addresses("InternalIP"), ["192.0.2.21"]);
    }
}
