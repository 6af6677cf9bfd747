//! A simulated Proxmox cluster as one entry of the product's configuration.

use std::ops::Deref;
use std::time::Duration;

use proxmox_simulator::{Builder, Server, Simulator, TOKEN_ID, TOKEN_SECRET};
use serde_json::{Value, json};

/// It is also the [`Simulator`], for changing the cluster and counting requests.
pub struct Proxmox {
    pub region: String,
    pub server: Server,
}

impl Proxmox {
    /// The real delays, shortened about as much as the product's timings are.
    pub(crate) fn hurried() -> Builder {
        Simulator::builder()
            .statistics_cycle(Duration::from_millis(500))
            .auth_delay(Duration::from_millis(200))
            .unreachable_delay(Duration::from_millis(200))
            .agent_timeout(Duration::from_millis(200))
    }

    pub(crate) async fn serve(region: String, cluster: Builder) -> Self {
        let server = Server::start(&cluster.name(&region).build()).await;
        Self { region, server: server.expect("the simulator listens") }
    }

    /// Its entry under `clusters`: the first host's URL, the CA inline and the default token.
    pub fn entry(&self) -> Value {
        json!({
            "region": self.region,
            "url": self.server.urls()[0],
            "ca_data": self.server.ca_pem(),
            "token_id": TOKEN_ID,
            "token_secret": TOKEN_SECRET,
        })
    }

    /// `proxmox://REGION/VMID`
    pub fn provider_id(&self, vmid: u32) -> String {
        format!("proxmox://{}/{vmid}", self.region)
    }
}

impl Deref for Proxmox {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        self.server.simulator()
    }
}
