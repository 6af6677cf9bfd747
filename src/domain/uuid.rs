//! SMBIOS UUIDs.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(uuid::Uuid);

impl Uuid {
    /// Only the dashed form: without dashes a kubelet is reporting `/etc/machine-id`.
    /// All zeros and all ones mean "not set" in SMBIOS.
    pub fn parse(text: &str) -> Option<Self> {
        let uuid = uuid::Uuid::try_parse(text).ok().filter(|_| text.len() == 36)?;
        (!uuid.is_nil() && !uuid.is_max()).then_some(Self(uuid))
    }

    /// What a guest of an old machine type sees: the first three groups reversed.
    pub fn swapped(self) -> Self {
        Self(uuid::Uuid::from_bytes_le(self.0.into_bytes()))
    }

    pub fn same_machine(self, other: Self) -> bool {
        self == other || self.swapped() == other
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Serialize for Uuid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Uuid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("not a UUID"))
    }
}
