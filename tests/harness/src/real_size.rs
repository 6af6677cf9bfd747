//! The bulk of a real Node, which most tests do without.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Kubelet;

/// The kubelet's default for `nodeStatusMaxImages`.
const IMAGES: u64 = 50;

impl Kubelet {
    /// Registers Ready, with the status of a machine that has been working for a while.
    pub fn real_sized(self) -> Self {
        let resources = json!({
            "cpu": "4", "ephemeral-storage": "101430960Ki", "hugepages-1Gi": "0",
            "hugepages-2Mi": "0", "memory": "8131280Ki", "pods": "110",
        });
        let bulk = json!({
            "metadata": {"labels": {
                "beta.kubernetes.io/arch": "amd64",
                "beta.kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
            }},
            "status": {
                "allocatable": resources,
                "capacity": resources,
                "conditions": healthy(),
                "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
                "images": (0..IMAGES).map(image).collect::<Value>(),
                "nodeInfo": {
                    "architecture": "amd64",
                    "bootID": "0c5ad3e2-6a0e-4d5b-9a53-3f0b7e1c8d42",
                    "containerRuntimeVersion": "containerd://2.1.4",
                    "kernelVersion": "6.12.48+deb13-amd64",
                    "machineID": "5f1c0d9be3a24c7f8d6b2a41e07c93d5",
                    "operatingSystem": "linux",
                    "osImage": "Debian GNU/Linux 13 (trixie)",
                },
            },
        });
        self.edit(|node| json_patch::merge(node, &bulk))
    }

    /// The status that the kubelet of a [`real_sized`](Self::real_sized) Node posts every 5 minutes.
    pub async fn report_health(&self) {
        self.patch_status(json!({"status": {"conditions": healthy()}})).await.success();
    }
}

fn image(number: u64) -> Value {
    let name = format!("registry.example.com/team-{}/service-{number}", number % 7);
    let digest = format!("{:016x}", (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)).repeat(4);
    json!({
        "names": [format!("{name}@sha256:{digest}"), format!("{name}:v1.{number}.0")],
        "sizeBytes": 20_000_000 + number * 3_141_592,
    })
}

fn healthy() -> Value {
    let now = format!("{:.0}", Timestamp::now());
    let conditions = [
        (
            "MemoryPressure",
            "False",
            "KubeletHasSufficientMemory",
            "has sufficient memory available",
        ),
        ("DiskPressure", "False", "KubeletHasNoDiskPressure", "has no disk pressure"),
        ("PIDPressure", "False", "KubeletHasSufficientPID", "has sufficient PID available"),
        ("Ready", "True", "KubeletReady", "is posting ready status"),
    ];
    let condition = |(kind, status, reason, message)| {
        json!({
            "type": kind, "status": status, "reason": reason, "message": format!("kubelet {message}"),
            "lastHeartbeatTime": now, "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    };
    conditions.into_iter().map(condition).collect()
}
