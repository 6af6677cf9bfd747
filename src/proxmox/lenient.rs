//! JSON values that are read however Perl or a guest spells them.
//!
//! Each is taken as raw text, as `serde_json::Value` refuses half a surrogate pair, a huge number
//! and deep nesting, and one such description would make a guest unreadable.

use std::fmt;

use serde::de::{DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

fn raw<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'de str, D::Error> {
    <&RawValue>::deserialize(deserializer).map(RawValue::get)
}

/// A number or a flag, also as a string. Anything else is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number(pub f64);

impl Number {
    pub fn whole(self) -> u64 {
        self.0 as u64
    }

    pub fn is_set(self) -> bool {
        self.0 != 0.0
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match raw(deserializer)? {
            "true" => 1.0,
            json => {
                json.trim_matches('"').parse().ok().filter(|it: &f64| it.is_finite()).unwrap_or(0.0)
            }
        }))
    }
}

/// A string that is not empty. Perl sends a name or a tag made of digits as a number.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(pub Option<Box<str>>);

impl Text {
    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = raw(deserializer)?;
        let text = if json.starts_with('"') {
            // As bytes, a string may hold half a surrogate pair.
            serde_json::Deserializer::from_str(json).deserialize_bytes(Lossy).ok()
        } else {
            json.parse::<f64>().ok().map(|_| json.into())
        };
        Ok(Self(text.filter(|it| !it.is_empty())))
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = Box<str>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(String::from_utf8_lossy(bytes).into())
    }
}

/// The default, if the value has another shape.
#[derive(Default)]
pub struct OrDefault<T>(pub T);

impl<'de, T: DeserializeOwned + Default> Deserialize<'de> for OrDefault<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(serde_json::from_str(raw(deserializer)?).unwrap_or_default()))
    }
}
