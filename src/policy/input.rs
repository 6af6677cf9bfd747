//! What a decision is made from.

use std::time::Instant;

use super::facts::Facts;
use super::timers::Timers;
use crate::domain::{Node, NodeIndex, Snapshot};
use crate::settings::PolicySettings;

pub struct Input<'a> {
    pub node: &'a Node,
    pub trigger: Trigger<'a>,
    pub policy: &'a PolicySettings,
}

#[derive(Clone, Copy)]
pub enum Trigger<'a> {
    Admission(Review<'a>),
    Reconcile {
        timers: &'a Timers,
        /// Set while `deletion.max_per_minute` is used up.
        capped_until: Option<Instant>,
        /// Nothing will be stored, so nothing is put off until it is.
        dry_run: bool,
    },
    /// What a new leader would do at once or, if `waited`, when every grace has passed.
    Preview {
        waited: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Review<'a> {
    /// `None` for a CREATE.
    pub old: Option<&'a Node>,
    pub through_status: bool,
    pub by_kubelet: bool,
}

#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub snapshot: &'a Snapshot,
    pub node_index: &'a NodeIndex,
    pub facts: &'a Facts,
}
