//! Real API servers, simulated Proxmox clusters and the product on loopback, for the tests, the demo
//! and the benchmark.
//!
//! ```no_run
//! use harness::Scenario;
//! use proxmox_simulator::Guest;
//!
//! # async fn test() {
//! let scenario = Scenario::builder("target/debug/proxmox-node-webhook").build().await;
//! let vm = scenario.pve().seed(Guest::vm(101).host("pve2"));
//! let _replica = scenario.start().await;
//!
//! let kubelet = scenario.kubelet("worker", &vm).external();
//! assert_eq!(kubelet.register().await.zone(), Some("pve2"));
//!
//! scenario.pve().destroy(101);
//! kubelet.until_deleted().await;
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Choose clusters, configuration and API server | [`ScenarioBuilder`] |
//! | Start, stop, cut off and scrape the product | [`Scenario::start`], [`Scenario::replica`], [`Replica`] |
//! | Run `plan`, `explain` or `doctor` | [`Scenario::cli`] |
//! | Register a Node, and watch it and its Events | [`Scenario::kubelet`], [`Scenario::join`], [`Kubelet`] |
//! | See who wrote what, and when | [`Scenario::writes`] |
//! | Send any request, run kubectl or helm | [`Client`], [`ApiServer`] |
//! | Wait | [`eventually`], [`stays`] |
//! | Step in while the product waits | [`until_in_time`] |
//! | Run another program | [`command`], [`output`], [`Process`], [`tool`] |
//!
//! # Isolation
//!
//! Most tests share one API server. There, Node names and regions get a suffix, so ask
//! [`Kubelet::name`] and [`Proxmox::region`] for them; each Node carries its scenario's label; and the
//! webhook configuration and `inventory.ignore_selector` keep a product to its own Nodes. A test
//! needs [`ScenarioBuilder::exclusive`] if it has a Node without that label, puts a Lease into
//! `kube-system`, runs helm, or runs a command that reports on the whole cluster.
//!
//! The simulator and the proxies run on the test's runtime, so a test must not block its thread.
//! Anything unexpected panics. Children inherit no kubeconfig or proxy variable, and end with the
//! test process however that ends.

mod account;
mod api_server;
mod audit;
mod builder;
mod client;
pub mod keys;
mod kubelet;
mod metrics;
mod node;
mod pki;
mod port;
mod process;
mod proxmox;
mod proxy;
mod real_size;
mod replica;
mod review;
mod scenario;
mod tenancy;
mod tools;
mod usage;
mod wait;
mod watch;
mod webhook;

pub use api_server::ApiServer;
pub use audit::Write;
pub use builder::ScenarioBuilder;
pub use client::{Client, Reply};
pub use kubelet::{Kubelet, lease, uuid};
pub use metrics::Metrics;
pub use node::{Event, Node};
pub use pki::{Authority, Leaf, http_client};
pub use port::Port;
pub use process::{Output, Process, command, output, output_with_input, scratch, write_file};
pub use proxmox::Proxmox;
pub use proxy::{Link, Proxy};
pub use replica::{Replica, ReplicaBuilder};
pub use review::review;
pub use scenario::Scenario;
pub use tenancy::{Tenancy, Tenant};
pub use tools::{binary_beside_example, repository, tool};
pub use usage::own_cpu_time;
pub use wait::{Outcome, PATIENCE, eventually, stays, until_in_time, within};
pub use watch::Watch;
