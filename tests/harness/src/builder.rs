//! What a [`Scenario`] is made of.

use std::path::PathBuf;

use proxmox_simulator::Builder;
use serde_json::{Value, json};

use crate::{Proxmox, Scenario, Tenancy};

/// By default: the shared API server, one cluster `lab` of `pve1` to `pve3`, and these timings.
///
/// | Key | Value |
/// |---|---|
/// | `inventory.refresh_interval` | 500ms, as is the simulator's statistics cycle |
/// | `admission.deadline` | 10s, so that a busy machine does not look like a dead Proxmox |
/// | `taints.handover_grace`, `unmatched.release_taint_after`, `deletion.grace` | 2s |
#[must_use]
pub struct ScenarioBuilder {
    pub(crate) binary: PathBuf,
    pub(crate) tenancy: Tenancy,
    pub(crate) clusters: Vec<(String, Builder)>,
    pub(crate) config: Value,
}

impl ScenarioBuilder {
    pub(crate) fn new(binary: PathBuf) -> Self {
        let config = json!({
            "inventory": {"refresh_interval": "500ms"},
            "admission": {"deadline": "10s"},
            "taints": {"handover_grace": "2s"},
            "unmatched": {"release_taint_after": "2s"},
            "deletion": {"grace": "2s"},
        });
        let clusters = vec![("lab".into(), Proxmox::hurried())];
        Self { binary, tenancy: Tenancy::Shared, clusters, config }
    }

    /// See [`Tenancy::Exclusive`]. Names get no suffix, and no selector is set.
    pub fn exclusive(self) -> Self {
        Self { tenancy: Tenancy::Exclusive, ..self }
    }

    /// See [`Tenancy::Private`]. Names get no suffix, and no selector is set.
    pub fn private(self) -> Self {
        Self { tenancy: Tenancy::Private, ..self }
    }

    /// A merge patch over the configuration; `null` brings back the product's default.
    pub fn config(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.config, &patch);
        self
    }

    /// Shapes the first cluster: `.proxmox(|pve| pve.standalone("solo"))`.
    pub fn proxmox(mut self, shape: impl FnOnce(Builder) -> Builder) -> Self {
        self.clusters[0].1 = shape(self.clusters[0].1.clone());
        self
    }

    /// One more cluster, for [`Scenario::clusters`].
    pub fn another_cluster(mut self, region: &str, shape: impl FnOnce(Builder) -> Builder) -> Self {
        self.clusters.push((region.into(), shape(Proxmox::hurried())));
        self
    }

    /// Sets up all but the product, which [`Scenario::start`] starts.
    pub async fn build(self) -> Scenario {
        Scenario::new(self).await
    }
}
