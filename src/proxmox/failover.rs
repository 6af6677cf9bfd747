//! Finds a URL that answers and has quorum. A host without quorum serves a frozen copy of the cluster.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::timeout;

use super::{Client, EndpointClient, Error, Members, Priority};

/// How long a URL may keep us waiting before the next is tried beside it.
const HEAD_START: Duration = Duration::from_secs(1);

impl Client {
    /// Runs `ask` through a URL that has just shown its quorum, and through the next if that fails.
    pub async fn with_quorum<'a, T, F>(
        &'a self,
        priority: Priority,
        ask: impl Fn(EndpointClient<'a>) -> F,
    ) -> Result<(Members, T), String>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut untried: Vec<_> = self.urls(priority).collect();
        let mut errors = Vec::new();
        while let Some((endpoint, members)) = first_quorate(&mut untried, &mut errors).await {
            match ask(endpoint).await {
                Ok(answer) => {
                    if std::mem::replace(&mut *self.active.lock(), endpoint.index) != endpoint.index
                    {
                        tracing::info!(
                            url = &**endpoint.origin(),
                            "now asking Proxmox through another URL"
                        );
                    }
                    return Ok((members, answer));
                }
                Err(error) => errors.push(outage(&error)),
            }
        }
        // Sorted, so that the same outage always reads the same.
        errors.sort();
        Err(errors.join(" | "))
    }
}

/// Without the path: which request meets an outage first is chance, and it must be logged once.
fn outage(error: &Error) -> String {
    format!("{}: {}", error.origin, error.kind)
}

/// Takes from `untried` the winner and those that failed.
async fn first_quorate<'a>(
    untried: &mut Vec<EndpointClient<'a>>,
    errors: &mut Vec<String>,
) -> Option<(EndpointClient<'a>, Members)> {
    let mut waiting = untried.clone().into_iter();
    let mut running = FuturesUnordered::new();
    loop {
        running.extend(
            waiting.next().map(|endpoint| async move { (endpoint, endpoint.members().await) }),
        );
        let Ok(finished) = timeout(HEAD_START, running.next()).await else { continue };
        let (endpoint, outcome) = finished?;
        untried.retain(|other| other.index != endpoint.index);
        match outcome {
            Ok(members) => return Some((endpoint, members)),
            Err(error) => errors.push(outage(&error)),
        }
    }
}
