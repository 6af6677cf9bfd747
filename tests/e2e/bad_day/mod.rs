//! Faults of Kubernetes, of a replica or of the set-up, none of which may stall the product.

mod api_server;
mod bloated_reviews;
mod leaf_lifetime;
mod main_job;
mod own_lease;
mod succession;
mod two_installations;

use harness::{PATIENCE, Replica, within};

async fn until_not_ready(replica: &Replica, cause: &str) {
    // The product itself waits for most of one `PATIENCE`.
    within(2 * PATIENCE, &format!("/readyz says {cause:?}"), async || {
        match replica.probe("/readyz").await {
            Some((503, why)) if why.contains(cause) => Ok(()),
            other => Err(other),
        }
    })
    .await;
}
