//! Policy's reasoning about one Node.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use serde::Serialize;

use super::{Forecast, RegionReport, Survey, forecast};
use crate::domain::{Code, GuestId, Node, Roster, Snapshot, Uuid, keys};
use crate::policy::{Report, owned_labels};
use crate::settings::Rules;
use crate::util::printable;

const CONDITIONS: [&str; 6] = [
    "it names a guest",
    "its kubelet is silent",
    "the guest is proven gone",
    "no guest has its UUID",
    "the grace has passed",
    "deletion is allowed",
];
/// From here on, a name may be a slip of the fingers.
const SIMILAR: f64 = 0.8;

#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub forecast: Forecast,
    pub evidence: Evidence,
    pub candidates: Vec<Candidate>,
    pub labels: Vec<Label>,
    /// What becomes of the uninitialized taint, if the Node has it.
    pub taint: Option<String>,
    pub deletion: Vec<Condition>,
    #[serde(skip)]
    pub regions: Vec<RegionReport>,
}

#[derive(Serialize)]
pub struct Evidence {
    #[serde(rename = "systemUUID")]
    pub system_uuid: Option<Uuid>,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub binding: Option<String>,
    pub ready: bool,
}

#[derive(Serialize)]
pub struct Candidate {
    #[serde(flatten)]
    pub id: GuestId,
    pub host: Option<String>,
    pub name: Option<String>,
    pub verdict: String,
}

#[derive(Serialize)]
pub struct Label {
    pub key: String,
    pub value: Option<String>,
    /// `us` or `other`; `None` while the Node lacks the label.
    pub owner: Option<&'static str>,
    /// The value in the end.
    pub planned: Option<String>,
}

#[derive(Serialize)]
pub struct Condition {
    pub condition: &'static str,
    /// `None` if it was not checked.
    pub holds: Option<bool>,
    pub detail: Option<String>,
}

impl Explanation {
    pub async fn of(name: &str, survey: &Survey) -> anyhow::Result<Self> {
        let evaluator = &survey.evaluator;
        // As kubectl prints it.
        let name = name.strip_prefix("node/").unwrap_or(name);
        let node =
            evaluator.nodes.get(name).ok_or_else(|| unknown(name, &evaluator.nodes.roster()))?;
        let regions = survey.scan().await?;

        let names = with_rivals(&node, &evaluator.nodes.roster());
        let all = forecast(survey, names).await;
        let mut forecast =
            all.into_iter().find(|it| it.name == node.name).context("lost the Node")?;
        let report = forecast.report.take().unwrap_or_default();
        Ok(Self {
            evidence: Evidence::of(&node),
            candidates: candidates(&report, &evaluator.inventory.snapshot()),
            labels: labels(&node, evaluator.nodes.get(name).as_deref().unwrap_or(&node)),
            taint: node.has_taint(keys::UNINITIALIZED).then(|| taint(&forecast, &evaluator.rules)),
            deletion: conditions(&report),
            forecast,
            regions,
        })
    }
}

fn unknown(name: &str, roster: &Roster) -> anyhow::Error {
    let scored = roster.nodes().map(|node| (strsim::jaro_winkler(name, &node.name), &node.name));
    let advice = match scored.max_by(|one, other| one.0.total_cmp(&other.0)) {
        Some((score, nearest)) if score >= SIMILAR => format!("did you mean {nearest}?"),
        _ => "`kubectl get nodes` lists them".into(),
    };
    anyhow!("there is no Node {}; {advice}", printable(name))
}

fn with_rivals(node: &Node, roster: &Roster) -> BTreeSet<Arc<str>> {
    let claimed = node.claimed_guest();
    let claiming = claimed.iter().flat_map(|id| roster.claiming(id));
    let reporting = node.system_uuid.into_iter().flat_map(|uuid| roster.reporting(uuid));
    let rivals = claiming.chain(reporting).map(|member| member.node.name.clone());
    rivals.chain([node.name.clone()]).collect()
}

impl Evidence {
    fn of(node: &Node) -> Self {
        let binding = match (node.binding(), node.annotation(keys::BINDING)) {
            (Some(binding), _) => Some(printable(&binding.guest.to_string())),
            (None, stored) => stored.map(|_| "void".into()),
        };
        let provider_id = node.provider_id.as_deref().map(printable);
        Self { system_uuid: node.system_uuid, provider_id, binding, ready: node.ready }
    }
}

fn candidates(report: &Report, snapshot: &Snapshot) -> Vec<Candidate> {
    let candidate = |(id, verdict): &(GuestId, String)| Candidate {
        id: id.clone(),
        host: snapshot.guest(id).map(|guest| printable(&guest.row.host)),
        name: snapshot.guest(id).and_then(|guest| guest.name()).map(printable),
        verdict: verdict.clone(),
    };
    report.candidates.iter().map(candidate).collect()
}

fn labels(stored: &Node, planned: &Node) -> Vec<Label> {
    let owned = owned_labels(stored);
    let keys: BTreeSet<_> = stored.labels.keys().chain(planned.labels.keys()).collect();
    let label = |key: &String| Label {
        key: printable(key),
        value: stored.label(key).map(printable),
        owner: stored.label(key).map(|_| if owned.contains(key) { "us" } else { "other" }),
        planned: planned.label(key).map(printable),
    };
    keys.into_iter().map(label).collect()
}

fn taint(forecast: &Forecast, rules: &Rules) -> String {
    use Code::*;
    let is_beside_the_point = |code: Code| {
        code.holds_back_deletion()
            || matches!(code, NotBound | NodeReady | NoAddress | AddressesLeft | ProviderIDLeft)
            || matches!(code, LabelKept | LabelInvalid | LabelsPinned | NoHAGroup)
    };
    let held = forecast.now.held.iter().filter(|it| !is_beside_the_point(it.code));
    let why = held.map(|it| it.detail.as_str()).collect::<Vec<_>>().join("; ");
    let [now, later] = [&forecast.now, &forecast.after_grace]
        .map(|stage| stage.changes.iter().find(|step| step.reason.code == Initialized));
    match (now, later) {
        (Some(step), _) => format!(
            "would go now: {}. If it stays, no leader is at work: run `doctor`",
            step.cause()
        ),
        (None, Some(_)) => format!("would go after the grace: {why}"),
        _ if !rules.cloud_node => "stays, as the cloud-node controller is not enabled".into(),
        _ => format!("stays: {why}"),
    }
}

/// None at all for a Node that is never considered.
fn conditions(report: &Report) -> Vec<Condition> {
    let condition = |(number, condition)| {
        let check = report.deletion.get(&number);
        let (holds, detail) = check.map(|it| (it.holds, it.detail.clone())).unzip();
        Condition { condition, holds, detail }
    };
    (1..).zip(CONDITIONS).filter(|_| !report.deletion.is_empty()).map(condition).collect()
}
