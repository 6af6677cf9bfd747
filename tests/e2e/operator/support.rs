//! A release with no pods, and readers for what the commands print.

use harness::{Output, Scenario, ScenarioBuilder, output};
use serde_json::{Value, json};

use crate::common::chart;

/// The name of the release's workload, Secret, ServiceAccount and webhook configuration.
pub const RELEASE: &str = "test-proxmox-node-webhook";

/// With the default `deletion.grace`, as a short one draws a warning.
pub fn scenario() -> ScenarioBuilder {
    crate::common::scenario().config(json!({"deletion": {"grace": null}}))
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Asserts that one line has all of `parts`.
#[track_caller]
pub fn assert_line(text: &str, parts: &[&str]) {
    let found = text.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    assert!(found, "no line has {parts:?} in:\n{text}");
}

/// Asserts that the command ended with this code, and said one line and nothing else.
#[track_caller]
pub fn assert_refused(output: &Output, code: i32, parts: &[&str]) {
    let shape = (output.code, output.stdout.as_str(), output.stderr.lines().count());
    assert_eq!(shape, (Some(code), "", 1), "{}", output.text());
    assert_has(&output.stderr, parts);
}

#[track_caller]
pub fn parsed(output: &Output) -> Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {}", output.text()))
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().expect("a list")
}

/// Installs or upgrades the chart with the scenario's configuration, under `values`.
pub async fn install(scenario: &Scenario, values: Value) {
    let mut all = json!({"config": scenario.configuration()});
    json_patch::merge(&mut all, &values);
    let mut helm = scenario.api_server().tool("helm");
    helm.args(["upgrade", "--install", "test", "--namespace", scenario.namespace()]);
    helm.arg(chart());
    helm.arg("--values").arg(scenario.write_file("values.json", all.to_string()));
    output(helm).await.success();
}

/// A command with no `--config`.
pub async fn installed(scenario: &Scenario, args: &[&str]) -> Output {
    let mut command = scenario.command();
    command.args(args).env("KUBECONFIG", scenario.api_server().kubeconfig());
    output(command).await
}

/// What `doctor -o json` said.
pub struct Diagnosis(Value);

impl Diagnosis {
    pub async fn of_file(scenario: &Scenario) -> Self {
        Self::from(&scenario.cli(&["doctor", "-o", "json"]).await)
    }

    pub async fn of_release(scenario: &Scenario) -> Self {
        Self::from(&installed(scenario, &["doctor", "-o", "json"]).await)
    }

    /// Also checks what holds of every diagnosis.
    pub fn from(output: &Output) -> Self {
        let diagnosis = Self(parsed(output));
        let expected = i32::from(!diagnosis.with("fail").is_empty());
        assert_eq!(output.code, Some(expected), "{}", output.text());
        for secret in [proxmox_simulator::TOKEN_SECRET, proxmox_simulator::PASSWORD] {
            assert!(!output.text().contains(secret), "{}", output.text());
        }
        diagnosis
    }

    /// The names of the checks with this status.
    pub fn with(&self, status: &str) -> Vec<&str> {
        let checks = items(&self.0["checks"]).iter().filter(|check| check["status"] == status);
        checks.filter_map(|check| check["check"].as_str()).collect()
    }

    /// Whether a check has this status, `cause` in its detail, and `fix` in its fix or commands.
    pub fn says(&self, status: &str, check: &str, cause: &str, fix: &str) -> bool {
        let has = |text: &Value, part| text.as_str().unwrap_or_default().contains(part);
        items(&self.0["checks"]).iter().any(|it| {
            (it["status"] == status && it["check"] == check && has(&it["detail"], cause))
                && (has(&it["fix"], fix) || items(&it["commands"]).iter().any(|it| has(it, fix)))
        })
    }

    #[track_caller]
    pub fn assert(&self, status: &str, check: &str, cause: &str, fix: &str) {
        let found = self.says(status, check, cause, fix);
        assert!(found, "no {status} of {check} with {cause:?} and {fix:?} in {self:?}");
    }

    #[track_caller]
    pub fn assert_healthy(&self) {
        assert!(self.with("fail").is_empty() && self.with("warn").is_empty(), "{self:?}");
    }
}

impl std::fmt::Debug for Diagnosis {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        items(&self.0["checks"]).iter().try_for_each(|check| write!(formatter, "\n{check}"))
    }
}
