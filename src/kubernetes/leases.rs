//! The Leases of kubelets and of other cloud controllers.

use std::time::Duration;

use futures::future::BoxFuture;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client};
use tokio::time::Instant;

use super::call;
use crate::domain::{Fact, LeaseRenewal};

pub const PROXMOX_CCM_LEASE: &str = "cloud-controller-manager-proxmox";
/// A leader renews its Lease every few seconds. The rest allows for clocks that differ.
pub const LIVE_LEASE: Duration = Duration::from_secs(60);
const RECENT: Duration = Duration::from_secs(3600);

/// The Leases that policy asks about. The model test has its own.
pub trait Leases: Send + Sync {
    fn of_kubelet<'a>(&'a self, node: &'a str) -> BoxFuture<'a, Fact<Option<LeaseRenewal>>>;
    fn of_other_controllers(&self) -> BoxFuture<'_, Fact<Vec<String>>>;
}

/// Other cloud controllers' Leases, and how long ago each was renewed.
pub type ControllerLeases = Vec<(String, Duration)>;

pub struct ApiLeases {
    client: Client,
    /// A burst of Nodes shares one list.
    controllers: tokio::sync::Mutex<Option<(Instant, Fact<ControllerLeases>)>>,
    keep_for: Duration,
}

impl ApiLeases {
    pub fn new(client: Client, keep_for: Duration) -> Self {
        Self { client, controllers: Default::default(), keep_for }
    }

    pub async fn controllers(&self) -> Fact<ControllerLeases> {
        let mut kept = self.controllers.lock().await;
        if let Some((_, fact)) = kept.as_ref().filter(|(at, _)| at.elapsed() < self.keep_for) {
            return fact.clone();
        }
        let api = Api::<Lease>::namespaced(self.client.clone(), "kube-system");
        let listed = call(api.list(&Default::default())).await.map(|leases| {
            let recent = leases.items.iter().filter_map(|lease| {
                let name = lease.metadata.name.clone()?;
                let age = last_renewal(lease)?.age;
                let is_cloud =
                    name.contains("cloud-controller-manager") || name.contains("cloud-provider");
                (is_cloud && age < RECENT).then_some((name, age))
            });
            recent.collect()
        });
        kept.insert((Instant::now(), listed.into())).1.clone()
    }
}

impl Leases for ApiLeases {
    fn of_kubelet<'a>(&'a self, node: &'a str) -> BoxFuture<'a, Fact<Option<LeaseRenewal>>> {
        Box::pin(async move {
            let api = Api::<Lease>::namespaced(self.client.clone(), "kube-node-lease");
            call(api.get_opt(node)).await.map(|lease| last_renewal(&lease?)).into()
        })
    }

    fn of_other_controllers(&self) -> BoxFuture<'_, Fact<Vec<String>>> {
        Box::pin(async {
            match self.controllers().await {
                Fact::Live(leases) => {
                    Fact::Live(leases.into_iter().map(|(name, _)| name).collect())
                }
                Fact::Unknown(cause) => Fact::Unknown(cause),
            }
        })
    }
}

pub fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}

pub fn last_renewal(lease: &Lease) -> Option<LeaseRenewal> {
    let renewed = lease.spec.as_ref()?.renew_time.as_ref()?.0;
    let age = Timestamp::now().duration_since(renewed).unsigned_abs();
    Some(LeaseRenewal { stamp: renewed.as_microsecond(), age })
}
