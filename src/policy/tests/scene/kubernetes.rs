//! What a row gives of Kubernetes and of our own setup: Nodes, Leases and settings.

use super::proxmox::GuestRef;
use super::*;

/// A configuration file must name a cluster. Nothing connects to it.
const CLUSTERS: &str =
    "clusters: [{region: lab, url: 'https://127.0.0.1', token_id: 'a@pve!b', token_secret: c}]";

pub enum KubeletLease {
    Absent,
    Unreadable,
    RenewedAt(Instant),
    Renewing,
}

/// As a kubelet without `--cloud-provider` registers it.
pub fn new_node(name: &str, created: i64) -> Node {
    let (created, system_uuid) = (Some(created), Uuid::parse(UUID));
    let mut node = Node { name: name.into(), created, system_uuid, ..Node::default() };
    fields::write(&mut node, &format!("InternalIP=192.0.2.10 Hostname={name}"));
    node
}

/// Nodes.
impl Scene {
    /// Turns to the Node of this name. If there is none, it is made, as the youngest.
    pub fn node(mut self, name: &str) -> Self {
        self.node_index.put(self.node.clone(), self.now);
        self.other_nodes.insert(self.node.name.clone(), (self.node, self.timers));
        let new = (new_node(name, self.other_nodes.len() as i64), Timers::default());
        (self.node, self.timers) = self.other_nodes.remove(name).unwrap_or(new);
        self
    }

    /// Sets [`fields`] without a review, as while the webhook is down.
    pub fn with(mut self, words: &str) -> Self {
        fields::write(&mut self.node, words);
        self
    }

    /// `--cloud-provider=external`
    pub fn external(self) -> Self {
        self.with("taint:uninitialized InternalIP-")
    }

    /// `--cloud-provider=external --node-ip=IPS`
    pub fn external_with_ip(self, ips: &str) -> Self {
        self.external().with(&format!("node-ip={ips} InternalIP={ips}"))
    }

    /// The kubelet of k3s or RKE2.
    pub fn rancher(mut self) -> Self {
        self.node.rancher_kubelet = true;
        self
    }

    /// The agent of k3s or RKE2 has said whether their cloud controller is on.
    pub fn embedded_controller(mut self, is_on: bool) -> Self {
        self.node.embedded_controller = Some(is_on);
        self.rancher()
    }

    /// The kubelet's bootID.
    pub fn boot(mut self, id: &str) -> Self {
        self.node.boot_id = Some(id.into());
        self
    }

    /// The kubelet's systemUUID, which may be text that is no UUID.
    pub fn reports(mut self, uuid: &str) -> Self {
        self.node.system_uuid = Uuid::parse(uuid);
        self
    }

    /// The kubelet reports this guest's UUID.
    pub fn runs_in(mut self, guest: impl GuestRef) -> Self {
        self.node.system_uuid = self.guests[&guest.id()].config.uuid;
        self
    }

    /// Whether the Node's CSINode lists proxmox-csi-plugin.
    pub fn csi(self, is_registered: bool) -> Self {
        Self { csi_driver: Fact::Live(is_registered), ..self }
    }

    pub fn csi_unknown(self) -> Self {
        Self { csi_driver: Fact::Unknown("403 Forbidden".into()), ..self }
    }

    pub fn ready(mut self) -> Self {
        self.node.ready = true;
        self
    }

    pub fn not_ready(mut self) -> Self {
        self.node.ready = false;
        self
    }

    pub fn terminating(mut self) -> Self {
        self.node.terminating = true;
        self
    }
}

/// Leases.
impl Scene {
    /// The kubelet renews its Lease now, and then no more.
    pub fn renews_once(self) -> Self {
        Self { kubelet_lease: KubeletLease::RenewedAt(self.now), ..self }
    }

    pub fn keeps_renewing(self) -> Self {
        Self { kubelet_lease: KubeletLease::Renewing, ..self }
    }

    pub fn kubelet_lease_unknown(self) -> Self {
        Self { kubelet_lease: KubeletLease::Unreadable, ..self }
    }

    pub fn kubelet_clock_behind(self, seconds: u64) -> Self {
        Self { kubelet_clock_error: Duration::from_secs(seconds), ..self }
    }

    /// The Leases of other cloud controllers that were renewed in the last hour.
    pub fn controller_leases(self, names: &str) -> Self {
        let names = names.split_whitespace().map(str::to_owned).collect();
        Self { controller_leases: Fact::Live(names), ..self }
    }

    pub fn controller_leases_unknown(self) -> Self {
        Self { controller_leases: Fact::Unknown("403 Forbidden".into()), ..self }
    }
}

/// Our setup.
impl Scene {
    /// Replaces all settings, in the words of the configuration file: `deletion: {grace: 1h}`.
    pub fn settings(mut self, yaml: &str) -> Self {
        let file = format!("{{{CLUSTERS}, {yaml}}}");
        let read = crate::config::parse(file.as_bytes(), &self.name).expect("valid settings");
        assert!(read.warnings.is_empty(), "{:?}", read.warnings);
        self.policy.settings = read.settings;
        self
    }

    pub fn only_cloud_node(mut self) -> Self {
        self.policy.lifecycle = false;
        self
    }

    pub fn only_lifecycle(mut self) -> Self {
        self.policy.cloud_node = false;
        self
    }

    /// Nothing that the controller decides is stored.
    pub fn dry_run(self) -> Self {
        Self { dry_run: true, ..self }
    }

    /// `deletion.max_per_minute` is used up for this long.
    pub fn capped_for(self, seconds: u64) -> Self {
        Self { capped_until: Some(self.now + Duration::from_secs(seconds)), ..self }
    }

    /// A new leader knows only what is on the Nodes.
    pub fn new_leader(mut self) -> Self {
        (self.timers, self.node_index) = Default::default();
        for (node, timers) in self.other_nodes.values_mut() {
            *timers = Timers::default();
            self.node_index.put(node.clone(), self.now);
        }
        self
    }
}
