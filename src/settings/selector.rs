//! Kubernetes label selectors, as `kubectl -l` spells them.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube::core::{Expression, SelectorExt};

use crate::util::{is_label_key, is_label_value};

/// A selector with at least one requirement.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector(Vec<Expression>);

impl Selector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.iter().all(|requirement| requirement.matches(labels))
    }

    /// Whether the outcome can depend on the label `key`.
    pub fn reads(&self, key: &str) -> bool {
        self.0.iter().any(|requirement| match requirement {
            Expression::In(own, _)
            | Expression::NotIn(own, _)
            | Expression::Equal(own, _)
            | Expression::NotEqual(own, _)
            | Expression::Exists(own)
            | Expression::DoesNotExist(own) => own == key,
        })
    }
}

impl FromStr for Selector {
    /// Names the requirement at fault by its position, never by its text.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_set = false;
        let parts = text.split(|c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        });
        let requirements = parts.enumerate().map(|(index, part)| {
            requirement(part.trim()).map_err(|why| format!("requirement {} {why}", index + 1))
        });
        requirements.collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(text: &str) -> Result<Expression, &'static str> {
    if let Some(name) = text.strip_prefix('!') {
        return Ok(Expression::DoesNotExist(key(name)?));
    }
    let end = text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c)).unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    let (name, rest) = (key(name)?, rest.trim_start());
    if rest.is_empty() {
        Ok(Expression::Exists(name))
    } else if let Some(rest) = rest.strip_prefix("!=") {
        Ok(Expression::NotEqual(name, value(rest)?))
    } else if let Some(rest) = rest.strip_prefix("==").or_else(|| rest.strip_prefix('=')) {
        Ok(Expression::Equal(name, value(rest)?))
    } else if let Some(rest) = rest.strip_prefix("notin") {
        Ok(Expression::NotIn(name, set(rest)?))
    } else if let Some(rest) = rest.strip_prefix("in") {
        Ok(Expression::In(name, set(rest)?))
    } else {
        Err("has an operator other than =, ==, !=, in and notin")
    }
}

fn key(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    is_label_key(text).then(|| text.to_owned()).ok_or("has no valid label key")
}

fn value(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    is_label_value(text).then(|| text.to_owned()).ok_or("has an invalid label value")
}

fn set(text: &str) -> Result<BTreeSet<String>, &'static str> {
    let inner = text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    inner.ok_or("needs its values in parentheses")?.split(',').map(value).collect()
}
