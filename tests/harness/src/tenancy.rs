//! How tests share API servers, which are slow to start.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{ApiServer, Client};

static SHARED: LazyLock<Arc<ApiServer>> = LazyLock::new(|| Arc::new(ApiServer::spawn()));
static IDLE: Mutex<Vec<Arc<ApiServer>>> = Mutex::new(Vec::new());
static TURNS: Semaphore = Semaphore::const_new(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenancy {
    /// The one server that most tests use at the same time.
    Shared,
    /// A server that nobody else uses meanwhile, for tests with cluster-wide state. It comes without
    /// Nodes, webhook configurations, Events, Leases, Helm releases and the chart's objects.
    /// Namespaces and other objects of earlier tests remain.
    Exclusive,
    /// A new server, which the test may kill and restart.
    Private,
}

/// The use of an [`ApiServer`], until dropped.
pub struct Tenant {
    server: Arc<ApiServer>,
    turn: Option<SemaphorePermit<'static>>,
}

impl Tenancy {
    pub async fn acquire(self) -> Tenant {
        let tenant = match self {
            Self::Shared => Tenant { server: SHARED.clone(), turn: None },
            Self::Private => Tenant { server: ApiServer::spawn().into(), turn: None },
            Self::Exclusive => {
                let turn = TURNS.acquire().await.ok();
                let idle = IDLE.lock().pop();
                Tenant { server: idle.unwrap_or_else(|| ApiServer::spawn().into()), turn }
            }
        };
        tenant.until_ready().await;
        if self == Self::Exclusive {
            sweep(&tenant.admin()).await;
        }
        tenant
    }
}

impl Deref for Tenant {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        &self.server
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        if self.turn.is_some() {
            IDLE.lock().push(self.server.clone());
        }
    }
}

async fn sweep(admin: &Client) {
    const CHART: &str = "app.kubernetes.io/part-of=proxmox-node-webhook";
    const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
    let leftovers = [
        ("/apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", ""),
        ("/api/v1", "nodes", ""),
        ("/api/v1", "events", ""),
        ("/apis/coordination.k8s.io/v1", "leases", "!apiserver.kubernetes.io/identity"),
        ("/api/v1", "secrets", "owner=helm"),
        ("/api/v1", "secrets", CHART),
        ("/api/v1", "configmaps", CHART),
        ("/api/v1", "services", CHART),
        ("/api/v1", "serviceaccounts", CHART),
        ("/apis/apps/v1", "deployments", CHART),
        ("/apis/apps/v1", "daemonsets", CHART),
        ("/apis/policy/v1", "poddisruptionbudgets", CHART),
        (RBAC, "roles", CHART),
        (RBAC, "rolebindings", CHART),
        (RBAC, "clusterroles", CHART),
        (RBAC, "clusterrolebindings", CHART),
    ];
    for (group, kind, selector) in leftovers {
        for object in admin.list(&format!("{group}/{kind}?labelSelector={selector}")).await {
            let field = |name: &str| object["metadata"][name].as_str();
            let scope = field("namespace").map(|name| format!("/namespaces/{name}"));
            let (scope, name) = (scope.unwrap_or_default(), field("name").unwrap_or_default());
            admin.delete(&format!("{group}{scope}/{kind}/{name}")).await.success();
        }
    }
}
