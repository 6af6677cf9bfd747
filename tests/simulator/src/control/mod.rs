//! What a test can do to a running cluster.

mod guests;
mod ha;
mod hosts;
mod rights;
