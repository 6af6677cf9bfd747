//! A guest that fits a Node.

use std::sync::Arc;

use super::facts::Proof;
use crate::domain::{Binding, GuestConfig, GuestId, ListedGuest};

pub struct Match<'a> {
    pub id: GuestId,
    pub listed: &'a ListedGuest,
    pub config: &'a Arc<GuestConfig>,
    /// Present if `config` was read during this evaluation.
    pub proof: Option<Proof>,
    /// The other guests with its UUID.
    pub duplicates: Vec<GuestId>,
    pub matched_by: &'static str,
}

impl Match<'_> {
    pub fn binding(&self) -> Binding {
        Binding { guest: self.id.clone(), uuid: self.config.uuid }
    }

    pub fn host(&self) -> &Arc<str> {
        if self.proof.is_some() { &self.config.host } else { &self.listed.host }
    }
}
