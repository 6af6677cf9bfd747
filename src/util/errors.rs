//! Errors as a log line needs them.

use std::error::Error;

/// Lets a fault be logged when it appears or changes, and not at each attempt.
#[derive(Default)]
pub struct LastError(Option<String>);

impl LastError {
    /// Takes the outcome of an attempt, and returns its error if the last one had another or none.
    pub fn news(&mut self, error: Option<impl ToString>) -> Option<&str> {
        let earlier = std::mem::replace(&mut self.0, error.map(|it| it.to_string()));
        self.0.as_deref().filter(|_| self.0 != earlier)
    }

    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }

    pub fn is_set(&self) -> bool {
        self.0.is_some()
    }
}

/// The outer layers of an HTTP client's errors say only that a request failed.
pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    std::iter::successors(Some(error), |&it| it.source()).last().unwrap_or(error)
}
