//! The one way to build an evaluator, so that a preview decides as `run` does.

use std::sync::Arc;

use kube::Client;

use super::args::Controllers;
use crate::config::Config;
use crate::evaluate::Evaluator;
use crate::inventory::Inventory;
use crate::kubernetes::ApiLeases;
use crate::nodes::Nodes;
use crate::telemetry::Metrics;

/// Sends nothing: the caller runs the inventory and the Node watch.
pub fn evaluator(
    config: &Config,
    controllers: &Controllers,
    client: &Client,
    metrics: &Metrics,
) -> anyhow::Result<(Evaluator, Arc<ApiLeases>)> {
    let keep_for = config.settings.inventory.refresh_interval;
    let leases = Arc::new(ApiLeases::new(client.clone(), keep_for));
    let evaluator = Evaluator {
        inventory: Inventory::connect(config, metrics)?,
        rules: Arc::new(controllers.rules(config.settings.clone())),
        nodes: Nodes::new(metrics.clone()),
        leases: leases.clone(),
    };
    Ok((evaluator, leases))
}
