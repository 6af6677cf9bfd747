//! `explain`: policy's reasoning about one Node.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use serde::Serialize;

use super::Failure;
use super::args::Inspect;
use super::forecast::{Action, Forecast, forecast};
use super::output::{self, BAD, BOLD, DIM, DOUBTFUL, PLAIN, Page, paint};
use super::survey::{Survey, ensure_complete};
use crate::policy::{
    Code, GuestId, Node, Report, Roster, Rules, Snapshot, Uuid, keys, owned_labels, printable,
};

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
struct Explanation {
    #[serde(flatten)]
    forecast: Forecast,
    evidence: Evidence,
    candidates: Vec<Candidate>,
    labels: Vec<Label>,
    /// What becomes of the uninitialized taint, if the Node has it.
    taint: Option<String>,
    deletion: Vec<Condition>,
}

#[derive(Serialize)]
struct Evidence {
    #[serde(rename = "systemUUID")]
    system_uuid: Option<Uuid>,
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    binding: Option<String>,
    ready: bool,
}

#[derive(Serialize)]
struct Candidate {
    #[serde(flatten)]
    id: GuestId,
    host: Option<String>,
    name: Option<String>,
    verdict: String,
}

#[derive(Serialize)]
struct Label {
    key: String,
    value: Option<String>,
    /// `us` or `other`; `None` while the Node lacks the label.
    owner: Option<&'static str>,
    /// The value in the end.
    planned: Option<String>,
}

#[derive(Serialize)]
struct Condition {
    condition: &'static str,
    /// `None` if it was not checked.
    holds: Option<bool>,
    detail: Option<String>,
}

pub async fn explain(name: &str, options: &Inspect) -> Result<ExitCode, Failure> {
    let survey = Survey::open(options).await?;
    let evaluator = &survey.evaluator;
    // As kubectl prints it.
    let name = name.strip_prefix("node/").unwrap_or(name);
    let node = evaluator.nodes.get(name).ok_or_else(|| unknown(name, &evaluator.nodes.roster()))?;
    let regions = survey.scan().await?;

    let names = with_rivals(&node, &evaluator.nodes.roster());
    let all = forecast(evaluator, names).await;
    let mut forecast = all.into_iter().find(|it| it.name == node.name).context("lost the Node")?;
    let report = forecast.report.take().unwrap_or_default();
    let explanation = Explanation {
        evidence: Evidence::of(&node),
        candidates: candidates(&report, &evaluator.inventory.snapshot()),
        labels: labels(&node, evaluator.nodes.get(name).as_deref().unwrap_or(&node)),
        taint: node.has_taint(keys::UNINITIALIZED).then(|| taint(&forecast, &evaluator.rules)),
        deletion: conditions(&report),
        forecast,
    };
    output::show(options.output, &explanation, Explanation::write)?;
    ensure_complete(&regions)?;
    Ok(ExitCode::SUCCESS)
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

impl Explanation {
    fn write(&self, page: &mut Page) {
        let Self { forecast, evidence, .. } = self;
        let or_none = |text: Option<String>| text.unwrap_or_else(|| paint(DIM, "none"));
        let guest = forecast.guest.as_ref().map(|guest| {
            let place = describe(&guest.name, &guest.host);
            format!(", guest {}/{} {place}", guest.region, guest.vmid)
        });
        let (name, state) = (paint(BOLD, &forecast.name), output::state(forecast.state));
        page.line(format!("{name}: {state}{}", guest.unwrap_or_default()));

        let facts = [
            ("systemUUID", or_none(evidence.system_uuid.map(|uuid| uuid.to_string()))),
            ("providerID", or_none(evidence.provider_id.clone())),
            ("binding", or_none(evidence.binding.clone())),
            ("Ready", if evidence.ready { "yes" } else { "no" }.into()),
        ];
        page.section("Evidence", facts.map(|(what, value)| [what.into(), value]));
        let candidate =
            |it: &Candidate| [it.id.to_string(), describe(&it.name, &it.host), it.verdict.clone()];
        page.section("Candidates", self.candidates.iter().map(candidate));
        page.section("Labels", self.labels.iter().map(Label::row));
        page.section("Uninitialized taint", self.taint.clone().map(|fate| [fate]));
        page.section("Deletion, which needs all six", self.deletion.iter().map(Condition::row));

        let steps = forecast.steps();
        let steps =
            steps.filter(|(_, it)| !matches!(it.action, Action::SetLabel | Action::RemoveLabel));
        let steps = steps.map(|(when, step)| {
            let caution =
                if step.irreversible { paint(BAD, " (cannot be undone)") } else { "".into() };
            [when.into(), step.in_words() + &caution]
        });
        page.section("Would change", steps);
        // The conditions of a deletion have said these two.
        let held = forecast.now.held.iter();
        let held = held.filter(|it| !matches!(it.code, Code::NotBound | Code::NodeReady));
        page.section("Left as it is", held.map(|it| [output::code(it), it.detail.clone()]));
        if forecast.steps().next().is_none() {
            page.gap();
            page.line("Nothing would change.");
        }
    }
}

fn describe(name: &Option<String>, host: &Option<String>) -> String {
    match (name, host) {
        (Some(name), Some(host)) => format!("({name} on {host})"),
        (None, Some(host)) => format!("(on {host})"),
        (_, None) => "(not found)".into(),
    }
}

impl Label {
    fn row(&self) -> [String; 3] {
        let owner = match self.owner {
            Some("us") => "ours",
            Some(_) => "somebody else's",
            None => "not set",
        };
        let fate = match (&self.value, &self.planned) {
            (value, planned) if value == planned => String::new(),
            (_, Some(planned)) => paint(DOUBTFUL, format!("would become \"{planned}\"")),
            (_, None) => paint(DOUBTFUL, "would be removed"),
        };
        let value = self.value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
        [format!("{}{value}", self.key), paint(DIM, owner), fate]
    }
}

impl Condition {
    fn row(&self) -> [String; 3] {
        let mark = match self.holds {
            Some(true) => paint(DOUBTFUL, "yes"),
            Some(false) => paint(PLAIN, "no"),
            None => paint(DIM, "-"),
        };
        let detail = self.detail.as_deref().unwrap_or("not checked");
        let detail = detail.trim_start_matches("the Node is kept, as ");
        [mark, self.condition.into(), paint(DIM, detail)]
    }
}
