//! Logs, on standard error.

use std::io::stderr;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug)]
pub enum LogFormat {
    Text,
    Json,
}

/// `verbosity` is on the scale of Kubernetes' own components.
pub fn init_logs(format: LogFormat, verbosity: u8) {
    let level = match verbosity {
        ..4 => LevelFilter::INFO,
        4 => LevelFilter::DEBUG,
        5.. => LevelFilter::TRACE,
    };
    // Libraries stay silent: they repeat each fault, and can print whole requests and Secrets.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let layer = match format {
        LogFormat::Text => layer.boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(ours).with(layer).init();
}
