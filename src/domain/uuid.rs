//! SMBIOS UUIDs.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid([u8; 16]);

impl Uuid {
    /// Only the dashed form: without dashes a kubelet is reporting `/etc/machine-id`.
    /// All zeros and all ones mean "not set" in SMBIOS.
    pub fn parse(text: &str) -> Option<Self> {
        let mut value = 0u128;
        if text.len() != 36 {
            return None;
        }
        for (index, character) in text.chars().enumerate() {
            match index {
                8 | 13 | 18 | 23 if character == '-' => {}
                8 | 13 | 18 | 23 => return None,
                _ => value = value << 4 | u128::from(character.to_digit(16)?),
            }
        }
        (value != 0 && value != u128::MAX).then(|| Self(value.to_be_bytes()))
    }

    /// What a guest of an old machine type sees: the first three groups reversed.
    pub fn swapped(self) -> Self {
        let mut bytes = self.0;
        bytes[..4].reverse();
        bytes[4..6].reverse();
        bytes[6..8].reverse();
        Self(bytes)
    }

    pub fn same_machine(self, other: Self) -> bool {
        self == other || self.swapped() == other
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, byte) in self.0.iter().enumerate() {
            let dash = if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
            write!(formatter, "{dash}{byte:02x}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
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
