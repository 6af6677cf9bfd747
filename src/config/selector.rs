//! Kubernetes label selectors, as `kubectl -l` spells them.

use std::collections::BTreeMap;

use kube::core::{Expression, SelectorExt};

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
