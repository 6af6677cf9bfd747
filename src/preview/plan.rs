//! What would become of every Node.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::IntoEnumIterator;

use super::{Action, Forecast, RegionReport, Survey, forecast};
use crate::domain::State;

#[derive(Serialize)]
pub struct Plan {
    pub regions: Vec<RegionReport>,
    pub nodes: Vec<Forecast>,
    pub summary: Summary,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub nodes: usize,
    pub states: BTreeMap<State, usize>,
    pub change_now: usize,
    pub change_after_grace: usize,
    pub provider_ids: usize,
    pub deletions: usize,
}

impl Plan {
    pub async fn of(survey: &Survey) -> anyhow::Result<Self> {
        let regions = survey.scan().await?;
        let names = survey.evaluator.nodes.roster().nodes().map(|node| node.name.clone()).collect();
        let nodes = forecast(survey, names).await;
        Ok(Self { regions, summary: Summary::of(&nodes), nodes })
    }
}

impl Summary {
    fn of(nodes: &[Forecast]) -> Self {
        let with = |test: &dyn Fn(&Forecast) -> bool| nodes.iter().filter(|it| test(it)).count();
        let doing = |action| with(&|node| node.steps().any(|(_, step)| step.action == action));
        Self {
            nodes: nodes.len(),
            states: State::iter().map(|state| (state, with(&|it| it.state == state))).collect(),
            change_now: with(&|node| !node.now.changes.is_empty()),
            change_after_grace: with(&|node| !node.after_grace.changes.is_empty()),
            provider_ids: doing(Action::SetProviderId),
            deletions: doing(Action::Delete),
        }
    }
}
