//! Ways in which requests go wrong.

use std::time::Duration;

use bytes::Bytes;

use crate::message::ApiError;
use crate::route::Route;
use crate::{Endpoint, Failure, Reply, Simulator, Version};

#[derive(Clone, Debug)]
pub(crate) enum Effect {
    Fail(Failure),
    Hang,
    Delay(Duration),
    Status(u16),
    Reply(Reply),
}

/// A fault and the requests that it hits: all of them, until it is narrowed.
///
/// ```
/// use proxmox_simulator::{Endpoint, Fault, Simulator};
///
/// let pve = Simulator::builder().build();
/// pve.inject(Fault::status(595).endpoint(Endpoint::Config).times(2));
/// let outage = pve.inject(Fault::refuse().via("pve1"));
/// pve.remove_fault(outage);
/// ```
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    effect: Effect,
    via: Option<String>,
    target: Option<String>,
    endpoint: Option<Endpoint>,
    path: Option<String>,
    times: Option<u32>,
}

impl Fault {
    fn new(effect: Effect) -> Self {
        Self { effect, via: None, target: None, endpoint: None, path: None, times: None }
    }

    /// Connection refused. If it is narrowed by more than [`via`](Self::via), a [`crate::Server`]
    /// has to read the request first, and then drops the connection.
    pub fn refuse() -> Self {
        Self::new(Effect::Fail(Failure::Refused))
    }

    /// The connection closes without a reply.
    pub fn close() -> Self {
        Self::new(Effect::Fail(Failure::Closed))
    }

    /// No reply ever comes, not even after the fault is removed.
    pub fn hang() -> Self {
        Self::new(Effect::Hang)
    }

    /// The request is served as usual, but this much later.
    pub fn delay(delay: Duration) -> Self {
        Self::new(Effect::Delay(delay))
    }

    /// This status, with a typical reason phrase and body. A 401 comes after the usual delay.
    pub fn status(status: u16) -> Self {
        Self::new(Effect::Status(status))
    }

    /// Exactly this reply.
    pub fn reply(status: u16, reason: &str, body: impl Into<Bytes>) -> Self {
        Self::new(Effect::Reply(Reply { body: body.into(), ..Reply::bare(status, reason) }))
    }

    /// 200 with a body that is no JSON.
    pub fn junk() -> Self {
        Self::reply(200, "OK", &b"<html><body>Please sign in \xff\x00</body></html>"[..])
    }

    /// 200 with `{"data":[]}`.
    pub fn empty_list() -> Self {
        Self::reply(200, "OK", r#"{"data":[]}"#)
    }

    /// 307 to this URL.
    pub fn redirect(location: &str) -> Self {
        let reply = Reply::bare(307, "Temporary Redirect");
        Self::new(Effect::Reply(Reply { location: Some(location.into()), ..reply }))
    }

    /// 200 with an empty list, padded with spaces to this many bytes.
    pub fn oversized(bytes: usize) -> Self {
        let list = br#"{"data":[]}"#;
        let mut body = vec![b' '; bytes.saturating_sub(list.len())];
        body.extend_from_slice(list);
        Self::reply(200, "OK", body)
    }

    /// Only requests that are sent to this host.
    pub fn via(self, host: &str) -> Self {
        Self { via: Some(host.into()), ..self }
    }

    /// Only requests below `/nodes/HOST/`, whichever host they are sent to.
    pub fn target(self, host: &str) -> Self {
        Self { target: Some(host.into()), ..self }
    }

    pub fn endpoint(self, endpoint: Endpoint) -> Self {
        Self { endpoint: Some(endpoint), ..self }
    }

    /// Only requests whose path contains this text.
    pub fn path(self, text: &str) -> Self {
        Self { path: Some(text.into()), ..self }
    }

    /// Only the next so many requests that match.
    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    fn covers(&self, via: &str) -> bool {
        self.via.as_deref().is_none_or(|host| host == via)
    }

    fn hits(&self, via: &str, route: &Route) -> bool {
        self.covers(via)
            && self.times != Some(0)
            && self.target.as_deref().is_none_or(|host| route.target == Some(host))
            && self.endpoint.is_none_or(|endpoint| endpoint == route.endpoint)
            && self.path.as_deref().is_none_or(|text| route.path.contains(text))
    }
}

/// Names an injected fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultId(u64);

#[derive(Default)]
pub(crate) struct Faults {
    active: Vec<(FaultId, Fault)>,
    injected: u64,
}

impl Faults {
    pub fn take_effect(&mut self, via: &str, route: &Route) -> Option<Effect> {
        let (_, fault) = self.active.iter_mut().rfind(|(_, fault)| fault.hits(via, route))?;
        fault.times = fault.times.map(|times| times - 1);
        Some(fault.effect.clone())
    }

    pub fn closes_port(&self, host: &str) -> bool {
        self.active.iter().any(|(_, fault)| {
            let Fault { effect, target: None, endpoint: None, path: None, times: None, .. } = fault
            else {
                return false;
            };
            matches!(effect, Effect::Fail(Failure::Refused)) && fault.covers(host)
        })
    }
}

pub(crate) fn typical_reply(status: u16, version: Version) -> Reply {
    match status {
        401 => Reply::bare(401, "Authentication failed!"),
        403 => ApiError::new(403, "Permission check failed").reply(version),
        500 => Reply::bare(500, "RPCEnvironment init request failed: Connection refused"),
        595 => Reply::bare(595, "No route to host"),
        596..=599 => Reply::bare(status, "Connection timed out"),
        _ => {
            let known = http::StatusCode::from_u16(status).ok();
            let reason = known.and_then(|code| code.canonical_reason()).unwrap_or("Error");
            ApiError::new(status, reason).reply(version)
        }
    }
}

/// Faults.
impl Simulator {
    /// Starts a fault. Where several match a request, the newest applies.
    pub fn inject(&self, fault: Fault) -> FaultId {
        self.change(|state| {
            state.faults.injected += 1;
            let id = FaultId(state.faults.injected);
            state.faults.active.push((id, fault));
            id
        })
    }

    pub fn remove_fault(&self, id: FaultId) {
        self.change(|state| state.faults.active.retain(|(other, _)| *other != id));
    }

    /// Removes every injected fault. Hosts and rights stay as they are.
    pub fn clear_faults(&self) {
        self.change(|state| state.faults.active.clear());
    }
}
