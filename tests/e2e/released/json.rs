//! JSON as a surface. A path has no indices, so that a list may grow anywhere.

use serde_json::Value;

use super::surface::{Surface, lost_by};

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Each scalar and each empty collection, with its path.
fn leaves<'a>(path: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().flat_map(|(key, it)| leaves(&format!("{path}.{key}"), it)).collect()
        }
        Value::Array(list) if !list.is_empty() => {
            list.iter().flat_map(|it| leaves(&format!("{path}[]"), it)).collect()
        }
        _ => vec![(path.to_owned(), value)],
    }
}

/// `PATH = VALUE` for each leaf.
pub fn contents(root: &str, value: &Value) -> Surface {
    leaves(root, value).iter().map(|(path, value)| format!("{path} = {value}")).collect()
}

/// `PATH: TYPE` for each leaf. The fields named in `enums` hold words that scripts match on, so
/// they give their value too.
pub fn shape(root: &str, value: &Value, enums: &[&str]) -> Surface {
    let line = |(path, value): (String, &Value)| match value {
        Value::String(_) if enums.iter().any(|it| path.ends_with(&format!(".{it}"))) => {
            Some(format!("{path} = {value}"))
        }
        Value::String(_) => Some(format!("{path}: string")),
        Value::Number(_) => Some(format!("{path}: number")),
        Value::Bool(_) => Some(format!("{path}: boolean")),
        Value::Null => Some(format!("{path}: null")),
        Value::Array(_) => Some(format!("{path}: empty list")),
        Value::Object(_) => None,
    };
    leaves(root, value).into_iter().filter_map(line).collect()
}

const SAMPLE: &str = r#"{"nodes": [{"state": "bound", "vmid": 101, "host": null, "held": []}]}"#;

fn shape_of(text: &str) -> Surface {
    shape("plan", &serde_json::from_str(text).unwrap(), &["state"])
}

#[test]
fn a_field_its_type_and_its_word_are_missed() {
    for (from, to, lost) in [
        ("vmid", "id", "plan.nodes[].vmid: number"),
        ("101", r#""101""#, "plan.nodes[].vmid: number"),
        ("bound", "Bound", r#"plan.nodes[].state = "bound""#),
        (r#", "host": null"#, "", "plan.nodes[].host: null"),
        ("[]", "null", "plan.nodes[].held: empty list"),
    ] {
        assert_eq!(lost_by(shape_of, SAMPLE, from, to), [lost]);
    }
}

#[test]
fn new_fields_items_and_data_pass() {
    for (from, to) in [("101", r#"101, "new": 1"#), ("[{", r#"[{"state": "x"}, {"#), ("101", "7")] {
        assert_eq!(lost_by(shape_of, SAMPLE, from, to), [""; 0]);
    }
}

#[test]
fn contents_miss_a_changed_value() {
    let read = |text: &str| contents("", &serde_json::from_str(text).unwrap());
    assert_eq!(lost_by(read, SAMPLE, "101", "7"), [".nodes[].vmid = 101"]);
    assert_eq!(lost_by(read, SAMPLE, "101", r#"101, "new": 1"#), [""; 0]);
}
