//! What the name of a cloud controller's Lease says about its holder.

/// A Lease is taken before any controller starts, so it does not say which of them run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseHolder {
    /// k3s or RKE2, which also hold it for ServiceLB alone. Each Node says which it is.
    Embedded,
    /// Talos's controller, which may do nothing but approve certificates.
    Talos,
    /// The controller of a cloud, which may have machines of its own.
    Cloud,
}

impl LeaseHolder {
    pub fn of(lease: &str) -> Self {
        match lease {
            "k3s-cloud-controller-manager" | "rke2-cloud-controller-manager" => Self::Embedded,
            "cloud-controller-manager-talos" => Self::Talos,
            _ => Self::Cloud,
        }
    }
}
