//! Logging in, and reading one's own rights.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use super::Call;
use crate::access::Ticket;
use crate::message::ApiError;
use crate::route::Route;
use crate::state::{State, hex_digest};
use crate::{Privilege, Reply};

pub fn login(state: &mut State, via: usize, route: &Route) -> Result<Reply, ApiError> {
    route.refuse_unknown_parameters()?;
    let required = |name| {
        let missing = || ApiError::parameter(name, "property is missing and it is not optional");
        route.parameter(name).ok_or_else(missing)
    };
    let (name, password) = (required("username")?, required("password")?);
    let user = match route.parameter("realm") {
        Some(realm) if !name.contains('@') => format!("{name}@{realm}"),
        _ => name.to_string(),
    };
    let renews = state.ticket(password).is_some_and(|old| old.user == user && !old.partial);
    let account = state.files(via).accounts.get(&user).filter(|_| !user.contains('!'));
    let Some(account) = account.filter(|account| renews || account.secret == password) else {
        return Err(ApiError::new(401, "authentication failure"));
    };
    let partial = account.tfa && !renews;

    let serial = state.next_serial();
    let signature = hex_digest((&state.name, serial));
    let subject = if partial { "!tfa!%7B%22totp%22%3Atrue%7D" } else { &user };
    // Real signatures are base64, whose `+`, `/` and `=` a client has to get through intact.
    let ticket = format!("PVE:{subject}:{serial:08X}::{signature}+/w==");
    let mut data = json!({
        "username": user,
        "ticket": ticket,
        "CSRFPreventionToken": format!("{serial:08X}:{signature}"),
        "cap": {},
    });
    if partial {
        data["NeedTFA"] = 1.into();
    }
    let now = Instant::now();
    state.tickets.retain(|_, ticket| now < ticket.expires);
    let expires = now + state.timings.ticket_lifetime;
    state.tickets.insert(ticket, Ticket { user, expires, partial });
    Ok(Reply::ok(data))
}

pub(super) fn permissions(call: &Call) -> Result<Reply, ApiError> {
    if call.route.parameter("userid").is_some() {
        call.caller.require(Privilege::SysAudit, "/access")?;
    }
    if let Some(path) = call.route.parameter("path") {
        return Ok(Reply::ok(json!({ path: rights(call, path) })));
    }
    let acl = &call.caller.account.acl;
    let mut paths: BTreeSet<String> = acl.keys().cloned().collect();
    paths.extend(["/", "/access", "/nodes", "/pool", "/storage", "/vms"].map(String::from));
    for guest in call.files.guests.values() {
        if guest.pool.as_ref().is_some_and(|pool| acl.contains_key(&format!("/pool/{pool}"))) {
            paths.insert(format!("/vms/{}", guest.vmid));
        }
    }
    let granted = paths.into_iter().filter_map(|path| {
        let rights = rights(call, &path);
        (!rights.is_empty()).then_some((path, Value::Object(rights)))
    });
    Ok(Reply::ok(granted.collect::<Map<_, _>>()))
}

/// The value is only the propagate flag, which is 0 for what a guest has from its pool.
fn rights(call: &Call, path: &str) -> Map<String, Value> {
    let own_entry = call.caller.account.acl.contains_key(path);
    let propagates =
        |right| !path.starts_with("/vms/") || own_entry || call.caller.can(right, "/vms");
    Privilege::ALL
        .into_iter()
        .filter(|&right| right.exists_in(call.state.version) && call.caller.can(right, path))
        .map(|right| (right.name().into(), u8::from(propagates(right)).into()))
        .collect()
}
