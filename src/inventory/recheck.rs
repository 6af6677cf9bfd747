//! A UUID can change with no sign in the listing, so a search also reads a few unchanged guests.
//! All searches share a budget, and a UUID gets its share once, or strangers would cause scans.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::domain::Uuid;

const PER_SEARCH: usize = 8;
const IN_BURST: u64 = 24;
const PAUSE_PER_READ: Duration = Duration::from_secs(3);
const UUIDS_REMEMBERED: usize = 256;

#[derive(Default)]
pub struct RecheckBudget {
    /// When the budget is whole again.
    repaid_at: Option<Instant>,
    searched: VecDeque<Uuid>,
}

impl RecheckBudget {
    /// How many guests a search for this UUID may read, if any.
    pub fn open(&mut self, uuid: Uuid) -> Option<usize> {
        let spent = self.debt().as_secs().div_ceil(PAUSE_PER_READ.as_secs());
        let budget = IN_BURST.saturating_sub(spent) as usize;
        if budget == 0 || self.searched.contains(&uuid) {
            return None;
        }
        self.searched.truncate(UUIDS_REMEMBERED);
        self.searched.push_front(uuid);
        Some(budget.min(PER_SEARCH))
    }

    pub fn spend(&mut self, reads: usize) {
        self.repaid_at = Some(Instant::now() + self.debt() + PAUSE_PER_READ * reads as u32);
    }

    fn debt(&self) -> Duration {
        self.repaid_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()))
    }
}
