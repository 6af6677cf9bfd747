//! The main job, with one Proxmox host hung and no guest agent running.

use harness::keys;
use proxmox_simulator::{Agent, Fault, Guest};
use serde_json::json;

use crate::common::{assert_complete, assert_labelled, scenario};

#[tokio::test]
async fn nodes_on_the_other_hosts_are_born_labelled_get_their_id_and_lose_the_taint() {
    let config = json!({"features": {"network": {"mode": "auto"}}});
    let s = scenario().config(config).build().await;
    let seed = |vmid: u32| {
        let guest = Guest::vm(vmid).name(format!("w{vmid}")).agent(Agent::NotRunning);
        s.pve().seed(guest.host(format!("pve{}", 1 + vmid % 3)))
    };
    let vms: Vec<_> = (100..118).map(seed).collect();
    s.pve().inject(Fault::hang().target("pve3"));
    let _replica = s.start().await;

    let mut kubelets = Vec::new();
    for vm in vms.iter().filter(|vm| vm.host != "pve3") {
        let kubelet = s.kubelet(&format!("w{}", vm.vmid), vm).external().node_ip("192.0.2.10");
        assert_labelled(&kubelet.register().await, s.pve(), vm.vmid);
        kubelets.push((kubelet, vm.vmid));
    }
    for (kubelet, vmid) in kubelets {
        assert_complete(&kubelet.until_initialized().await, s.pve(), vmid);
    }

    let behind = vms.iter().find(|vm| vm.host == "pve3").expect("a VM on the hung host");
    let kubelet = s.kubelet("behind", behind).external().node_ip("192.0.2.11");
    let node = kubelet.register().await;
    assert!(node.has_taint(keys::UNINITIALIZED) && node.provider_id().is_none(), "{node:?}");
    let event = kubelet.until_event("LookupFailed").await;
    assert!(event.note.contains("pve3"), "{event:?}");
}
