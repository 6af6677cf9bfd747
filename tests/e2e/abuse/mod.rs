//! What docs/limits.md promises, against clients, Nodes and a Proxmox that misbehave.

mod connections;
mod flood;
mod sizes;
mod text;
mod wire;

use harness::Scenario;
use proxmox_simulator::Guest;

use crate::common::assert_complete;

const MIB: usize = 1 << 20;

async fn assert_still_admits(s: &Scenario) {
    let vm = s.pve().create(Guest::vm(s.pve().free_vmid()));
    let kubelet = s.kubelet(&format!("real-{}", vm.vmid), &vm);
    assert_complete(&kubelet.register().await, s.pve(), vm.vmid);
}

/// For a test that opens more connections than a shell's usual limit allows.
fn allow_many_files() {
    let limit = rlimit::increase_nofile_limit(u64::MAX).unwrap();
    assert!(limit >= 4096, "this test needs 4096 open files; raise `ulimit -Hn` from {limit}");
}
