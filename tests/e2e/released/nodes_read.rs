//! What is on users' Nodes is still read. `plan` and `explain` show it, so their JSON is pinned here.

use std::collections::BTreeMap;

use futures::future::join_all;
use harness::{Kubelet, Scenario};
use proxmox_simulator::Guest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::json::{items, shape};
use super::surface::{Surface, compare, lost, parsed_fixture};
use crate::common::scenario;

const ENUMS: &[&str] = &["state", "action", "owner"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    vmid: u32,
    guest: Kind,
    /// A merge patch over what a kubelet registers.
    #[serde(default)]
    node: BTreeMap<String, Value>,
    plan: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Running,
    Stopped,
    Container,
    Duplicated,
    Gone,
}

async fn create(scenario: &Scenario, name: &str, case: &Case) {
    let (pve, vmid) = (scenario.pve(), case.vmid);
    let uuid = format!("3f0c9a52-7b1e-4c55-9d20-{vmid:012}");
    let vm = Guest::vm(vmid).name(name).host("pve1").uuid(&uuid).sku("large");
    let vm = vm.ipconfig(0, "ip=192.0.2.99/24");
    let guests = match case.guest {
        Kind::Running => vec![vm],
        Kind::Stopped => vec![vm.stopped()],
        Kind::Container => vec![Guest::lxc(vmid)],
        Kind::Duplicated => vec![vm.clone().vmid(vmid + 1000), vm],
        Kind::Gone => vec![],
    };
    for guest in guests {
        pve.seed(guest);
    }
    let mut node = Kubelet::new(scenario.admin(), name, &uuid).manifest().clone();
    json_patch::merge(&mut node, &json!(case.node));
    scenario.admin().post("/api/v1/nodes", &node).await.success();
}

/// One Node of a plan, in the words of the fixture.
fn outline(plan: &Value, name: &str) -> Surface {
    let node = items(&plan["nodes"]).iter().find(|it| it["name"] == name).expect(name);
    let words = |of: &Value, fields: &[&str]| {
        fields.iter().filter_map(|field| of[field].as_str()).collect::<Vec<_>>().join(" ")
    };
    let mut lines = Surface::from([words(node, &["state"])]);
    for stage in ["now", "afterGrace"] {
        let changes = items(&node[stage]["changes"]).iter();
        lines.extend(
            changes.map(|it| format!("{stage} {}", words(it, &["action", "key", "value"]))),
        );
        let held = items(&node[stage]["held"]).iter();
        lines.extend(held.map(|it| format!("held {}", words(it, &["reason"]))));
    }
    lines
}

async fn json_of(scenario: &Scenario, args: &[&str]) -> Value {
    serde_json::from_str(&scenario.cli(&[args, &["-o", "json"]].concat()).await.success()).unwrap()
}

#[tokio::test]
async fn every_key_on_a_node_is_read_and_plan_and_explain_keep_their_json() {
    let config = json!({"taints": {"out_of_service_after": "1h"}, "deletion": {"grace": "1h"}});
    let scenario = scenario().exclusive().config(config).build().await;
    let cases: BTreeMap<String, Case> = parsed_fixture("nodes-read.yaml");
    join_all(cases.iter().map(|(name, case)| create(&scenario, name, case))).await;

    let explain = async |name| json_of(&scenario, &["explain", name]).await;
    let names = ["node/provided-ip", "owns-labels", "bound-by-uuid", "void-binding", "role-etcd"];
    let (plan, without_lifecycle, explanations, unknown) = tokio::join!(
        json_of(&scenario, &["plan"]),
        json_of(&scenario, &["plan", "--controllers", "cloud-node"]),
        join_all(names.map(explain)),
        scenario.cli(&["explain", "no-such-node"]),
    );

    let mut faults = Vec::new();
    for (name, case) in &cases {
        let (released, present) = (case.plan.join("\n"), outline(&plan, name));
        assert!(!released.is_empty(), "{name} pins nothing");
        let lost = lost(&released, &present);
        faults.extend((!lost.is_empty()).then(|| format!("{name}: no {lost:?} in {present:?}")));
    }
    let mut present = shape("plan", &plan, ENUMS);
    present.extend(explanations.iter().flat_map(|it| shape("explain", it, ENUMS)));
    faults.extend(compare("plan-and-explain.txt", &present).err().into_iter().flatten());
    assert!(faults.is_empty(), "no longer as in the release:\n{}", faults.join("\n"));

    let bindings: Vec<_> = explanations.iter().map(|it| &it["evidence"]["binding"]).collect();
    assert_eq!(json!(bindings), json!([null, "lab/104", "lab/101", "void", null]));
    assert!(!outline(&without_lifecycle, "bound-by-uuid").contains("afterGrace delete"));
    assert_eq!(unknown.code, Some(1));
}
