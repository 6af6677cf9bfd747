//! One release on an API server of its own.

use harness::{Kubelet, Proxy, Scenario, eventually};
use proxmox_simulator::Guest;
use serde_json::{Value, json};

use super::{PRODUCT, Pod, WEBHOOK_CONFIGURATIONS, cert_manager, chart, decode, items, text};
use crate::common::{assert_complete, scenario};

const PART_OF: &str = "app.kubernetes.io/part-of=proxmox-node-webhook";

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    /// The name and namespace of the documentation and the plain manifests.
    Default,
    /// Another name, in a namespace that enforces the `restricted` Pod Security level.
    Renamed,
}

pub struct Installation {
    pub scenario: Scenario,
    pub namespace: String,
    /// Of the workload, the Service and the webhook configuration.
    pub name: String,
    /// Stands for the Service's address.
    pub service: Proxy,
    release: &'static str,
}

/// Installing.
impl Installation {
    /// A cluster with nothing installed yet.
    pub async fn prepare(release: Release) -> Self {
        let scenario = scenario().exclusive().build().await;
        let (release, name, namespace) = match release {
            Release::Default => (PRODUCT, PRODUCT.to_owned(), "kube-system".to_owned()),
            Release::Renamed => {
                let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
                let name = format!("infra-{:08x}", fastrand::u32(..));
                let namespace = json!({"metadata": {"name": name, "labels": labels}});
                scenario.admin().post("/api/v1/namespaces", &namespace).await.success();
                ("edge", format!("edge-{PRODUCT}"), name)
            }
        };
        Self { scenario, namespace, name, service: Proxy::start(Vec::new()).await, release }
    }

    /// The scenario's configuration file: its simulator and its short timings.
    pub fn config(&self) -> Value {
        self.scenario.configuration()
    }

    /// Installs or upgrades with `values` over the scenario's configuration, and returns the notes.
    pub async fn install(&self, values: Value) -> String {
        let mut merged = json!({
            "config": self.config(),
            // The timeout allows for a busy machine, like the scenario's deadline.
            "webhook": {"timeoutSeconds": 30, "shutdownDelay": "0s"},
        });
        json_patch::merge(&mut merged, &values);
        self.install_exactly(merged).await
    }

    /// The same, adding nothing to `values` but the port that stands for the Service.
    pub async fn install_exactly(&self, values: Value) -> String {
        if values["tls"]["mode"] == "cert-manager" {
            cert_manager::define_resources(self.scenario.admin()).await;
        }
        let file = self.scenario.write_file("values.yaml", values.to_string());
        let port = format!("--set=webhook.servicePort={}", self.service.address().port());
        let values = format!("--values={}", file.display());
        self.helm(&["upgrade", "--install", self.release, &chart(), &values, &port]).await
    }

    pub async fn uninstall(&self) {
        self.helm(&["uninstall", self.release]).await;
    }

    async fn helm(&self, args: &[&str]) -> String {
        let args = [args, &["--namespace", &self.namespace]].concat();
        self.scenario.api_server().helm(&args).await.success()
    }

    /// It has the chart's label, so that the next tenant of the API server does not meet it.
    pub async fn put_secret(&self, name: &str, data: Value) {
        let labels = json!({"app.kubernetes.io/part-of": PRODUCT, "test": "own"});
        let secret = json!({"metadata": {"name": name, "labels": labels}, "stringData": data});
        self.scenario.admin().upsert(&self.path("secrets"), &secret).await;
    }

    /// Issues a certificate for the Service into the Secret `name`, and returns it.
    pub async fn put_certificate(&self, name: &str) -> String {
        let leaf = self.scenario.authority().issue(&[&self.dns_name()]);
        self.put_secret(name, json!({"tls.crt": leaf.certificate, "tls.key": leaf.key})).await;
        leaf.certificate
    }

    /// The values for a certificate from [`put_certificate`](Self::put_certificate).
    pub fn existing_tls(&self, secret: &str) -> Value {
        let ca = self.scenario.authority().pem();
        json!({"tls": {"mode": "existing", "existingSecret": secret, "caBundle": ca}})
    }
}

/// What is installed.
impl Installation {
    /// The API path of a core resource in the namespace, such as `secrets/NAME`.
    pub fn path(&self, resource: &str) -> String {
        format!("/api/v1/namespaces/{}/{resource}", self.namespace)
    }

    pub fn dns_name(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    pub fn webhook_path(&self) -> String {
        format!("{WEBHOOK_CONFIGURATIONS}/{}", self.name)
    }

    pub fn self_managed_secret_path(&self) -> String {
        self.path(&format!("secrets/{}-tls", self.name))
    }

    pub async fn get(&self, path: &str) -> Value {
        self.scenario.admin().get(path).await.success()
    }

    pub async fn webhook_configuration(&self) -> Value {
        self.get(&self.webhook_path()).await
    }

    pub async fn ca_bundle(&self) -> String {
        let configuration = self.webhook_configuration().await;
        let [create, update] = [0, 1]
            .map(|index| decode(&configuration["webhooks"][index]["clientConfig"]["caBundle"]));
        assert_eq!(create, update, "both entries trust the same");
        create
    }

    /// Of the one Deployment or DaemonSet.
    pub async fn pod_template(&self) -> Value {
        let mut workloads = Vec::new();
        for kind in ["deployments", "daemonsets"] {
            let path = format!("/apis/apps/v1/namespaces/{}/{kind}", self.namespace);
            workloads.extend(self.scenario.admin().list(&path).await);
        }
        assert_eq!(workloads.len(), 1, "{workloads:?}");
        workloads[0]["spec"]["template"].take()
    }

    /// The objects of the chart or the manifests, as `KIND/NAME`.
    pub async fn objects(&self) -> String {
        cert_manager::define_resources(self.scenario.admin()).await;
        let kinds = "deployments,daemonsets,services,serviceaccounts,secrets,poddisruptionbudgets,\
            roles,rolebindings,clusterroles,clusterrolebindings,mutatingwebhookconfigurations,\
            issuers.cert-manager.io,certificates.cert-manager.io";
        let selector = format!("--selector={PART_OF},!test");
        let args = ["get", kinds, "--all-namespaces", &selector, "--output=name"];
        self.scenario.api_server().kubectl(&args).await.success()
    }
}

/// Running it.
impl Installation {
    pub async fn spawn_pod(&self) -> Pod {
        Pod::spawn(&self.scenario, &self.namespace, self.pod_template().await["spec"].take()).await
    }

    /// One Ready pod that the API server calls.
    pub async fn start(&self) -> Pod {
        let pod = self.spawn_pod().await;
        self.route(&[&pod]).await;
        pod
    }

    /// Waits until the pods are Ready and the API server reaches them through the Service.
    pub async fn route(&self, pods: &[&Pod]) {
        for pod in pods {
            pod.until_ready().await;
        }
        self.set_endpoints(pods).await;
        // With no kube-proxy, only an ExternalName can lead to loopback.
        let external = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
        self.scenario.admin().patch(&self.service_path(), &external).await.success();
        let (_, kubelet) = self.new_machine();
        eventually("the webhook is called", async || kubelet.register_dry_run().await.is_bound())
            .await;
    }

    /// Follows the webhook's port through the Service to the containers.
    pub async fn set_endpoints(&self, pods: &[&Pod]) {
        let client = self.webhook_configuration().await["webhooks"][0]["clientConfig"].take();
        let spec = self.get(&self.service_path()).await["spec"].take();
        let labels = self.pod_template().await["metadata"]["labels"].take();
        for (key, value) in spec["selector"].as_object().expect("a selector") {
            assert_eq!(&labels[key], value, "the Service must select the pods");
        }
        let mut ports = items(&spec["ports"]).iter();
        let port = ports.find(|port| port["port"] == client["service"]["port"]).expect("the port");
        let target = text(&port["targetPort"]);
        self.service.set_targets(pods.iter().map(|pod| pod.port(target)).collect());
    }

    pub fn service_path(&self) -> String {
        self.path(&format!("services/{}", self.name))
    }

    /// A new VM on `pve2`, and its kubelet with an external cloud provider.
    pub fn new_machine(&self) -> (u32, Kubelet) {
        let pve = self.scenario.pve();
        let vm = pve.seed(Guest::vm(pve.free_vmid()).host("pve2"));
        let name = format!("worker-{}-{:04x}", vm.vmid, fastrand::u16(..));
        (vm.vmid, self.scenario.kubelet(&name, &vm).external().node_ip("192.0.2.10"))
    }

    /// Registers a new machine, and asserts that the first revision of its Node is complete.
    pub async fn join(&self) -> (u32, Kubelet) {
        let (vmid, kubelet) = self.new_machine();
        assert_complete(&kubelet.register().await, self.scenario.pve(), vmid);
        (vmid, kubelet)
    }
}
