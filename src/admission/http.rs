//! `POST /mutate`.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::time::Instant;

use super::Webhook;
use crate::metrics::AdmissionOutcome;
use crate::util::parse_duration;

pub fn router(webhook: Webhook) -> Router {
    Router::new()
        .route("/mutate", post(mutate))
        .fallback(|| async { (StatusCode::NOT_FOUND, "reviews go to POST /mutate\n") })
        .method_not_allowed_fallback(|| async {
            (StatusCode::METHOD_NOT_ALLOWED, "reviews go to POST /mutate\n")
        })
        .with_state(Arc::new(webhook))
}

async fn mutate(State(webhook): State<Arc<Webhook>>, request: Request) -> Response {
    let started = Instant::now();
    let deadline = started
        + patience(request.uri().query(), webhook.evaluator.policy.settings.admission.deadline);
    let reviewed = async {
        let body = webhook.budget.read(request.into_body()).await?;
        webhook
            .review(body, deadline)
            .await
            .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
    };
    match reviewed.await {
        Ok(reviewed) => {
            webhook.metrics.admission(reviewed.operation, reviewed.outcome, started.elapsed());
            ([(CONTENT_TYPE, "application/json")], reviewed.body).into_response()
        }
        Err((status, cause)) => {
            webhook.metrics.admission("other", AdmissionOutcome::BadRequest, started.elapsed());
            tracing::debug!("refused a request: {cause}");
            (status, cause + "\n").into_response()
        }
    }
}

/// The API server rounds its `?timeout=` up to whole seconds, and the answer has yet to travel.
fn patience(query: Option<&str>, configured: Duration) -> Duration {
    let timeout =
        query.into_iter().flat_map(|it| it.split('&')).find_map(|it| it.strip_prefix("timeout="));
    let timeout = timeout.and_then(|text| parse_duration(text).ok());
    timeout.map_or(configured, |it| configured.min(it - Duration::from_secs(1).min(it / 2)))
}
