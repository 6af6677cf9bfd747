//! Limits the requests in flight to one cluster.
//!
//! A host starts with two places. While it answers promptly it may borrow more, so a scan of one
//! host runs at full speed, and a host that does not answer holds only two.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

const IN_ALL: usize = 8;
/// The rest is kept for admission.
const IN_BACKGROUND: usize = 4;
const PER_HOST: usize = 2;
/// The background's places for hosts that have timed out, or two of them would take all four.
const FOR_THE_SILENT: usize = 2;
const PROMPT: Duration = Duration::from_millis(500);
/// After this long a borrowed place must be given back.
pub const LOAN: Duration = Duration::from_secs(1);

/// Who goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Admission,
    Control,
    Scan,
}

#[derive(Clone, Default)]
pub struct Limiter(Arc<Mutex<LimiterState>>);

#[derive(Default)]
struct LimiterState {
    in_flight: usize,
    in_background: usize,
    arrivals: u64,
    /// The hosts whose last request timed out.
    silent: BTreeSet<Arc<str>>,
    /// Only hosts with requests in flight or waiting, so that credit ends with a busy spell.
    hosts: BTreeMap<Arc<str>, Host>,
}

#[derive(Default)]
struct Host {
    own: usize,
    borrowed: usize,
    credit: usize,
    waiting: BTreeMap<(Priority, u64), oneshot::Sender<bool>>,
}

/// A place in the queue, and then in flight. Dropping it gives up either.
pub struct Permit {
    limiter: Limiter,
    host: Arc<str>,
    ticket: (Priority, u64),
    turn: oneshot::Receiver<bool>,
    /// When it was let through, and whether on loan.
    entered: Option<(Instant, bool)>,
    answered: bool,
}

impl Limiter {
    pub async fn enter(&self, priority: Priority, host: &Arc<str>) -> Permit {
        let (sender, turn) = oneshot::channel();
        let ticket = {
            let mut state = self.0.lock();
            state.arrivals += 1;
            let ticket = (priority, state.arrivals);
            state.hosts.entry(host.clone()).or_default().waiting.insert(ticket, sender);
            state.let_through();
            ticket
        };
        let (limiter, host) = (self.clone(), host.clone());
        let mut permit = Permit { limiter, host, ticket, turn, entered: None, answered: false };
        // The sender is dropped unused only when this permit is.
        permit.entered = (&mut permit.turn).await.ok().map(|on_loan| (Instant::now(), on_loan));
        permit
    }
}

impl LimiterState {
    fn let_through(&mut self) {
        while self.in_flight < IN_ALL {
            let background_open = self.in_background < IN_BACKGROUND;
            let of_the_silent = self.silent.iter().filter_map(|host| self.hosts.get(host));
            let silent_open = of_the_silent.map(|host| host.own).sum::<usize>() < FOR_THE_SILENT;
            let next = (self.hosts.iter_mut())
                .filter(|(_, host)| host.own < PER_HOST || host.borrowed < host.credit)
                .filter_map(|(name, host)| {
                    let ticket = *host.waiting.first_key_value()?.0;
                    let may_probe = silent_open && host.own == 0;
                    let is_open = background_open && (may_probe || !self.silent.contains(name));
                    (ticket.0 == Priority::Admission || is_open).then_some((ticket, host))
                })
                .min_by_key(|(ticket, _)| *ticket);
            let Some((ticket, host)) = next else { return };
            let on_loan = host.own >= PER_HOST;
            *if on_loan { &mut host.borrowed } else { &mut host.own } += 1;
            self.in_flight += 1;
            self.in_background += usize::from(ticket.0 != Priority::Admission);
            if let Some(sender) = host.waiting.remove(&ticket) {
                // A permit leaves the queue before its receiver goes.
                let _ = sender.send(on_loan);
            }
        }
    }
}

impl Permit {
    pub fn is_on_loan(&self) -> bool {
        self.entered.is_some_and(|(_, on_loan)| on_loan)
    }

    /// Notes that the host itself has answered.
    pub fn answered(&mut self) {
        self.answered = true;
        self.limiter.0.lock().silent.remove(&self.host);
    }

    pub fn timed_out(&self) {
        self.limiter.0.lock().silent.insert(self.host.clone());
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let state = &mut *self.limiter.0.lock();
        let Some(host) = state.hosts.get_mut(&self.host) else { return };
        let on_loan =
            self.entered.map(|(_, on_loan)| on_loan).or_else(|| self.turn.try_recv().ok());
        if let Some(on_loan) = on_loan {
            *if on_loan { &mut host.borrowed } else { &mut host.own } -= 1;
            state.in_flight -= 1;
            state.in_background -= usize::from(self.ticket.0 != Priority::Admission);
            let prompt = self.answered && self.entered.is_some_and(|(at, _)| at.elapsed() < PROMPT);
            host.credit = if prompt { IN_ALL.min(host.credit + 1) } else { 0 };
        }
        host.waiting.remove(&self.ticket);
        if host.own + host.borrowed == 0 && host.waiting.is_empty() {
            state.hosts.remove(&self.host);
        }
        state.let_through();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn try_enter(limiter: &Limiter, priority: Priority, host: &str) -> Option<Permit> {
        limiter.enter(priority, &host.into()).now_or_never()
    }

    fn fill(limiter: &Limiter, priority: Priority) -> Vec<Permit> {
        (0..20).filter_map(|host| try_enter(limiter, priority, &format!("pve{host}"))).collect()
    }

    #[tokio::test]
    async fn background_work_leaves_four_places_to_admission() {
        let limiter = Limiter::default();
        let scans = fill(&limiter, Priority::Scan);
        let admissions = fill(&limiter, Priority::Admission);
        assert_eq!((scans.len(), admissions.len()), (4, 4));
        drop((scans, admissions));
        assert_eq!(fill(&limiter, Priority::Admission).len(), 8);
        assert!(limiter.0.lock().hosts.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn a_host_borrows_only_while_it_answers() {
        let limiter = Limiter::default();
        let enter = || try_enter(&limiter, Priority::Admission, "pve1");
        let (mut first, _second) = (enter().unwrap(), enter().unwrap());
        assert!(enter().is_none());

        first.answered();
        drop(first);
        let (own, borrowed) = (enter().unwrap(), enter().unwrap());
        assert!(!own.is_on_loan() && borrowed.is_on_loan());
        drop(borrowed);
        assert!(enter().is_none());
    }

    #[tokio::test]
    async fn hosts_that_timed_out_leave_the_background_to_the_others() {
        let limiter = Limiter::default();
        let silent = ["pve1", "pve2", "pve3"];
        silent
            .iter()
            .for_each(|host| try_enter(&limiter, Priority::Scan, host).unwrap().timed_out());
        let attempts = silent.iter().flat_map(|host| [host, host]);
        let probes: Vec<_> =
            attempts.filter_map(|host| try_enter(&limiter, Priority::Scan, host)).collect();
        assert_eq!(probes.iter().map(|permit| &*permit.host).collect::<Vec<_>>(), ["pve1", "pve2"]);
        assert!(try_enter(&limiter, Priority::Control, "pve4").is_some());
        assert!(try_enter(&limiter, Priority::Admission, "pve3").is_some());
    }

    #[tokio::test]
    async fn admission_goes_first_and_a_waiter_that_leaves_frees_its_place() {
        let limiter = Limiter::default();
        let host = "pve1".into();
        let mut held = vec![
            limiter.enter(Priority::Scan, &host).await,
            limiter.enter(Priority::Scan, &host).await,
        ];
        let mut scan = Box::pin(limiter.enter(Priority::Scan, &host));
        let mut admission = Box::pin(limiter.enter(Priority::Admission, &host));
        assert!((&mut scan).now_or_never().is_none() && (&mut admission).now_or_never().is_none());

        held.pop();
        assert!((&mut scan).now_or_never().is_none());
        drop(admission);
        assert!(scan.now_or_never().is_some());
    }
}
