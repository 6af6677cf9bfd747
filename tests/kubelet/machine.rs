//! The programs of one Node, inside the namespaces that `sandbox.sh` made.

use std::path::Path;

use harness::{Process, Scenario, command, eventually, tool};
use serde_json::{Value, json};

const SOCKET: &str = "/run/containerd/containerd.sock";

pub struct Machine<'a> {
    scenario: &'a Scenario,
    _containerd: Process,
}

impl<'a> Machine<'a> {
    /// Its SMBIOS UUID.
    pub fn uuid() -> String {
        assert!(
            std::env::var_os("KUBELET_SANDBOX").is_some(),
            "a kubelet changes the machine that it runs on; use `make test-kubelet`"
        );
        let uuid = std::fs::read_to_string("/sys/class/dmi/id/product_uuid");
        uuid.expect("the sandbox has a UUID").trim().into()
    }

    pub async fn boot(scenario: &'a Scenario) -> Self {
        Self::uuid();
        let network =
            json!({"cniVersion": "0.3.1", "name": "lo", "plugins": [{"type": "loopback"}]});
        scenario.write_file("loopback.conflist", network.to_string());
        let folder = scenario.folder();
        let config = format!(
            r#"
            version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            disable_cgroup = true
            disable_apparmor = true
            restrict_oom_score_adj = true
            containerd.snapshotter = "native"
            cni.conf_dir = {folder:?}
            "#
        );
        let mut containerd = command(tool("containerd"));
        containerd.arg("--config").arg(scenario.write_file("containerd.toml", config));
        let containerd = Process::spawn("containerd", containerd);
        eventually("containerd listens", async || {
            containerd.assert_running();
            Path::new(SOCKET).exists()
        })
        .await;
        Self { scenario, _containerd: containerd }
    }

    pub fn start_kubelet(&self, name: &str, flags: &[&str]) -> Process {
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
            "address": "127.0.0.1",
            "featureGates": {"KubeletInUserNamespace": true},
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "failCgroupV1": false,
            "failSwapOn": false,
            "localStorageCapacityIsolation": false,
            "makeIPTablesUtilChains": false,
            "nodeStatusUpdateFrequency": "1s",
            "oomScoreAdj": 0,
            "resolvConf": "",
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        });
        let write = |file, content: Value| self.scenario.write_file(file, content.to_string());
        let mut kubelet = command(tool("kubelet"));
        kubelet.arg("--config").arg(write("kubelet.yaml", config));
        kubelet.arg("--kubeconfig").arg(write("kubelet.kubeconfig", self.kubeconfig(name)));
        kubelet.arg(format!("--hostname-override={name}")).args(flags);
        Process::spawn("kubelet", kubelet)
    }

    /// It acts as the Node, so that Node authorization and NodeRestriction apply.
    fn kubeconfig(&self, name: &str) -> Value {
        let admin = std::fs::read(self.scenario.api_server().kubeconfig()).expect("a kubeconfig");
        let mut kubeconfig: Value = serde_json::from_slice(&admin).expect("JSON");
        let user = &mut kubeconfig["users"][0]["user"];
        user["as"] = json!(format!("system:node:{name}"));
        user["as-groups"] = json!(["system:nodes"]);
        kubeconfig
    }
}
