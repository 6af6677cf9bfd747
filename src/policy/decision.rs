//! What policy answers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::facts::Proof;
use crate::domain::{
    Address, Binding, GuestId, Node, NodeState, OwnedAddresses, Reason, Taint, keys,
};

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub state: NodeState,
    pub guest: Option<GuestLocation>,
    pub changes: Vec<(Change, Reason)>,
    /// What was left undone, and why.
    pub held: Vec<Reason>,
    pub timers: Timers,
    /// When to decide again although nothing has changed.
    pub requeue_at: Option<Instant>,
    /// Filled only for a preview.
    pub trace: Trace,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GuestLocation {
    #[serde(flatten)]
    pub id: GuestId,
    pub host: Arc<str>,
    pub name: Option<Box<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Label(String, Option<String>),
    Annotation(&'static str, Option<String>),
    Bind(Binding, Proof),
    ProviderId(String, ProviderIdBasis),
    Addresses(Vec<Address>),
    AddTaint(Taint),
    RemoveTaint(&'static str),
    /// With what proves the guest gone, as a word for metrics.
    Delete(&'static str, Proof),
}

/// What entitles us to write a providerID.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProviderIdBasis {
    Live(Proof),
    /// The operator labelled the Node bare metal.
    Declared,
    /// The stored Node has it already.
    Stored,
}

/// What one leader has seen of one Node. Each time is when it first saw the condition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timers {
    pub(super) evaluated: bool,
    pub(super) retries: u32,
    pub(super) tainted: Option<Instant>,
    pub(super) absent: Option<Instant>,
    pub(super) stopped: Option<Instant>,
    pub(super) gone: Option<(Instant, GuestId)>,
    pub(super) awaiting_restore: Option<Instant>,
    /// The Node was Ready, and its guest has not been looked at since.
    pub(super) ready: bool,
    pub(super) kept_by_settings: bool,
    pub(super) lease_stamp: Option<i64>,
}

/// The reasoning that `explain` shows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Trace {
    /// Each guest that was considered, and what came of it.
    pub candidates: Vec<(GuestId, String)>,
    /// The six conditions of a deletion, by number.
    pub deletion: BTreeMap<u8, Check>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub holds: bool,
    pub detail: String,
}

impl Change {
    pub fn apply(&self, node: &mut Node) {
        fn set(map: &mut BTreeMap<String, String>, key: &str, value: Option<String>) {
            match value {
                Some(value) => map.insert(key.to_owned(), value),
                None => map.remove(key),
            };
        }
        match self {
            Self::Label(key, value) => set(&mut node.labels, key, value.clone()),
            Self::Annotation(key, value) => set(&mut node.annotations, key, value.clone()),
            Self::Bind(binding, _) => {
                set(&mut node.annotations, keys::BINDING, Some(binding.encode()));
                set(&mut node.annotations, keys::INSTANCE_ID, Some(binding.guest.vmid.to_string()));
            }
            Self::ProviderId(id, _) => node.provider_id = Some(id.clone()),
            Self::Addresses(addresses) => {
                let record = OwnedAddresses { addresses: addresses.clone() }.encode();
                set(&mut node.annotations, keys::OWNED_ADDRESSES, Some(record));
                node.addresses = addresses.clone();
            }
            Self::AddTaint(taint) => node.taints.push(taint.clone()),
            Self::RemoveTaint(key) => node.taints.retain(|taint| taint.key != *key),
            Self::Delete(..) => {}
        }
    }
}

impl Decision {
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut changed = node.clone();
        self.changes.iter().for_each(|(change, _)| change.apply(&mut changed));
        changed
    }

    /// What proves the guest gone, if the Node is to be deleted.
    pub fn deletes(&self) -> Option<&'static str> {
        self.changes.iter().find_map(|(change, _)| match change {
            Change::Delete(evidence, _) => Some(*evidence),
            _ => None,
        })
    }

    /// The reasons for the changes, each once.
    pub fn reasons(&self) -> Vec<&Reason> {
        let mut reasons: Vec<_> = self.changes.iter().map(|(_, reason)| reason).collect();
        reasons.dedup();
        reasons
    }
}
