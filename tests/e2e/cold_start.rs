//! A replica that has just started, and whose first scan has far to go.

use std::time::Duration;

use proxmox_simulator::{Endpoint, Fault, Guest};

use crate::common::{assert_complete, scenario};

#[tokio::test]
async fn nodes_that_are_named_like_their_vms_do_not_wait_for_the_scan() {
    let s = scenario().build().await;
    for vmid in 100..900 {
        s.pve().seed(Guest::vm(vmid).name(format!("other-{vmid}")));
    }
    let kubelets = [(998, "waiting"), (999, "new")].map(|(vmid, name)| {
        s.kubelet(name, &s.pve().seed(Guest::vm(vmid).name(s.unique(name)))).external()
    });
    s.pve().inject(Fault::delay(Duration::from_millis(400)).endpoint(Endpoint::Config));
    kubelets[0].register().await;

    let replica = s.replica().spawn().await;
    assert_complete(&kubelets[0].until_initialized().await, s.pve(), 998);
    replica.until_ready().await;
    s.route_webhook(replica.webhook_address()).await;
    assert_complete(&kubelets[1].register().await, s.pve(), 999);
    assert!(!replica.log().contains("first scan ended"));
}
