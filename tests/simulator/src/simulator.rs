//! The handle on a cluster, and a request's way through it in time.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep_until};

use crate::fault::{Effect, typical_reply};
use crate::route::Route;
use crate::state::State;
use crate::{Builder, Failure, Logged, Reply, Request, api, costs};

/// One Proxmox VE cluster. Clones are handles on the same cluster.
#[derive(Clone)]
pub struct Simulator(Arc<Mutex<State>>);

/// Ends a request in the counters, also when the client gives up on it.
struct InFlight<'a> {
    simulator: &'a Simulator,
    number: usize,
    target: Option<&'a str>,
    status: Option<u16>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.simulator.0.lock().recorder.end(self.number, self.target, self.status);
    }
}

impl Simulator {
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn with_state(state: State) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    /// Answers a request that was sent to the host `via`, after as long as that would take.
    /// Under [`crate::Fault::hang`] it never returns.
    pub async fn handle(&self, via: &str, request: Request) -> Result<Reply, Failure> {
        let route = Route::of(&request);
        let number = self.state().recorder.begin(Logged {
            at: Instant::now(),
            via: via.into(),
            method: request.method.clone(),
            path_and_query: request.path_and_query.clone(),
            endpoint: route.endpoint,
            target: route.target.map(String::from),
            vmid: route.vmid,
            has_credentials: request.authorization.is_some() || request.cookie.is_some(),
            status: None,
        });
        let mut in_flight =
            InFlight { simulator: self, number, target: route.target, status: None };
        let reply = self.answer(via, &request, &route).await?;
        if reply.status == 401 {
            let delay = self.state().timings.auth_delay;
            wait(delay).await;
        }
        in_flight.status = Some(reply.status);
        drop(in_flight);
        Ok(reply)
    }

    async fn answer(
        &self,
        via: &str,
        request: &Request,
        route: &Route<'_>,
    ) -> Result<Reply, Failure> {
        let (via, effect) = {
            let mut state = self.state();
            let index = state.host_index(via);
            if state.refuses_connections(index) {
                return Err(Failure::Refused);
            }
            (index, state.faults.take_effect(via, route))
        };
        match effect {
            Some(Effect::Fail(failure)) => return Err(failure),
            Some(Effect::Hang) => std::future::pending().await,
            Some(Effect::Status(status)) => return Ok(typical_reply(status, self.version())),
            Some(Effect::Reply(reply)) => return Ok(reply),
            Some(Effect::Delay(delay)) => wait(delay).await,
            None => {}
        }
        let served = {
            let mut state = self.state();
            let mut time = state.timings.service_time;
            if state.timings.observed_costs {
                let is_forwarded = route.target.is_some_and(|it| it != state.hosts[via].name);
                time += costs::of(route.endpoint, is_forwarded, state.live.guests.len());
            }
            state.hosts[via].pveproxy.occupy(time)
        };
        wait_until(served).await;
        let (reply, ready) = api::respond(&mut self.state(), via, request, route)?;
        wait_until(ready).await;
        Ok(reply)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock();
        state.catch_up();
        state
    }

    /// Every change goes through here, so that listings and ports agree with it on return.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state();
        let result = change(&mut state);
        state.note_change();
        for port in state.ports.iter().filter_map(Weak::upgrade) {
            let open = !state.refuses_connections(port.host);
            port.set_open(open).expect("a reserved port can listen again");
        }
        result
    }
}

async fn wait(delay: Duration) {
    wait_until(Instant::now() + delay).await;
}

/// Tokio's timer rounds up to a millisecond, which a request without a delay should not pay.
async fn wait_until(deadline: Instant) {
    if deadline > Instant::now() {
        sleep_until(deadline).await;
    }
}
