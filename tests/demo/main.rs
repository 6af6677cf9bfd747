//! `make demo`: the life of two Nodes, on a real API server and a simulated Proxmox cluster.

mod screen;

use clap::Parser;
use harness::{Kubelet, Replica, Scenario, binary_beside_example, tool};
use proxmox_simulator::Guest;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use screen::{chapter, say};

#[derive(Parser)]
struct Options {
    /// Keep everything running until Ctrl-C, and print a KUBECONFIG to play with.
    #[arg(long)]
    keep: bool,
}

#[tokio::main]
async fn main() {
    let options = Options::parse();
    let (scenario, replica) = set_the_stage().await;
    let worker = a_vm_joins(&scenario).await;
    let rke2 = an_rke2_node_joins(&scenario).await;
    a_vm_migrates(&scenario, &worker).await;
    a_vm_is_destroyed(&scenario, &rke2).await;

    chapter("What the cluster was told");
    screen::events(&[&worker, &rke2]).await;
    if options.keep {
        keep_running(&scenario, &replica).await;
    } else {
        say("\nAll stopped. `make demo KEEP=1` leaves it running to play with.");
    }
}

async fn set_the_stage() -> (Scenario, Replica) {
    chapter("Starting on loopback");
    let config = json!({"deletion": {"grace": "3s"}});
    let scenario =
        Scenario::builder(binary_beside_example()).private().config(config).build().await;
    let pve = scenario.pve();
    pve.seed(Guest::vm(100).name("router").host("pve1").cores(1).memory_mib(1024));
    pve.seed(Guest::vm(900).name("debian-template").host("pve1").template());
    say(format!("kube-apiserver and etcd (real)    {}", scenario.api_server().url()));
    say(format!("Proxmox cluster \"lab\" (simulated) {}", pve.server.url("pve1")));
    let replica = scenario.start().await;
    say(format!("proxmox-node-webhook              https://{}/mutate", replica.webhook_address()));
    (scenario, replica)
}

async fn a_vm_joins(scenario: &Scenario) -> Kubelet {
    chapter("1. A VM joins, and its Node is born labelled");
    let vm = scenario.pve().create(Guest::vm(101).name("tofu-7f3a").host("pve2"));
    say(
        "Proxmox creates VM 101, \"tofu-7f3a\", on pve2. Its kubelet registers as worker-1 at once.",
    );
    say("The first revision that the API server stores, with + for what the webhook added:\n");
    let kubelet = scenario.kubelet("worker-1", &vm).external().node_ip("192.0.2.21");
    screen::birth(&kubelet.register().await, false);

    kubelet.until_initialized().await;
    kubelet.ready().await;
    say("\nThe controller then drops the uninitialized taint, so that pods can run.\n");
    screen::nodes(scenario).await;
    kubelet
}

async fn an_rke2_node_joins(scenario: &Scenario) -> Kubelet {
    chapter("2. An RKE2 Node keeps its own providerID");
    let vm = Guest::vm(102).name("rancher-pool1-x9k2").host("pve3").cores(8).memory_mib(16384);
    let vm = scenario.pve().create(vm);
    say("This Node has a providerID already. It gets the labels and the VMID all the same:\n");
    let kubelet = scenario.kubelet("agent-1", &vm).external().node_ip("192.0.2.22");
    let kubelet = kubelet.version("v1.34.3+rke2r1").provider_id("rke2://agent-1");
    screen::birth(&kubelet.register().await, true);
    kubelet.ready().await;
    kubelet.until_initialized().await;
    kubelet
}

async fn a_vm_migrates(scenario: &Scenario, worker: &Kubelet) {
    chapter("3. A VM migrates, and the zone follows");
    say("Proxmox moves VM 101 from pve2 to pve1.\n");
    scenario.pve().migrate(101, "pve1");
    worker.until("the zone follows", |node| node.zone() == Some("pve1")).await;
    screen::nodes(scenario).await;
}

async fn a_vm_is_destroyed(scenario: &Scenario, doomed: &Kubelet) {
    chapter("4. A VM is destroyed, and its Node goes");
    say("Proxmox destroys VM 102, and agent-1 falls silent. Once a quorate host has called the");
    say("VMID free for the whole grace period (3s here, 1m by default), the Node is deleted.\n");
    scenario.pve().destroy(102);
    doomed.unreachable().await;
    doomed.until_deleted().await;
    screen::nodes(scenario).await;
    doomed.until_event("Deleted").await;
}

async fn keep_running(scenario: &Scenario, replica: &Replica) {
    let mut terminate = signal(SignalKind::terminate()).expect("a signal handler");
    let mut interrupt = signal(SignalKind::interrupt()).expect("a signal handler");
    let spare = scenario.pve().create(Guest::vm(103).name("spare").host("pve3"));
    let node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "worker-2"},
        "status": {"nodeInfo": {"systemUUID": spare.uuid}},
    });
    let manifest = scenario.write_file("worker-2.json", format!("{node:#}\n"));
    let (kubectl, config) = (tool("kubectl"), scenario.config_file());

    chapter("Still running. Ctrl-C stops it all. In another terminal:");
    say(format!("export KUBECONFIG={}", scenario.api_server().kubeconfig().display()));
    say(format!("alias kubectl={}", kubectl.display()));
    say(format!("kubectl create -f {} -o yaml", manifest.display()));
    say("kubectl label node worker-1 topology.kubernetes.io/zone-");
    let product = binary_beside_example().canonicalize().expect("the product's path");
    say(format!("{} explain worker-1 --config {}", product.display(), config.display()));
    say(format!("curl http://{}/metrics", replica.admin_address()));
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
}
