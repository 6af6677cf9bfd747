//! Which guest is this Node?

use super::context::{Asked, Context, together};
use super::matched::Match;
use super::{claims, provider_id};
use crate::domain::{
    Binding, ClusterSnapshot, Code, Fact, Guest, GuestId, Kind, ListedStatus, Power, Reason, Uuid,
};

pub enum Lookup<'a> {
    Found(Match<'a>),
    /// The snapshot knows the guest, but Proxmox did not confirm it.
    Likely(Match<'a>, Reason),
    /// Several guests fit and none stands out.
    Ambiguous(Reason),
    /// Another Node holds the guest.
    Claimed(Reason),
    Absent,
    Unknown(Reason),
}

pub fn identify<'a>(cx: &mut Context<'a>) -> Asked<Lookup<'a>> {
    if cx.node.is_bare_metal() {
        return Ok(Lookup::Absent);
    }
    if let Some(lookup) = by_provider_id(cx)? {
        return Ok(lookup);
    }
    if let Some(lookup) = by_uuid(cx)? {
        return Ok(lookup);
    }
    let named = by_name(cx);
    if let [only] = named.as_slice()
        && is_bound_to(cx, only)
    {
        return confirm(cx, only, "name", Vec::new());
    }
    if let Some(reason) = gap_in_search(cx)? {
        return Ok(Lookup::Unknown(reason));
    }
    match named.as_slice() {
        [] => Ok(Lookup::Absent),
        [only] => confirm(cx, only, "name", Vec::new()),
        several => Ok(ambiguous(several, "the Node's name; rename all but one")),
    }
}

/// The guest as best known: a live reading wins over the snapshot.
fn known<'a>(cx: &Context<'a>, id: &GuestId, matched_by: &'static str) -> Option<Match<'a>> {
    let Guest { listed, config } = cx.world.snapshot.guest(id)?;
    let (config, proof) = match cx.world.facts.configs.get(id).map(Fact::proven) {
        Some(Ok((live, proof))) => (live.as_ref()?, Some(proof)),
        _ => (config.as_ref()?, None),
    };
    let found = Match { id: id.clone(), listed, config, proof, duplicates: Vec::new(), matched_by };
    (!config.template).then_some(found)
}

fn is_bound_to(cx: &Context, id: &GuestId) -> bool {
    known(cx, id, "").is_some_and(|guest| cx.node.binding() == Some(guest.binding()))
}

/// A guest with no UUID cannot be recognised, so a providerID that names it is believed.
fn by_provider_id<'a>(cx: &mut Context<'a>) -> Asked<Option<Lookup<'a>>> {
    let was_bound_by_uuid = Binding::of(&cx.node).is_some_and(|binding| binding.uuid.is_some());
    let Some(id) = cx.node.named_guest().filter(|_| !was_bound_by_uuid) else { return Ok(None) };
    let Some(cluster) = cx.world.snapshot.clusters.get(&id.region) else { return Ok(None) };
    if !cluster.scanned && !cx.is_admission() {
        return Ok(Some(Lookup::Unknown(scan_pending(&id.region))));
    }
    let Some(listed) = cx.world.snapshot.guest(&id) else {
        cx.search(!cx.before.evaluated)?;
        cx.note(&id, || "named by providerID, but not listed".into());
        return Ok(None);
    };
    if listed.config.is_none()
        && let Fact::Unknown(cause) = cx.config(&id)?
    {
        return Ok(Some(Lookup::Unknown(unreadable(&id, cause))));
    }
    let Some(guest) = known(cx, &id, "providerID") else { return Ok(None) };
    if let Some(uuid) = guest.config.uuid {
        cx.note(&id, || format!("named by providerID, but its UUID is {uuid}"));
        return Ok(None);
    }
    if let Some(lock) = guest.config.lock.as_ref().filter(|_| !is_bound_to(cx, &id)) {
        cx.note(&id, || format!("named by providerID, but locked ({lock})"));
        // A locked VM may be a stub, and the Node's own VM be elsewhere.
        if guest.listed.kind == Kind::Vm && !with_uuid(cx).is_empty() {
            return Ok(None);
        }
        return Ok(Some(Lookup::Unknown(unreadable(&id, &format!("it is locked ({lock})")))));
    }
    confirm(cx, &id, "providerID", Vec::new()).map(Some)
}

/// The guests that have the Node's systemUUID or, if none has, its byte-swapped form.
pub fn with_uuid(cx: &Context) -> Vec<GuestId> {
    let having = |uuid: Uuid| -> Vec<GuestId> {
        let still_has =
            |id: &GuestId| known(cx, id, "").is_some_and(|it| it.config.uuid == Some(uuid));
        cx.world.snapshot.with_uuid(uuid).filter(still_has).collect()
    };
    let Some(uuid) = cx.node.system_uuid else { return Vec::new() };
    Some(having(uuid)).filter(|found| !found.is_empty()).unwrap_or_else(|| having(uuid.swapped()))
}

fn by_uuid<'a>(cx: &mut Context<'a>) -> Asked<Option<Lookup<'a>>> {
    let candidates = with_uuid(cx);
    let bound = candidates.iter().find(|id| is_bound_to(cx, id));
    let chosen = match (candidates.as_slice(), bound) {
        ([], _) => return Ok(None),
        ([only], _) => only,
        (duplicates, Some(bound)) => successor(cx, duplicates, bound)?.unwrap_or(bound),
        (duplicates, None) => match running(cx, duplicates)?.as_deref() {
            Ok([only]) => *only,
            Ok(several) => {
                if several.is_empty() {
                    cx.search(!cx.before.evaluated)?;
                }
                let what = "the Node's UUID; stop all but one, or give them new UUIDs";
                return Ok(Some(ambiguous(duplicates, what)));
            }
            Err(reason) => return Ok(Some(Lookup::Unknown(reason.clone()))),
        },
    };
    let duplicates = candidates.iter().filter(|id| *id != chosen).cloned().collect();
    confirm(cx, chosen, "UUID", duplicates).map(Some)
}

/// The twin that runs in place of the bound guest, if it alone runs and no other Node holds it.
fn successor<'t>(
    cx: &mut Context,
    duplicates: &'t [GuestId],
    bound: &GuestId,
) -> Asked<Option<&'t GuestId>> {
    let listed = |id: &GuestId| cx.world.snapshot.guest(id).map(|guest| guest.listed.status);
    // Twins can stay for years, so their states are read only when the listing gives cause.
    if listed(bound) == Some(ListedStatus::Running)
        || duplicates.iter().all(|it| listed(it) == Some(ListedStatus::Stopped))
    {
        for duplicate in duplicates {
            cx.note(duplicate, || "shares the UUID, but the Node is bound to another".into());
        }
        return Ok(None);
    }
    let running = running(cx, duplicates)?.inspect_err(|_| cx.retry());
    let Ok([only]) = running.as_deref() else { return Ok(None) };
    Ok(known(cx, only, "")
        .filter(|it| claims::winning_claim(cx, it, false).is_none())
        .map(|_| *only))
}

/// Those that are running, unless the state of one is unknown.
fn running<'t>(
    cx: &mut Context,
    duplicates: &'t [GuestId],
) -> Asked<Result<Vec<&'t GuestId>, Reason>> {
    let (mut running, mut unread) = (Vec::new(), None);
    for (id, power) in duplicates.iter().zip(together(duplicates.iter().map(|id| cx.power(id)))?) {
        match power {
            Fact::Live(power) if power.is_on() => {
                running.push(id);
                cx.note(id, || "shares the UUID, and is running".into());
            }
            Fact::Live(_) => cx.note(id, || "shares the UUID, but is not running".into()),
            Fact::Unknown(cause) => {
                unread = Some(unreadable(id, cause));
                cx.note(id, || format!("shares the UUID; its state is unknown: {cause}"));
            }
        }
    }
    Ok(unread.map_or(Ok(running), Err))
}

/// The guests that have the Node's name, unless the only one has a UUID that says otherwise.
fn by_name(cx: &mut Context) -> Vec<GuestId> {
    let enabled = cx.settings.inventory.match_by_name
        && !provider_id::is_of_another_cloud(&cx.node, cx.settings)
        && Binding::of(&cx.node).is_none_or(|binding| binding.uuid.is_none());
    if !enabled && !cx.is_preview() {
        return Vec::new();
    }
    let names = [&*cx.node.name, cx.node.short_name()];
    let fits = |name: &str| names.iter().any(|own| own.eq_ignore_ascii_case(name));
    let guests = cx.world.snapshot.guests();
    let named: Vec<_> =
        guests.filter(|(_, it)| !it.is_template() && it.name().is_some_and(fits)).collect();
    for (id, guest) in &named {
        cx.note(id, || match guest.uuid() {
            Some(uuid) => format!("has the Node's name, but the UUID {uuid}"),
            None if enabled => "has the Node's name and no UUID".into(),
            None => "has the Node's name and no UUID, but match_by_name does not apply".into(),
        });
    }
    let lacks_uuid = |id| known(cx, id, "").is_some_and(|it| it.config.uuid.is_none());
    if !enabled || !named.iter().any(|(id, _)| lacks_uuid(id)) {
        return Vec::new();
    }
    named.into_iter().map(|(id, _)| id).collect()
}

/// Checks the chosen guest against other Nodes and, unless it is bound already, against Proxmox.
fn confirm<'a>(
    cx: &mut Context<'a>,
    id: &GuestId,
    matched_by: &'static str,
    duplicates: Vec<GuestId>,
) -> Asked<Lookup<'a>> {
    let (Some(guest), Some(cluster)) =
        (known(cx, id, matched_by), cx.world.snapshot.clusters.get(&id.region))
    else {
        return Ok(Lookup::Unknown(unreadable(id, "it is no longer listed")));
    };
    let guest = Match { duplicates, ..guest };
    let is_bound = cx.node.binding() == Some(guest.binding());
    if let Some(winning_claim) = claims::winning_claim(cx, &guest, is_bound) {
        cx.note(id, || format!("fits by {matched_by}, but Node {winning_claim} holds it"));
        return Ok(Lookup::Claimed(Code::GuestHeld.because(format!(
            "guest {id} fits by {matched_by}, but Node {winning_claim} holds it; delete the Node that is wrong"
        ))));
    }
    cx.note(id, || format!("taken: it fits by {matched_by}"));
    if is_bound {
        return Ok(Lookup::Found(guest));
    }
    if !cluster.scanned && !cx.is_admission() {
        return Ok(Lookup::Unknown(scan_pending(&id.region)));
    }
    if let Fact::Unknown(cause) = cx.config(id)? {
        return Ok(Lookup::Likely(guest, unreadable(id, cause)));
    }
    if let Some(lock) = guest.config.lock.as_ref().filter(|_| guest.config.uuid.is_none()) {
        return Ok(Lookup::Unknown(unreadable(id, &format!("it is locked ({lock})"))));
    }
    // The listing lags. That matters only if a twin that we have not read could be the one running.
    let listing_will_do = cx.is_admission()
        && guest.listed.status == ListedStatus::Running
        && !cx.world.snapshot.clusters.values().any(ClusterSnapshot::may_hide_a_guest);
    match if listing_will_do { &Fact::Live(Power::Running) } else { cx.power(id)? } {
        Fact::Live(power) if power.is_on() => Ok(Lookup::Found(guest)),
        Fact::Live(_) => not_running(cx, guest),
        Fact::Unknown(cause) => Ok(Lookup::Likely(guest, unreadable(id, cause))),
    }
}

/// A kubelet that talks to us does not run in a stopped guest. One that is silent may belong to it.
fn not_running<'a>(cx: &mut Context<'a>, guest: Match<'a>) -> Asked<Lookup<'a>> {
    let is_silent = !cx.is_admission() && !cx.node.ready;
    let search_result = cx.search(!cx.before.evaluated)?.clusters.get(&guest.id.region);
    if is_silent && search_result == Some(&Fact::Live(())) {
        return Ok(Lookup::Found(guest));
    }
    cx.note(&guest.id, || format!("fits by {}, but it is not running", guest.matched_by));
    Ok(Lookup::Unknown(Code::GuestNotRunning.because(format!(
        "guest {} fits but is not running; the Node may be a copy that the credentials do not see",
        guest.id
    ))))
}

/// Why "no guest fits" cannot be said.
fn gap_in_search(cx: &mut Context) -> Asked<Option<Reason>> {
    let mut clusters = cx.world.snapshot.clusters.iter();
    if let Some((region, _)) = clusters.find(|(_, view)| !view.scanned && !cx.is_admission()) {
        return Ok(Some(scan_pending(region)));
    }
    let search_result = cx.search(!cx.before.evaluated)?;
    Ok(search_result.clusters.iter().find_map(|(region, covered)| {
        let cause = covered.proven().err()?;
        Some(Code::LookupFailed.because(format!("cannot search region {region}: {cause}")))
    }))
}

fn scan_pending(region: &str) -> Reason {
    Code::ScanPending.because(format!("the first scan of region {region} is still running"))
}

pub fn unreadable(id: &GuestId, cause: &str) -> Reason {
    Code::LookupFailed.because(format!("cannot confirm guest {id}: {cause}"))
}

fn ambiguous<'a>(guests: &[GuestId], what: &str) -> Lookup<'a> {
    let list: Vec<_> = guests.iter().map(GuestId::to_string).collect();
    Lookup::Ambiguous(
        Code::DuplicateGuests.because(format!("guests {} all have {what}", list.join(", "))),
    )
}
