//! Fields of objects that are read as plain JSON.

use serde_json::Value;

use crate::util::printable;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> String {
    printable(value.as_str().unwrap_or_default())
}
