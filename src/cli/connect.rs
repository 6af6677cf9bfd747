//! Connects `plan` and `explain` to Kubernetes and Proxmox, as their options say.

use anyhow::anyhow;

use super::args::Inspect;
use super::{CommandError, output};
use crate::config;
use crate::installation::Installation;
use crate::kubernetes;
use crate::preview::LiveState;
use crate::settings::EnabledControllers;

/// Returns when the Nodes are listed.
pub async fn open(options: &Inspect) -> Result<LiveState, CommandError> {
    let file = options.config.as_deref().map(config::load).transpose()?;
    let (client, server) =
        kubernetes::connect(options.kubeconfig.as_deref()).await.map_err(CommandError::usage)?;
    kubernetes::describe_server(&client, &server).await?;
    let installation = Installation::find(&client, options.namespace.as_deref()).await;
    let own_lease = installation.iter().flatten().next().map(Installation::lease);
    let (config, controllers) = match file {
        Some(config) => (config, EnabledControllers::ALL),
        None => {
            let advice = |problem| CommandError::usage(anyhow!("{problem}"));
            let installation = installation
                .map_err(|error| advice(format!("{error:#}; pass --namespace or --config")))?
                .ok_or_else(|| advice("found no installed release; pass --config".into()))?;
            let read = installation.config(&client).await;
            let (config, _) = read.map_err(|error| advice(format!("{error}; pass --config")))??;
            (config, installation.controllers())
        }
    };
    config.warnings.iter().for_each(output::warn);
    let controllers = options.controllers().unwrap_or(controllers);
    Ok(LiveState::begin(&config, controllers, own_lease, &client, output::progress_bar).await?)
}
