//! What must be proven before a Node is deleted: condition 1.

use std::fmt;
use std::sync::Arc;

use crate::domain::{Code, GuestId, Node, ProviderId, Reason, Snapshot, Uuid};

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// That this guest is gone.
    Guest(GuestId),
    /// That this guest runs the other Node now, and that no copy of it could run this one.
    Replaced { id: GuestId, by: Arc<str> },
    /// That no guest anywhere has this UUID.
    Uuid(Uuid),
}

impl Target {
    pub fn of(
        node: &Node,
        successor: Option<Arc<str>>,
        snapshot: &Snapshot,
    ) -> Result<Self, Reason> {
        let not_bound =
            || Code::NotBound.because("the Node is bound to no guest, so it is never deleted");
        if node.is_bare_metal() {
            return Err(not_bound());
        }
        let Some(id) = node.claimed_guest() else {
            return match node.provider_id.as_deref().map(ProviderId::parse).zip(node.system_uuid) {
                Some((ProviderId::Uuid(uuid), own)) if uuid.same_machine(own) => {
                    Ok(Self::Uuid(uuid))
                }
                _ => Err(not_bound()),
            };
        };
        if !snapshot.clusters.contains_key(&id.region) {
            let detail =
                format!("the Node is kept: the region of guest {id} is not in the configuration");
            return Err(Code::RegionUnknown.because(detail));
        }
        Ok(match successor.filter(|_| node.binding().is_some()) {
            Some(by) => Self::Replaced { id, by },
            None => Self::Guest(id),
        })
    }

    pub fn guest(&self) -> Option<&GuestId> {
        match self {
            Self::Guest(id) | Self::Replaced { id, .. } => Some(id),
            Self::Uuid(_) => None,
        }
    }

    /// Whether the Node's guest could be in this region.
    pub fn lies_in(&self, region: &str) -> bool {
        self.guest().is_none_or(|id| *id.region == *region)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guest(id) | Self::Replaced { id, .. } => write!(formatter, "guest {id}"),
            Self::Uuid(uuid) => write!(formatter, "the guest with the UUID {uuid}"),
        }
    }
}
