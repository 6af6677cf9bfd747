//! A guest that fits a Node.

use std::sync::Arc;

use super::facts::Proof;
use crate::domain::{Binding, GuestConfig, GuestId, Row};

pub struct Match<'a> {
    pub id: GuestId,
    pub row: &'a Row,
    pub config: &'a Arc<GuestConfig>,
    /// Present if `config` was read during this evaluation.
    pub proof: Option<Proof>,
    /// The other guests with its UUID.
    pub twins: Vec<GuestId>,
    pub rule: &'static str,
}

impl Match<'_> {
    pub fn binding(&self) -> Binding {
        Binding { guest: self.id.clone(), uuid: self.config.uuid }
    }

    pub fn host(&self) -> &Arc<str> {
        if self.proof.is_some() { &self.config.host } else { &self.row.host }
    }
}
