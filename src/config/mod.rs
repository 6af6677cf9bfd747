//! From the configuration file to validated settings.

mod cluster;
mod selector;
mod settings;

pub use cluster::{Cluster, Credentials, SecretSource, Trust};
pub use selector::Selector;
pub use settings::*;
