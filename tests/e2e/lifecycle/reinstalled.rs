//! Nodes that are dead although no VMID of theirs is free.

use proxmox_simulator::Guest;

use super::{OTHER_UUID, Stage, VM, assert_kept, deleted_by};
use crate::common::{assert_labelled, scenario};

#[tokio::test]
async fn the_old_node_of_a_reinstalled_vm_goes_once_the_new_one_is_ready() {
    let stage = Stage::new().await;
    let vm = stage.pve().guest(VM).expect("the VM");
    let new = stage.s.kubelet("w2", &vm).external();
    new.register().await;
    new.until_initialized().await;

    stage.replica.terminate().await;
    stage.replica.restart().await;
    assert_kept(&stage.kubelet).await;
    assert_labelled(&new.node().await, stage.pve(), VM);

    new.ready().await;
    stage.until_deleted().await;
    assert_labelled(&new.node().await, stage.pve(), VM);
}

#[tokio::test]
async fn a_node_named_by_the_uuid_of_a_vm_that_died_before_we_came_is_deleted() {
    let s = scenario().build().await;
    s.pve().seed(Guest::vm(100));
    let dead = Guest::vm(VM).uuid(OTHER_UUID);
    let kubelet = s.kubelet("w1", &dead).provider_id(&format!("proxmox://{OTHER_UUID}"));
    kubelet.register().await;

    let replica = s.start().await;
    deleted_by(&s, &replica, &kubelet).await;
}
