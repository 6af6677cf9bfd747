//! One test's world: an API server, Proxmox clusters, a configuration, and the product's user.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use parking_lot::Mutex;
use proxmox_simulator::Guest;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::{
    ApiServer, Authority, Client, Kubelet, Output, Proxmox, Replica, ReplicaBuilder,
    ScenarioBuilder, Tenancy, Tenant, Write, account, command, eventually, lease, output, scratch,
    webhook, write_file,
};

/// On the shared API server, the label that says whose Node this is.
const OWNER: &str = "harness.test/scenario";
const LEASE: &str = "proxmox-node-webhook";

pub struct Scenario {
    binary: PathBuf,
    id: String,
    namespace: String,
    shared: bool,
    clusters: Vec<Proxmox>,
    config: Mutex<Value>,
    authority: Authority,
    admin: Client,
    tasks: Mutex<JoinSet<()>>,
    folder: TempDir,
    api: Tenant,
}

/// Setting up.
impl Scenario {
    pub fn builder(binary: impl Into<PathBuf>) -> ScenarioBuilder {
        ScenarioBuilder::new(binary.into())
    }

    pub(crate) async fn new(builder: ScenarioBuilder) -> Self {
        let api = builder.tenancy.acquire().await;
        let id = format!("s{:08x}", fastrand::u32(..));
        let mut scenario = Self {
            binary: builder.binary,
            namespace: format!("webhook-{id}"),
            id,
            shared: builder.tenancy == Tenancy::Shared,
            clusters: Vec::new(),
            config: builder.config.into(),
            authority: Authority::generate(),
            admin: api.admin(),
            tasks: Mutex::default(),
            folder: scratch(),
            api,
        };
        for (region, cluster) in builder.clusters {
            scenario.clusters.push(Proxmox::serve(scenario.unique(&region), cluster).await);
        }
        if scenario.shared {
            let selector = &scenario.config.lock()["inventory"]["ignore_selector"].clone();
            assert!(selector.is_null(), "a test that sets ignore_selector must be exclusive()");
            let others = format!("{OWNER}!={}", scenario.id);
            scenario.configure(json!({"inventory": {"ignore_selector": others}}));
        }
        let entries: Vec<_> = scenario.clusters.iter().map(Proxmox::entry).collect();
        scenario.configure(json!({"clusters": entries}));
        let serving = scenario.authority.issue_for_loopback();
        scenario.write_file("tls.crt", serving.certificate);
        scenario.write_file("tls.key", serving.key);
        account::create(&scenario.admin, &scenario.namespace).await;
        scenario
    }

    /// Merges `patch` into the configuration file. A replica reads that when it starts.
    pub fn configure(&self, patch: Value) {
        self.edit_config(|config| json_patch::merge(config, &patch));
    }

    /// Merges `patch` into one entry of `clusters`; `null` removes a key.
    pub fn configure_cluster(&self, index: usize, patch: Value) {
        self.edit_config(|config| json_patch::merge(&mut config["clusters"][index], &patch));
    }

    fn edit_config(&self, edit: impl FnOnce(&mut Value)) {
        let mut config = self.config.lock();
        edit(&mut config);
        self.write_file("config.yaml", format!("{config:#}\n"));
    }

    /// Writes, atomically, a file in [`folder`](Self::folder), and returns its path.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        write_file(self.folder(), name, content)
    }
}

/// The product.
impl Scenario {
    /// Starts one replica, waits until it is ready, and sends the API server's reviews to it.
    pub async fn start(&self) -> Replica {
        let replica = self.replica().start().await;
        self.route_webhook(replica.webhook_address()).await;
        replica
    }

    /// A replica with options, or a further one. It gets no reviews until it is routed to.
    pub fn replica(&self) -> ReplicaBuilder<'_> {
        ReplicaBuilder::new(self)
    }

    /// Sends this scenario's reviews to a replica, a [`Proxy`](crate::Proxy) in front of several, or
    /// a closed [`Port`](crate::Port). Returns once the API server does so.
    pub async fn route_webhook(&self, address: SocketAddr) {
        self.route_webhook_with(address, json!({})).await;
    }

    /// The same, with a merge patch over the webhook's entry, such as `{"timeoutSeconds": 1}`.
    pub async fn route_webhook_with(&self, address: SocketAddr, patch: Value) {
        self.route_webhook_entries(address, &[patch]).await;
    }

    /// The same, with one entry for each patch.
    pub async fn route_webhook_entries(&self, address: SocketAddr, patches: &[Value]) {
        let labels = if self.shared { json!({OWNER: self.id}) } else { json!({}) };
        let mut entries =
            vec![webhook::entry(address, &self.authority.pem(), labels); patches.len()];
        entries.iter_mut().zip(patches).for_each(|(entry, patch)| json_patch::merge(entry, patch));
        webhook::install(&self.admin, &self.id, entries).await;
    }

    /// The holder of the product's Lease, which starts with a [`Replica::name`].
    pub async fn leader(&self) -> Option<String> {
        let lease = self.admin.get(&self.lease_path()).await.body;
        let holder = lease["spec"]["holderIdentity"].as_str();
        holder.filter(|holder| !holder.is_empty()).map(String::from)
    }

    pub async fn until_leading(&self, replica: &Replica) {
        eventually(&format!("{} holds the Lease", replica.name()), async || {
            match self.leader().await {
                Some(holder) if holder.starts_with(replica.name()) => Ok(()),
                other => Err(other),
            }
        })
        .await;
    }

    /// Gives the Lease to a leader that never writes, so that replicas only admit. Call it before
    /// one starts. The Lease is renewed for as long as the scenario lasts.
    pub async fn keep_controllers_idle(&self) {
        let (admin, path) = (self.admin.clone(), self.lease_path());
        let renewal = || lease(LEASE, "nobody", Timestamp::now());
        admin.post(&self.leases(), &renewal()).await.success();
        self.tasks.lock().spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(2)).await;
                admin.patch(&path, &renewal()).await.success();
            }
        });
    }

    /// A new token of the product's ServiceAccount.
    pub async fn token(&self) -> String {
        self.api.token(&self.namespace, account::NAME).await
    }

    /// Grants the product `verbs` on the Leases of its namespace, and returns the name of the
    /// RoleBinding once the first of them is allowed.
    pub async fn grant_on_leases(&self, verbs: &[&str]) -> String {
        let (namespace, role) = (self.namespace(), format!("leases-{}", verbs.join("-")));
        account::grant(&self.admin, namespace, Some(namespace), &role, account::LEASES, verbs).await
    }

    /// The path of the product's Lease.
    pub fn lease_path(&self) -> String {
        format!("{}/{LEASE}", self.leases())
    }

    fn leases(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", self.namespace)
    }

    /// Every write that the API server has had from `replica`, refused ones too, oldest first.
    pub fn writes(&self, replica: &Replica) -> Vec<Write> {
        self.api.writes(replica.credential())
    }

    /// Those of [`writes`](Self::writes) that went to Nodes.
    pub fn node_writes(&self, replica: &Replica) -> Vec<Write> {
        self.writes(replica).into_iter().filter(|write| write.resource == "nodes").collect()
    }

    /// The product's binary with no arguments and a clean environment.
    pub fn command(&self) -> Command {
        let mut command = command(&self.binary);
        command.current_dir(self.folder());
        command
    }

    /// The configuration as it stands in its file.
    pub fn configuration(&self) -> Value {
        self.config.lock().clone()
    }

    /// Runs a subcommand such as `["explain", name]` as the administrator, with this configuration.
    pub async fn cli(&self, args: &[&str]) -> Output {
        let mut command = self.command();
        command.args(args).arg("--config").arg(self.config_file());
        command.arg("--kubeconfig").arg(self.api.kubeconfig());
        output(command).await
    }
}

/// Nodes.
impl Scenario {
    /// The kubelet inside `guest`. Like Linux, it reports the UUID in lower case, and a machine ID
    /// where there is none.
    pub fn kubelet(&self, name: &str, guest: &Guest) -> Kubelet {
        let machine_id = || format!("{:032x}", fastrand::u128(..));
        self.kubelet_with_uuid(name, &guest.uuid.clone().unwrap_or_else(machine_id).to_lowercase())
    }

    /// A kubelet that reports exactly this UUID. Its Node is called [`unique(name)`](Self::unique).
    pub fn kubelet_with_uuid(&self, name: &str, uuid: &str) -> Kubelet {
        let kubelet = Kubelet::new(&self.admin, &self.unique(name), uuid);
        if self.shared { kubelet.label(OWNER, &self.id) } else { kubelet }
    }

    /// Registers an external-provider kubelet, and waits until its Node is bound and untainted.
    /// The Node is not Ready and has no Lease.
    pub async fn join(&self, name: &str, guest: &Guest) -> Kubelet {
        let kubelet = self.kubelet(name, guest).external().node_ip("192.0.2.10");
        kubelet.register().await;
        kubelet.until_initialized().await;
        kubelet
    }

    /// `name`, with this scenario's suffix if the API server is shared.
    pub fn unique(&self, name: &str) -> String {
        if self.shared { format!("{name}-{}", self.id) } else { name.into() }
    }
}

/// The parts.
impl Scenario {
    /// The first cluster.
    pub fn pve(&self) -> &Proxmox {
        &self.clusters[0]
    }

    pub fn clusters(&self) -> &[Proxmox] {
        &self.clusters
    }

    pub fn api_server(&self) -> &ApiServer {
        &self.api
    }

    pub fn admin(&self) -> &Client {
        &self.admin
    }

    /// The namespace of the product's ServiceAccount and Lease.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The CA in the webhook configuration. It has issued `tls.crt` in the folder.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// Holds `config.yaml`, `tls.crt` and `tls.key`, and is the product's working directory.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn config_file(&self) -> PathBuf {
        self.folder().join("config.yaml")
    }
}

impl Drop for Scenario {
    /// Takes its Nodes and webhook off the shared server, where later tests would pay for them.
    fn drop(&mut self) {
        if !self.shared {
            return;
        }
        let admin = self.api.admin();
        let paths = [
            format!("{}/{}", webhook::CONFIGURATIONS, self.id),
            format!("/api/v1/nodes?labelSelector={OWNER}={}", self.id),
        ];
        // A runtime cannot be entered from within another.
        let sweeper = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            for path in paths {
                let _ = runtime.block_on(admin.try_send(Method::DELETE, &path, None));
            }
            std::io::Result::Ok(())
        });
        let _ = sweeper.join();
    }
}
