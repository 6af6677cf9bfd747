//! The interfaces that a guest agent or a container reports.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Call, guest};
use crate::message::ApiError;
use crate::{Agent, Guest, Interface, Power, Reply, Version};

/// A paused guest's agent cannot answer, whatever state it is in.
fn reachable_agent(call: &Call) -> Result<(Agent, Vec<Interface>), ApiError> {
    let guest = guest::find(call)?;
    if guest.agent == Agent::Absent || guest.stub {
        return Err(ApiError::new(500, "No QEMU guest agent configured"));
    }
    match guest.power {
        Power::Running => Ok((guest.agent, interfaces(guest))),
        Power::Paused | Power::Prelaunch => Ok((Agent::NotRunning, Vec::new())),
        _ => Err(ApiError::new(500, format!("VM {} is not running", guest.vmid))),
    }
}

/// How long the call blocks a worker.
pub(super) fn agent_time(call: &Call) -> Duration {
    match reachable_agent(call) {
        Ok((Agent::NotRunning, _)) => call.state.timings.agent_timeout,
        Ok((Agent::Slow(time), _)) => time,
        _ => Duration::ZERO,
    }
}

pub(super) fn agent(call: &Call) -> Result<Reply, ApiError> {
    let result = match reachable_agent(call)? {
        (Agent::NotRunning, _) => {
            return Err(ApiError::new(500, "QEMU guest agent is not running"));
        }
        (Agent::Refusing, _) => {
            json!({ "error": { "class": "CommandNotFound", "desc": "Command has been disabled" } })
        }
        (_, interfaces) => interfaces.iter().map(|one| describe(one, ["ipv4", "ipv6"])).collect(),
    };
    Ok(Reply::ok(json!({ "result": result })))
}

/// Before PVE 9 a container reports one address of each family, with its prefix length.
pub(super) fn container(call: &Call) -> Result<Reply, ApiError> {
    let guest = guest::find(call)?;
    if !guest.power.has_process() {
        return Ok(Reply::ok(Value::Null));
    }
    let rows = interfaces(guest).into_iter().map(|interface| {
        let mut row = match call.state.version {
            Version::Pve9 => describe(&interface, ["inet", "inet6"]),
            _ => json!({ "name": interface.name }),
        };
        row["hwaddr"] = interface.mac.to_lowercase().into();
        for address in interface.addresses {
            let family = if address.contains(':') { "inet6" } else { "inet" };
            row[family] = address.into();
        }
        row
    });
    Ok(Reply::ok(rows.collect::<Vec<_>>()))
}

fn interfaces(guest: &Guest) -> Vec<Interface> {
    let mut all = vec![Interface::new("lo", "00:00:00:00:00:00", &["127.0.0.1/8", "::1/128"])];
    all.extend(guest.inner_interfaces.iter().cloned());
    for (index, mut nic) in guest.nics.iter().cloned().enumerate() {
        nic.addresses.insert(0, format!("fe80::be24:11ff:fe00:{:x}/64", index + 1));
        all.push(nic);
    }
    all
}

/// The guest writes its MAC in lower case, while the config has it in upper case.
fn describe(interface: &Interface, families: [&str; 2]) -> Value {
    let addresses = interface.addresses.iter().map(|cidr| {
        let (address, prefix) = cidr.split_once('/').unwrap_or((cidr, ""));
        json!({
            "ip-address": address,
            "ip-address-type": families[usize::from(address.contains(':'))],
            "prefix": prefix.parse().unwrap_or(24),
        })
    });
    let mut row =
        json!({ "name": interface.name, "hardware-address": interface.mac.to_lowercase() });
    if !interface.addresses.is_empty() {
        row["ip-addresses"] = addresses.collect();
    }
    row
}
