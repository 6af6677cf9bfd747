//! At most so many deletions in any minute.

use std::time::Duration;

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(60);

pub struct DeletionLimiter {
    most: usize,
    /// Oldest first.
    taken: Vec<Instant>,
}

impl DeletionLimiter {
    pub fn new(per_minute: u32) -> Self {
        Self { most: per_minute as usize, taken: Vec::new() }
    }

    pub fn full_until(&mut self, now: Instant) -> Option<Instant> {
        self.taken.retain(|at| *at + WINDOW > now);
        self.taken.first().filter(|_| self.taken.len() >= self.most).map(|at| *at + WINDOW)
    }

    pub fn take(&mut self, now: Instant) -> Option<Instant> {
        self.full_until(now).is_none().then(|| *self.taken.push_mut(now))
    }

    /// The minute runs from the answer, as the request may have been slow to arrive.
    pub fn spend(&mut self, taken: Instant, now: Instant) {
        self.give_back(taken);
        self.taken.push(now);
    }

    pub fn give_back(&mut self, taken: Instant) {
        if let Some(index) = self.taken.iter().position(|at| *at == taken) {
            self.taken.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_slides() {
        let (mut deletion_limiter, start) = (DeletionLimiter::new(2), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let taken =
            [0, 30, 59, 60, 61, 90].map(|seconds| deletion_limiter.take(at(seconds)).is_some());
        assert_eq!(taken, [true, true, false, true, false, true]);
        assert_eq!(deletion_limiter.full_until(at(91)), Some(at(120)));
        deletion_limiter.give_back(at(90));
        assert_eq!(deletion_limiter.full_until(at(91)), None);
    }

    #[test]
    fn a_slow_deletion_counts_from_its_answer() {
        let (mut deletion_limiter, start) = (DeletionLimiter::new(1), Instant::now());
        let (taken, answered) =
            (deletion_limiter.take(start).unwrap(), start + Duration::from_secs(3));
        deletion_limiter.spend(taken, answered);
        assert_eq!(deletion_limiter.full_until(start + WINDOW), Some(answered + WINDOW));
    }
}
