//! The annotations in which we keep our state. Each is a stored format, and carries its version.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Address, GuestId, Node, Region, Uuid, keys};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

fn read<T: DeserializeOwned>(node: &Node, key: &str) -> Option<T> {
    let stored: Versioned<T> = serde_json::from_str(node.annotation(key)?).ok()?;
    (stored.version == VERSION).then_some(stored.record)
}

fn write(record: impl Serialize) -> String {
    // Strings, numbers and lists of them always serialise.
    serde_json::to_string(&Versioned { version: VERSION, record }).unwrap_or_default()
}

/// After a downgrade, acting on half-understood state could undo what the later release knew.
pub fn from_later_release(node: &Node) -> bool {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let stored = keys::OWN_ANNOTATIONS.iter().filter_map(|key| node.annotation(key));
    stored
        .filter_map(|text| serde_json::from_str::<Header>(text).ok())
        .any(|it| it.version > VERSION)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub guest: GuestId,
    /// The guest's. `None` if it was matched by providerID or by name.
    pub uuid: Option<Uuid>,
}

#[derive(Serialize, Deserialize)]
struct StoredBinding {
    region: Region,
    vmid: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uuid: Option<Uuid>,
}

impl Binding {
    /// The stored binding, void or not.
    pub fn of(node: &Node) -> Option<Self> {
        let StoredBinding { region, vmid, uuid } = read(node, keys::BINDING)?;
        Some(Self { guest: GuestId { region, vmid }, uuid })
    }

    /// A container reports its host's UUID, so only a binding made by UUID can become void.
    pub fn fits(&self, system_uuid: Option<Uuid>) -> bool {
        self.uuid.is_none_or(|uuid| system_uuid.is_some_and(|other| uuid.same_machine(other)))
    }

    pub fn encode(&self) -> String {
        let GuestId { region, vmid } = self.guest.clone();
        write(StoredBinding { region, vmid, uuid: self.uuid })
    }
}

impl Node {
    /// The binding, unless a changed systemUUID has voided it.
    pub fn binding(&self) -> Option<Binding> {
        Binding::of(self).filter(|binding| binding.fits(self.system_uuid))
    }

    /// The guest that the Node says it is, by its binding or else its providerID.
    pub fn claimed_guest(&self) -> Option<GuestId> {
        self.binding().map(|binding| binding.guest).or_else(|| self.named_guest())
    }
}

/// The keys that we set, and may therefore change and remove.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owned {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub taints: BTreeSet<String>,
}

impl Owned {
    pub fn of(node: &Node) -> Self {
        let mut owned: Self = read(node, keys::OWNED).unwrap_or_default();
        // A forged list must not have us remove what a kubelet could not remove itself.
        owned.labels.retain(|key| keys::is_manageable_label(key));
        owned.taints.retain(|key| key == keys::OUT_OF_SERVICE);
        owned
    }

    pub fn encode(&self) -> Option<String> {
        (*self != Self::default()).then(|| write(self))
    }
}

/// The addresses as we last wrote them. If the Node's differ, somebody else has taken over.
#[derive(Serialize, Deserialize)]
pub struct OwnedAddresses {
    pub addresses: Vec<Address>,
}

impl OwnedAddresses {
    pub fn of(node: &Node) -> Option<Self> {
        read(node, keys::OWNED_ADDRESSES)
    }

    pub fn encode(&self) -> String {
        write(self)
    }
}
