//! The chart's values, the objects that an upgrade must find again, and the alerts.

use std::collections::BTreeMap;

use futures::future::join_all;
use harness::{command, output_with_input, tool};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::json::{contents, items};
use super::surface::{Surface, assert_kept, fixture, lines, parsed_fixture};
use crate::common::chart;

/// For each path in the values: what it is set to, and a pattern for the line that this yields.
type Case = BTreeMap<String, (Value, String)>;

fn file(name: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(format!("{}/{name}", chart())).unwrap())
        .unwrap()
}

async fn render(case: &Case) -> Surface {
    let mut values = json!({"config": {"clusters": [{"region": "lab", "url": "https://pve"}]}});
    for (path, (value, _)) in case {
        *path.split('.').fold(&mut values, |inner, key| &mut inner[key]) = value.clone();
    }
    let mut helm = command(tool("helm"));
    helm.args(["template", "test", &chart(), "--namespace=ns", "--values=-"]);
    let rendered = output_with_input(helm, &values.to_string()).await.success();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    objects.iter().flat_map(|it| contents(it["kind"].as_str().unwrap(), it)).collect()
}

/// The values whose pattern fits no line or, if it starts with `no `, fits one.
fn without_effect<'a>(case: &'a Case, rendered: &Surface) -> Vec<&'a str> {
    let shows = |pattern| {
        let pattern = WildMatch::new(pattern);
        rendered.iter().any(|line| pattern.matches(line))
    };
    let holds =
        |pattern: &'a str| pattern.strip_prefix("no ").map_or(shows(pattern), |it| !shows(it));
    case.iter().filter(|(_, (_, pattern))| !holds(pattern)).map(|(path, _)| &**path).collect()
}

fn choices(path: &str, schema: &Value) -> Vec<String> {
    let own = items(&schema["enum"]).iter().map(|word| format!("{path} accepts {word}"));
    let fields = schema["properties"].as_object().into_iter().flatten();
    let below = fields.flat_map(|(key, schema)| choices(&format!("{path}.{key}"), schema));
    own.chain(below)
        .chain(schema.get("items").into_iter().flat_map(|it| choices(path, it)))
        .collect()
}

#[test]
fn every_value_has_its_default_and_its_choices() {
    let mut present = contents("", &file("values.yaml"));
    present.extend(choices("", &file("values.schema.json")));
    assert_kept("chart-defaults.txt", &present);
}

#[tokio::test]
async fn every_value_reaches_the_manifests() {
    let cases: Vec<Case> = parsed_fixture("chart-values.yaml");
    for (case, rendered) in cases.iter().zip(join_all(cases.iter().map(render)).await) {
        assert_eq!(without_effect(case, &rendered), [""; 0], "no longer read");
    }
}

#[test]
fn every_pinned_value_is_set_in_some_case() {
    let cases: Vec<Case> = parsed_fixture("chart-values.yaml");
    for line in lines(&fixture("chart-defaults.txt")) {
        let sets = |path: &String| {
            line[1..].strip_prefix(path).is_some_and(|rest| rest.starts_with([' ', '.', '[']))
        };
        assert!(cases.iter().flat_map(Case::keys).any(sets), "chart-values.yaml lacks {line}");
    }
}

#[tokio::test]
async fn the_objects_keep_their_names_and_no_case_passes_by_default() {
    let rendered = render(&Case::new()).await;
    // A selector cannot be changed, and the commands find an installation by part-of.
    let lasts = |line: &&String| {
        let parts = [
            ".metadata.name ",
            ".selector.",
            "Deployment.metadata.labels.app.kubernetes.io/part-of",
        ];
        parts.iter().any(|part| line.contains(part))
    };
    assert_kept("chart-objects.txt", &rendered.iter().filter(lasts).cloned().collect());

    // This is what a chart that ignores the values would render.
    for mut case in parsed_fixture::<Vec<Case>>("chart-values.yaml") {
        // It takes away from an object that is absent by default.
        case.remove("prometheusRule.disabled");
        assert_eq!(without_effect(&case, &rendered), Vec::from_iter(case.keys()));
    }
}

#[test]
fn every_alert_has_its_name_and_labels() {
    let file = file("files/alerts.yaml");
    let rules = items(&file["groups"]).iter().flat_map(|group| items(&group["rules"]));
    let labels =
        |rule: &Value| contents(rule["alert"].as_str().unwrap_or("record"), &rule["labels"]);
    assert_kept("alerts.txt", &rules.flat_map(labels).collect());
}
