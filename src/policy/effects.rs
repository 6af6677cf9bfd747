//! What a rule returns.

use std::time::Instant;

use super::change::Change;
use crate::domain::{Code, GuestId, Owned, Reason, keys};

#[derive(Default)]
#[must_use]
pub struct Effects {
    pub changes: Vec<(Change, Reason)>,
    /// What is left undone, and why.
    pub held: Vec<Reason>,
    pub requeue: Vec<Requeue>,
    /// What came of each candidate, for `explain`.
    pub notes: Vec<(GuestId, String)>,
}

/// When to decide again although nothing has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Requeue {
    At(Instant),
    /// When the guests have been listed again.
    NextRefresh,
    /// When other controllers' Leases are worth another look.
    NextLeaseCheck,
    /// After a pause that grows with each failure.
    Retry,
    /// The same up to the resync, for a state that may well last.
    RetryPatiently,
}

impl Effects {
    pub fn none() -> Self {
        Self::default()
    }

    pub fn change(change: Change, reason: Reason) -> Self {
        Self { changes: vec![(change, reason)], ..Self::none() }
    }

    pub fn annotate(key: &'static str, value: Option<&str>, reason: Reason) -> Self {
        Self::change(Change::Annotation(key, value.map(str::to_owned)), reason)
    }

    pub fn record(owned: &Owned) -> Self {
        let reason = Code::Recorded.because("noted which keys are ours");
        Self::annotate(keys::OWNED, owned.encode().as_deref(), reason)
    }

    pub fn hold(reason: Reason) -> Self {
        Self { held: vec![reason], ..Self::none() }
    }

    pub fn requeue(mut self, when: impl Into<Option<Requeue>>) -> Self {
        self.requeue.extend(when.into());
        self
    }

    pub fn requeue_at(self, at: Instant) -> Self {
        self.requeue(Requeue::At(at))
    }

    pub fn retry(self) -> Self {
        self.requeue(Requeue::Retry)
    }

    pub fn note(&mut self, id: &GuestId, verdict: impl Into<String>) {
        self.notes.push((id.clone(), verdict.into()));
    }

    pub fn and(mut self, more: Self) -> Self {
        self.changes.extend(more.changes);
        self.held.extend(more.held);
        self.requeue.extend(more.requeue);
        self.notes.extend(more.notes);
        self
    }
}

impl FromIterator<Effects> for Effects {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        all.into_iter().fold(Self::none(), Self::and)
    }
}
