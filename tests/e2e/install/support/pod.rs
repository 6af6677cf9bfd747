//! Runs the binary as a pod template says: its arguments, environment, volumes and ServiceAccount.
//! Only two things differ: mount paths move below a scratch folder, and ports move to loopback.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use harness::{Client, Port, Process, Scenario, eventually, http_client, scratch, write_file};
use serde_json::Value;
use tempfile::TempDir;

use super::{decode, items, text, volume};

pub struct Pod {
    pub process: Process,
    filesystem: Filesystem,
    /// By the names of the container's ports.
    ports: BTreeMap<String, Port>,
    http: reqwest::Client,
}

impl Pod {
    pub async fn spawn(scenario: &Scenario, namespace: &str, spec: Value) -> Self {
        let api = scenario.api_server();
        let name = format!("pod-{:08x}", fastrand::u32(..));
        let token = api.token(namespace, text(&spec["serviceAccountName"])).await;
        let filesystem =
            Filesystem { root: scratch(), admin: api.admin(), namespace: namespace.into(), spec };
        filesystem.sync().await;

        let container = &filesystem.spec["containers"][0];
        let mut args: Vec<_> =
            items(&container["args"]).iter().map(|arg| filesystem.relocate(text(arg))).collect();
        let mut ports = BTreeMap::new();
        for declared in items(&container["ports"]) {
            let (port, number) = (Port::reserve(), format!("=:{}", declared["containerPort"]));
            let flag = args.iter_mut().find(|arg| arg.ends_with(&number));
            let flag = flag.unwrap_or_else(|| panic!("no flag listens on {declared}"));
            *flag = flag.replace(&number, &format!("={}", port.address()));
            ports.insert(text(&declared["name"]).to_owned(), port);
        }

        let mut command = scenario.command();
        let kubeconfig = api.kubeconfig_for(api.address(), &token);
        command.env("KUBECONFIG", write_file(filesystem.root.path(), "kubeconfig", kubeconfig));
        for variable in items(&container["env"]) {
            let is_name = variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name";
            let value = if is_name { &name } else { text(&variable["value"]) };
            command.env(text(&variable["name"]), value);
        }
        command.args(args);
        let http = http_client(api.ca_pem());
        Self { process: Process::spawn(&name, command), filesystem, ports, http }
    }

    /// Brings changed Secrets into its volumes.
    pub async fn sync_volumes(&self) {
        self.filesystem.sync().await;
    }

    pub fn port(&self, name: &str) -> SocketAddr {
        self.ports.get(name).unwrap_or_else(|| panic!("no port is called {name}")).address()
    }

    /// The status that `livenessProbe` or `readinessProbe` gets.
    pub async fn probe(&self, kind: &str) -> Option<u16> {
        self.process.assert_running();
        let probe = &self.filesystem.spec["containers"][0][kind]["httpGet"];
        let url = format!("http://{}{}", self.port(text(&probe["port"])), text(&probe["path"]));
        Some(self.http.get(url).send().await.ok()?.status().as_u16())
    }

    pub async fn until_ready(&self) {
        eventually("the pod is Ready", async || self.probe("readinessProbe").await == Some(200))
            .await;
    }

    pub async fn stop(self) {
        assert!(self.process.terminate().await.success());
    }
}

struct Filesystem {
    root: TempDir,
    admin: Client,
    namespace: String,
    spec: Value,
}

impl Filesystem {
    fn mounts(&self) -> &[Value] {
        items(&self.spec["containers"][0]["volumeMounts"])
    }

    fn relocate(&self, content: &str) -> String {
        self.mounts().iter().fold(content.to_owned(), |content, mount| {
            let (path, name) = (text(&mount["mountPath"]), text(&mount["name"]));
            content.replace(&format!("{path}/"), &format!("{}/{name}/", self.root.path().display()))
        })
    }

    async fn sync(&self) {
        for mount in self.mounts() {
            let mut volumes = items(&self.spec["volumes"]).iter();
            let volume = volumes.find(|volume| volume["name"] == mount["name"]).expect("a volume");
            let files = self.files(&volume["secret"]).await;
            volume::project(&self.root.path().join(text(&mount["name"])), &files);
        }
    }

    async fn files(&self, source: &Value) -> Vec<(String, String)> {
        let name = text(&source["secretName"]);
        let secret =
            self.admin.get(&format!("/api/v1/namespaces/{}/secrets/{name}", self.namespace)).await;
        if secret.status == 404 && source["optional"] == true {
            return Vec::new();
        }
        let data = secret.success()["data"].take();
        let file = |key: &str, path: &str| {
            let content = data.get(key).unwrap_or_else(|| panic!("{name} has no key {key}"));
            (path.to_owned(), self.relocate(&decode(content)))
        };
        match source["items"].as_array() {
            Some(chosen) => {
                chosen.iter().map(|item| file(text(&item["key"]), text(&item["path"]))).collect()
            }
            None => data.as_object().expect("data").keys().map(|key| file(key, key)).collect(),
        }
    }
}
