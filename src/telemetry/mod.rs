//! Logs, metrics and probes.

mod logs;
mod metrics;
mod probes;

pub use logs::{LogFormat, init_logs};
pub use metrics::Metrics;
pub use probes::Probes;
