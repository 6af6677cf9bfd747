//! The leader's loops, and the only code that writes Nodes.

pub mod node;
