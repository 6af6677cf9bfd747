//! How the demo looks. Every value shown is read back from the API server.

use std::fmt::Display;

use anstream::println;
use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use harness::{Kubelet, Node, Scenario, keys};

const HEADING: Style = Style::new().bold();
const ADDED: Style = AnsiColor::Green.on_default();

pub fn chapter(title: &str) {
    println!("\n{HEADING}{title}{HEADING:#}\n");
}

pub fn say(text: impl Display) {
    for line in text.to_string().split('\n') {
        println!("{}", format!("  {line}").trim_end());
    }
}

/// The parts of a new Node that matter here, as YAML.
pub fn birth(node: &Node, had_provider_id: bool) {
    let line = |added: bool, text: String| match added {
        true => println!("  {ADDED}+ {text}{ADDED:#}"),
        false => println!("    {text}"),
    };
    line(false, format!("name: {}", node.name()));
    line(false, "labels:".into());
    for (key, value) in node.labels() {
        line(!key.starts_with("kubernetes.io/"), format!("  {key}: {value}"));
    }
    line(false, "annotations:".into());
    let vmid = node.annotation(keys::INSTANCE_ID).expect("the Node is born with its VMID");
    line(true, format!("  {}: {vmid:?}", keys::INSTANCE_ID));
    let provider_id = node.provider_id().expect("the Node is born with a providerID");
    line(!had_provider_id, format!("providerID: {provider_id}"));
}

pub async fn nodes(scenario: &Scenario) {
    let nodes = scenario.admin().list("/api/v1/nodes").await.into_iter().map(Node);
    let rows = nodes.map(|node| {
        let label = |key| node.label(key).unwrap_or_default();
        [
            node.name(),
            label(keys::REGION),
            label(keys::ZONE),
            label(keys::INSTANCE_TYPE),
            node.provider_id().unwrap_or_default(),
            if node.has_taint(keys::UNINITIALIZED) { "no" } else { "yes" },
        ]
        .map(String::from)
    });
    table(["NODE", "REGION", "ZONE", "TYPE", "PROVIDER ID", "INITIALIZED"], rows);
}

pub async fn events(kubelets: &[&Kubelet]) {
    let mut rows = Vec::new();
    for kubelet in kubelets {
        let events = kubelet.events().await.into_iter();
        rows.extend(events.map(|event| [kubelet.name().into(), event.reason, event.note]));
    }
    table(["NODE", "EVENT", "NOTE"], rows);
}

fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    table.set_content_arrangement(comfy_table::ContentArrangement::Dynamic).set_width(98);
    say(table.trim_fmt());
}
