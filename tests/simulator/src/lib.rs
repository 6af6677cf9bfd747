//! A Proxmox VE API for tests, as awkward as the real one.
//!
//! A [`Simulator`] is one cluster. It opens no socket, starts no task and reads only Tokio's clock,
//! so it is deterministic under paused time. [`Simulator::handle`] answers a request, and
//! [`Server`] puts it behind HTTPS on loopback.
//!
//! ```
//! use proxmox_simulator::{Guest, Request, Simulator};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let pve = Simulator::builder().build();
//! pve.seed(Guest::vm(101).name("worker-1").host("pve1"));
//! pve.migrate(101, "pve2");
//!
//! let request = Request::get("/cluster/resources?type=vm").default_token();
//! let reply = pve.handle("pve3", request).await.unwrap();
//! assert_eq!(reply.data()[0]["node"], "pve2");
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Choose hosts, version and timings | [`Builder`] |
//! | Add and change guests | [`Guest`], [`Simulator::seed`], [`Simulator::create`] and onwards |
//! | Know the truth | [`Simulator::guest`], [`Simulator::guests`], [`Simulator::is_quorate`] |
//! | Break a host | [`Simulator::host_offline`], [`Simulator::lose_quorum`] and onwards |
//! | Break requests | [`Fault`], [`Simulator::inject`] |
//! | Change rights | [`Simulator::set_rights`], [`Simulator::grant`] |
//! | Count requests | [`Simulator::traffic`], [`Simulator::requests`] |
//!
//! The defaults are those of a real cluster: statistics are up to 10 s old and a 401 takes 3 s.
//! Methods that change the cluster panic on a guest or host that does not exist, as that is a
//! mistake in the test.

mod access;
mod api;
mod builder;
mod certificates;
mod control;
mod costs;
mod fault;
mod guest;
mod message;
mod port;
mod route;
mod server;
mod simulator;
mod state;
mod traffic;

pub use access::{PASSWORD, Privilege, TOKEN_ID, TOKEN_SECRET, USERNAME};
pub use builder::{Builder, Version};
pub use certificates::Certificate;
pub use fault::{Fault, FaultId};
pub use guest::{Agent, Guest, Interface, Power};
pub use message::{Failure, Reply, Request};
pub use route::Endpoint;
pub use server::Server;
pub use simulator::Simulator;
pub use traffic::{Logged, Traffic};
