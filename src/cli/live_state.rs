//! Connects `plan` and `explain` to Kubernetes and Proxmox, as their options say.

use anyhow::anyhow;

use super::args::Inspect;
use super::{Failure, output};
use crate::config;
use crate::installation::Release;
use crate::kubernetes;
use crate::preview::Survey;
use crate::settings::EnabledControllers;

/// Returns when the Nodes are listed.
pub async fn open(options: &Inspect) -> Result<Survey, Failure> {
    let file = options.config.as_deref().map(config::load).transpose()?;
    let (client, server) =
        kubernetes::connect(options.kubeconfig.as_deref()).await.map_err(Failure::usage)?;
    kubernetes::describe_server(&client, &server).await?;
    let (config, controllers) = match file {
        Some(config) => (config, EnabledControllers::ALL),
        None => {
            let advice = |problem| Failure::usage(anyhow!("{problem}"));
            let release = Release::find(&client, options.namespace.as_deref())
                .await
                .map_err(|error| advice(format!("{error:#}; pass --namespace or --config")))?
                .ok_or_else(|| advice("found no installed release; pass --config".into()))?;
            let read = release.config(&client).await;
            let (config, _) = read.map_err(|error| advice(format!("{error}; pass --config")))??;
            (config, release.controllers())
        }
    };
    config.warnings.iter().for_each(output::warn);
    let controllers = options.controllers().unwrap_or(controllers);
    Ok(Survey::begin(&config, controllers, &client, output::progress_bar).await?)
}
