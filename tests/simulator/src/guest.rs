//! A VM or container: both the builder and the ground truth.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Running,
    Stopped,
    /// `running` with `qmpstatus: paused`; the listing says `paused`.
    Paused,
    /// `stopped` with the lock `suspended`.
    Hibernated,
    /// A stopped VM under backup: `running` with `qmpstatus: prelaunch`; the listing says `prelaunch`.
    Prelaunch,
}

impl Power {
    /// Whether a QEMU process exists.
    pub fn has_process(self) -> bool {
        matches!(self, Self::Running | Self::Paused | Self::Prelaunch)
    }
}

/// The state of the QEMU guest agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// Not in the config: 500 at once.
    Absent,
    /// In the config but not in the guest: 500 after a ping that blocks a worker.
    NotRunning,
    Running,
    /// Answers after blocking a worker for this long.
    Slow(Duration),
    /// Has the command disabled: 200 with an error object as its result.
    Refusing,
}

/// A network interface as the guest sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    pub mac: String,
    /// Each like `192.0.2.21/24` or `2001:db8::21/64`.
    pub addresses: Vec<String>,
}

impl Interface {
    pub(crate) fn new(name: &str, mac: &str, addresses: &[&str]) -> Self {
        Self { name: name.into(), mac: mac.into(), addresses: strings(addresses) }
    }
}

/// A guest. The fields hold what is in effect, whatever the API shows.
///
/// Unless told otherwise it runs on the first host with 4 cores, 8 GiB, one NIC without an address,
/// no agent, no name, and a UUID that the cluster generates when the guest is added.
#[derive(Clone, Debug)]
pub struct Guest {
    pub vmid: u32,
    /// Tells apart guests that had the same VMID or UUID. The cluster assigns it.
    pub incarnation: u64,
    pub lxc: bool,
    pub host: String,
    pub name: Option<String>,
    /// The SMBIOS UUID in effect, in the case it was entered in.
    pub uuid: Option<String>,
    pub sku: Option<String>,
    pub sockets: u32,
    pub cores: u32,
    pub memory_mib: u64,
    pub tags: Vec<String>,
    pub pool: Option<String>,
    pub power: Power,
    pub template: bool,
    pub lock: Option<String>,
    /// While it is cloned, restored or destroyed, the config shows nothing but the lock.
    pub stub: bool,
    pub agent: Agent,
    /// `net0` and onwards.
    pub nics: Vec<Interface>,
    /// Interfaces inside the guest that are no NIC of the VM.
    pub inner_interfaces: Vec<Interface>,
    /// Config keys served as they are, over those that follow from the fields.
    pub extra_config: BTreeMap<String, Value>,
    /// Takes effect at the next start.
    pub pending_uuid: Option<String>,
    /// Cores and MiB that take effect at the next start.
    pub pending_size: Option<(u32, u64)>,
    pub(crate) wants_uuid: bool,
    /// When the process had been up for `head_start`.
    pub(crate) started: Option<Instant>,
    pub(crate) head_start: Duration,
}

impl Guest {
    pub fn vm(vmid: u32) -> Self {
        let [_, a, b, c] = vmid.to_be_bytes();
        Self {
            vmid,
            incarnation: 0,
            lxc: false,
            host: String::new(),
            name: None,
            uuid: None,
            sku: None,
            sockets: 1,
            cores: 4,
            memory_mib: 8192,
            tags: Vec::new(),
            pool: None,
            power: Power::Running,
            template: false,
            lock: None,
            stub: false,
            agent: Agent::Absent,
            nics: vec![Interface::new("eth0", &format!("BC:24:11:{a:02X}:{b:02X}:{c:02X}"), &[])],
            inner_interfaces: Vec::new(),
            extra_config: BTreeMap::new(),
            pending_uuid: None,
            pending_size: None,
            wants_uuid: true,
            started: None,
            head_start: Duration::ZERO,
        }
    }

    /// A container, which never has a UUID.
    pub fn lxc(vmid: u32) -> Self {
        Self { lxc: true, ..Self::vm(vmid).no_uuid() }
    }

    /// Another VMID, for restoring a copy of a guest.
    pub fn vmid(self, vmid: u32) -> Self {
        Self { vmid, ..self }
    }

    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn host(self, host: impl Into<String>) -> Self {
        Self { host: host.into(), ..self }
    }

    pub fn uuid(self, uuid: impl Into<String>) -> Self {
        Self { uuid: Some(uuid.into()), wants_uuid: false, ..self }
    }

    pub fn no_uuid(self) -> Self {
        Self { uuid: None, wants_uuid: false, ..self }
    }

    /// The SMBIOS SKU, which the config holds in base64.
    pub fn sku(self, sku: impl Into<String>) -> Self {
        Self { sku: Some(sku.into()), ..self }
    }

    pub fn sockets(self, sockets: u32) -> Self {
        Self { sockets, ..self }
    }

    /// Cores per socket.
    pub fn cores(self, cores: u32) -> Self {
        Self { cores, ..self }
    }

    pub fn memory_mib(self, memory_mib: u64) -> Self {
        Self { memory_mib, ..self }
    }

    pub fn tags(self, tags: &[&str]) -> Self {
        Self { tags: strings(tags), ..self }
    }

    pub fn pool(self, pool: impl Into<String>) -> Self {
        Self { pool: Some(pool.into()), ..self }
    }

    pub fn stopped(self) -> Self {
        Self { power: Power::Stopped, ..self }
    }

    pub fn template(self) -> Self {
        Self { template: true, ..self.stopped() }
    }

    pub fn locked(self, lock: impl Into<String>) -> Self {
        Self { lock: Some(lock.into()), ..self }
    }

    pub fn agent(self, agent: Agent) -> Self {
        Self { agent, ..self }
    }

    /// The addresses of the first NIC, with their prefix lengths. Only an agent reports a VM's.
    pub fn addresses(mut self, addresses: &[&str]) -> Self {
        self.nics[0].addresses = strings(addresses);
        self
    }

    /// One more NIC.
    pub fn nic(mut self, mac: &str, addresses: &[&str]) -> Self {
        self.nics.push(Interface::new(&format!("eth{}", self.nics.len()), mac, addresses));
        self
    }

    /// An interface inside the guest. The agent lists these before the NICs.
    pub fn inner_interface(mut self, name: &str, mac: &str, addresses: &[&str]) -> Self {
        self.inner_interfaces.push(Interface::new(name, mac, addresses));
        self
    }

    /// The bridges and tunnels of docker, flannel and cilium.
    pub fn container_interfaces(self) -> Self {
        self.inner_interface("docker0", "02:42:5e:11:22:33", &["172.17.0.1/16"])
            .inner_interface("cni0", "6a:1f:0c:44:55:66", &["10.42.0.1/24", "fd42::1/64"])
            .inner_interface("flannel.1", "9e:70:d1:77:88:99", &["10.42.0.0/32"])
            .inner_interface("cilium_host", "d2:0b:3a:aa:bb:cc", &["10.0.0.77/32"])
    }

    /// Cloud-init's `ipconfigN`, such as `ip=192.0.2.21/24,gw=192.0.2.1`.
    pub fn ipconfig(self, index: u32, value: &str) -> Self {
        self.config(&format!("ipconfig{index}"), value)
    }

    /// Any config key, served as it is.
    pub fn config(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.extra_config.insert(key.into(), value.into());
        self
    }

    /// Whether the guest has this UUID in effect, ignoring case.
    pub fn has_uuid(&self, uuid: &str) -> bool {
        self.uuid.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(uuid))
    }

    pub(crate) fn kind(&self) -> &'static str {
        if self.lxc { "lxc" } else { "qemu" }
    }

    pub(crate) fn shown_name(&self) -> String {
        match &self.name {
            Some(name) if !self.stub => name.clone(),
            _ if self.lxc => format!("CT{}", self.vmid),
            _ => format!("VM {}", self.vmid),
        }
    }

    /// CPUs and bytes of memory. A stub has the defaults of an empty config.
    pub(crate) fn shown_size(&self) -> (u32, u64) {
        if self.stub { (1, 512 << 20) } else { (self.sockets * self.cores, self.memory_mib << 20) }
    }

    pub(crate) fn shown_tags(&self) -> Option<String> {
        (!self.stub && !self.tags.is_empty()).then(|| self.tags.join(";"))
    }

    pub(crate) fn run_state(&self) -> &'static str {
        match self.power {
            Power::Running => "running",
            Power::Paused => "paused",
            Power::Prelaunch => "prelaunch",
            Power::Stopped | Power::Hibernated => "stopped",
        }
    }

    pub(crate) fn uptime(&self, now: Instant) -> u64 {
        let started = self.started.filter(|_| self.power.has_process());
        started.map_or(0, |at| (now.saturating_duration_since(at) + self.head_start).as_secs())
    }

    pub(crate) fn reset_uptime(&mut self) {
        self.started = Some(Instant::now());
        self.head_start = Duration::ZERO;
    }

    pub(crate) fn apply_pending(&mut self) {
        self.uuid = self.pending_uuid.take().or(self.uuid.take());
        if let Some(size) = self.pending_size.take() {
            (self.cores, self.memory_mib) = size;
        }
    }
}

pub(crate) fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}
