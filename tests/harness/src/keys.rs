//! Label, annotation and taint keys, spelled out apart from the product's own constants so that a
//! change to the public contract fails a test.

pub const REGION: &str = "topology.kubernetes.io/region";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const BETA_REGION: &str = "failure-domain.beta.kubernetes.io/region";
pub const BETA_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
pub const BETA_INSTANCE_TYPE: &str = "beta.kubernetes.io/instance-type";
pub const PROXMOX_REGION: &str = "topology.proxmox.sinextra.dev/region";
pub const PROXMOX_ZONE: &str = "topology.proxmox.sinextra.dev/zone";
pub const HOST: &str = "proxmox-node-webhook/host";
pub const POOL: &str = "proxmox-node-webhook/pool";
pub const IGNORE: &str = "proxmox-node-webhook/ignore";
pub const BARE_METAL: &str = "proxmox-node-webhook/bare-metal";

pub const INSTANCE_ID: &str = "proxmox.sinextra.dev/instance-id";
pub const BINDING: &str = "proxmox-node-webhook/binding";
pub const LAST_SEEN: &str = "proxmox-node-webhook/last-seen";
pub const OWNED: &str = "proxmox-node-webhook/owned";
pub const PIN_LABELS: &str = "proxmox-node-webhook/pin-labels";
pub const PROVIDED_NODE_IP: &str = "alpha.kubernetes.io/provided-node-ip";

pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
pub const SHUTDOWN: &str = "node.cloudprovider.kubernetes.io/shutdown";
pub const PROVIDER_ID_MISMATCH: &str = "proxmox-node-webhook/provider-id-mismatch";
pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
