//! A providerID that names another guest than the Node's. CSI attaches disks by it, and it cannot change.

use super::lookup::Lookup;
use super::search::Search;
use crate::domain::{Code, Fact, GuestId, Health, ProviderId, keys};
use crate::policy::change::Change;
use crate::policy::effects::{Effects, Requeue};
use crate::policy::facts::Asked;
use crate::settings::MismatchTaint;

const TAINT: &str = keys::PROVIDER_ID_MISMATCH;

enum Named {
    /// The Node's own guest, or none that CSI would use.
    Harmless,
    /// Not the Node's guest, but no other one either.
    Nothing,
    Another(GuestId),
    Unknown,
}

pub fn follow(search: Search, lookup: &Lookup) -> Asked<Effects> {
    let (node, text) = (search.node, search.node.provider_id.as_deref().unwrap_or_default());
    let other = match named(search, lookup, text) {
        Named::Unknown => return Ok(Effects::none()),
        Named::Harmless => return Ok(untaint(search, "the providerID leads to no other guest")),
        Named::Nothing => None,
        Named::Another(id) => Some(id),
    };
    let cause = match lookup.guest() {
        Some(guest) => format!("providerID is {text}, but the Node runs on guest {}", guest.id),
        None => format!("providerID is {text}, but that guest is another machine"),
    };
    let reason = Code::ProviderIDMismatch.because(format!(
        "{cause}. It cannot be changed, and the CSI plugin believes it: drain and delete the Node, \
         then restart its kubelet"
    ));
    // Neither a CSINode nor a guest that only the providerID names requeues the Node.
    let held = Effects::hold(reason.with_cause(&cause)).requeue(Requeue::NextRefresh);
    let Some(other) = other else {
        return Ok(held.and(untaint(search, "the guest that the providerID names is gone")));
    };
    let is_at_risk = match search.settings.taints.provider_id_mismatch {
        MismatchTaint::Auto => search.observed.facts.csi_driver()?.clone(),
        setting => Fact::Live(setting == MismatchTaint::Always),
    };
    Ok(match is_at_risk {
        Fact::Live(true) if node.has_taint(TAINT) => held,
        Fact::Live(true) => {
            let why = format!("CSI would attach disks to guest {other}");
            let reason = Code::MismatchTainted.done(&format!("added {TAINT}"), &why);
            held.and(Effects::change(Change::AddNoScheduleTaint(TAINT), reason))
        }
        // A dead Node whose VMID is reused is an everyday thing, and needs no warning of its own.
        Fact::Live(false) => {
            let held =
                if lookup.guest().is_some() { held } else { Effects { held: Vec::new(), ..held } };
            held.and(untaint(search, "neither CSI nor taints.provider_id_mismatch calls for it"))
        }
        Fact::Unknown(why) => {
            let detail = format!("cannot tell whether CSI runs on the Node: {why}");
            held.and(Effects::hold(Code::LookupFailed.because(detail)))
        }
    })
}

fn named(search: Search, lookup: &Lookup, text: &str) -> Named {
    let snapshot = search.observed.snapshot;
    let is_listed = |id: &GuestId| snapshot.guest(id).is_some();
    // A new replica has no way to read a guest on an offline host, but the binding still names it.
    let own = match lookup {
        Lookup::Absent => search.node.binding().map(|binding| binding.guest),
        _ => lookup.guest().map(|guest| guest.id.clone()),
    };
    let other = match (ProviderId::parse(text), lookup) {
        (ProviderId::Malformed | ProviderId::Foreign { .. }, _) => return Named::Harmless,
        (_, Lookup::Likely(..) | Lookup::Unknown(_)) => return Named::Unknown,
        (ProviderId::Vmid(id), _) if let Some(own) = own.filter(|own| *own != id) => {
            // CSI takes only the number, and looks for it in the volume's region.
            let nearby = GuestId { region: own.region.clone(), vmid: id.vmid };
            let is_down =
                snapshot.clusters.get(&id.region).is_some_and(|it| it.health != Health::Up);
            let other = [nearby, id].into_iter().find(|id| *id != own && is_listed(id));
            if other.is_none() && is_down && search.node.has_taint(TAINT) {
                return Named::Unknown;
            }
            other
        }
        (ProviderId::Uuid(uuid), Lookup::Found(own))
            if own.config.uuid.is_some_and(|it| !it.same_machine(uuid)) =>
        {
            snapshot.with_uuid(uuid).next()
        }
        (ProviderId::Vmid(id), Lookup::Absent | Lookup::Claimed(_) | Lookup::Ambiguous(_)) => {
            if snapshot.guest(&id).is_some_and(|it| it.config.is_none()) {
                return Named::Unknown;
            }
            let is_another = search.known(&id).is_some_and(|guest| {
                let uuids = guest.config.uuid.zip(search.node.system_uuid);
                uuids.is_some_and(|(uuid, own)| !uuid.same_machine(own))
                    || search.is_stranger(&guest)
            });
            return if is_another { Named::Another(id) } else { Named::Harmless };
        }
        _ => return Named::Harmless,
    };
    other.map_or(Named::Nothing, Named::Another)
}

fn untaint(search: Search, why: &str) -> Effects {
    if !search.node.has_taint(TAINT) {
        return Effects::none();
    }
    Effects::change(
        Change::RemoveTaint(TAINT),
        Code::BackInService.done(&format!("removed {TAINT}"), why),
    )
}
