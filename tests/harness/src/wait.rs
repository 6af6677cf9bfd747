//! Waiting for something to happen, and watching that something does not.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long [`eventually`] waits. Only a failing test pays for it, so it allows for a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// What a check may return: `bool`, `Option<T>`, or a `Result<T, E>` whose last error is shown.
pub trait Outcome {
    type Value;
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();
    fn into_result(self) -> Result<(), String> {
        self.then_some(()).into_result()
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    type Value = T;
    fn into_result(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen: {seen:?}"))
    }
}

/// Repeats `check` until it succeeds, and panics after [`PATIENCE`].
pub async fn eventually<O: Outcome>(what: &str, check: impl AsyncFnMut() -> O) -> O::Value {
    within(PATIENCE, what, check).await
}

/// [`eventually`] with a limit of one's own.
pub async fn within<O: Outcome>(
    limit: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> O,
) -> O::Value {
    let start = Instant::now();
    loop {
        let last_try = start.elapsed() > limit;
        match check().await.into_result() {
            Ok(value) => return value,
            Err(seen) if last_try => panic!("waited {limit:?} in vain for: {what}{seen}"),
            Err(_) => pause(start).await,
        }
    }
}

/// Panics unless `check` succeeds now, throughout `period`, and at its end.
pub async fn stays<O: Outcome>(period: Duration, what: &str, mut check: impl AsyncFnMut() -> O) {
    let start = Instant::now();
    loop {
        let last_try = start.elapsed() > period;
        match check().await.into_result() {
            Ok(_) if last_try => return,
            Ok(_) => pause(start).await,
            Err(seen) => panic!("no longer true after {:?}: {what}{seen}", start.elapsed()),
        }
    }
}

/// Long waits poll less often, so that waiting tests leave the CPU to working ones.
async fn pause(start: Instant) {
    let pause = (start.elapsed() / 4).clamp(Duration::from_millis(25), Duration::from_millis(250));
    tokio::time::sleep(pause).await;
}

/// For a test that must step in while the product waits, which a busy machine can make it miss.
///
/// `attempt` sets up a wait of the given length, and returns whether it stepped in in time. If not,
/// it is made again with a longer one, up to three times `shortest`. Its assertions fail at once,
/// and a product that never leaves the chance fails with the last attempt.
pub async fn until_in_time(
    shortest: Duration,
    what: &str,
    attempt: impl AsyncFn(Duration) -> bool,
) {
    for factor in [1, 2, 3, 3, 3] {
        if attempt(shortest * factor).await {
            return;
        }
    }
    panic!("not in any of five attempts: {what}");
}
