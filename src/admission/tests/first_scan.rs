//! No providerID while the Node may be a duplicate that has never been read.

use proxmox_simulator::{Fault, Guest};
use tokio::time::sleep;

use super::*;
use crate::domain::keys;
use crate::settings::Settings;

#[tokio::test(start_paused = true)]
async fn a_failed_first_listing_does_not_stand_for_the_first_scan() {
    for fault in [Fault::status(500), Fault::empty_list()] {
        let pve = Simulator::builder().build();
        let uuid = pve.seed(Guest::vm(101).host("pve1")).uuid.unwrap();
        pve.seed(Guest::vm(102).host("pve2").uuid(&uuid));
        let outage = pve.inject(fault);
        let policy =
            PolicySettings { settings: Settings::default(), cloud_node: true, lifecycle: true };
        let webhook = webhook(&[("lab", &pve)], policy).await;

        pve.inject(Fault::delay(Duration::from_secs(5)).path("/102/config"));
        pve.remove_fault(outage);
        while webhook.evaluator.inventory.snapshot().guests().all(|(_, it)| it.config.is_none()) {
            sleep(Duration::from_millis(100)).await;
        }
        let node =
            json!({"metadata": {"name": "w1"}, "status": {"nodeInfo": {"systemUUID": uuid}}});
        let born = admit(&webhook, &node, None, false).await;
        assert_eq!(born["metadata"]["labels"][keys::ZONE], "pve1");
        assert_eq!(born["spec"]["providerID"], Value::Null);
    }
}
