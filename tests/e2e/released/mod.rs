//! What a release offers and stores, held against `fixtures/`. `src/released.rs` has the two parts
//! that cannot be seen from outside: the defaults of the configuration, and the list of reasons.

mod chart;
mod clusters;
mod command_line;
mod doctor;
mod flags;
mod help;
mod json;
mod metrics;
mod nodes_read;
mod nodes_written;
mod surface;
mod tls_secret;
