//! What changed in the snapshot since the controller last asked.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::domain::{GuestId, Uuid};

/// A follower never asks, so the list must not grow without end.
const MOST_KEPT: usize = 1024;

#[derive(Debug, Default, PartialEq)]
pub struct Changed {
    /// Something that can matter to any Node, such as a cluster's health.
    pub everything: bool,
    pub guests: BTreeSet<GuestId>,
    /// What those guests have or had.
    pub uuids: BTreeSet<Uuid>,
}

#[derive(Default)]
pub struct Changes {
    pending: Mutex<Changed>,
    signal: Notify,
}

impl Changes {
    pub fn everything(&self) {
        *self.pending.lock() = Changed { everything: true, ..Changed::default() };
        self.signal.notify_one();
    }

    pub fn guest(&self, id: GuestId, uuids: impl IntoIterator<Item = Uuid>) {
        let mut pending = self.pending.lock();
        if pending.everything || pending.guests.len() + pending.uuids.len() >= MOST_KEPT {
            drop(pending);
            return self.everything();
        }
        pending.guests.insert(id);
        pending.uuids.extend(uuids);
        self.signal.notify_one();
    }

    pub async fn take(&self) -> Changed {
        self.signal.notified().await;
        std::mem::take(&mut self.pending.lock())
    }
}
