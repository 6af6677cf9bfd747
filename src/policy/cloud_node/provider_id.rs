//! Which providerID a Node gets, and when we must not set one.

use crate::domain::{Code, Fact, Node, ProviderId, Reason, Snapshot, keys};
use crate::policy::change::{Change, ProviderIdBasis};
use crate::policy::effects::Effects;
use crate::policy::facts::{Asked, Facts, Proof, together};
use crate::policy::identity::{Match, unreadable};
use crate::settings::ProviderForm;

/// The search has just proven the guest, so nothing more is read.
pub fn at_admission(
    node: &Node,
    guest: &Match,
    form: ProviderForm,
    snapshot: &Snapshot,
) -> Effects {
    // Until the first scan ends, the Node may be a duplicate that is not read yet.
    if !is_scanned(guest, snapshot) {
        return Effects::none();
    }
    match (offer(node, guest, form), guest.proof) {
        (Ok(Some(id)), Some(proof)) => write(id, proof),
        (Err(veto), _) => Effects::hold(veto),
        _ => Effects::none(),
    }
}

/// Answers whether no providerID is left to set.
pub fn set(
    node: &Node,
    guest: &Match,
    form: ProviderForm,
    snapshot: &Snapshot,
    facts: &Facts,
) -> Asked<(bool, Effects)> {
    Ok(match offer(node, guest, form) {
        Ok(None) => (true, Effects::none()),
        Err(veto) => (true, Effects::hold(veto)),
        Ok(Some(id)) => match runs_alone(guest, snapshot, facts)? {
            Ok(proof) => (true, write(id, proof)),
            Err(reason) if reason.code == Code::LookupFailed => {
                (false, Effects::hold(reason).retry())
            }
            // A guest that starts or stops requeues the Node by itself.
            Err(reason) => (false, Effects::hold(reason)),
        },
    })
}

/// The providerID that the Node lacks and may have.
fn offer(node: &Node, guest: &Match, form: ProviderForm) -> Result<Option<String>, Reason> {
    match ProviderId::for_guest(&guest.id, guest.config.uuid, form) {
        Some(id) if node.provider_id.is_none() => {
            veto(node, form == ProviderForm::Uuid).map_or(Ok(Some(id)), Err)
        }
        _ => Ok(None),
    }
}

fn write(id: String, proof: Proof) -> Effects {
    let reason = Code::ProviderIDSet.because(format!("providerID is {id}"));
    Effects::change(Change::ProviderId(id, ProviderIdBasis::Live(proof)), reason)
}

fn is_scanned(guest: &Match, snapshot: &Snapshot) -> bool {
    snapshot.clusters.get(&guest.id.region).is_some_and(|cluster| cluster.scanned)
}

/// Proof that the guest, and no duplicate of it, is running.
fn runs_alone(guest: &Match, snapshot: &Snapshot, facts: &Facts) -> Asked<Result<Proof, Reason>> {
    let id = &guest.id;
    if !is_scanned(guest, snapshot) {
        return Ok(Err(Code::ScanPending.because("providerID waits for the first scan")));
    }
    let proof = match facts.config(id)?.proven() {
        Ok((_, proof)) => proof,
        Err(cause) => return Ok(Err(unreadable(id, cause))),
    };
    let all = || [id].into_iter().chain(&guest.duplicates);
    for (other, power) in all().zip(together(all().map(|other| facts.power(other)))?) {
        return Ok(Err(match power {
            Fact::Live(power) if power.is_on() == (other == id) => continue,
            Fact::Live(_) if other == id => {
                Code::GuestNotRunning.because(format!("providerID waits until guest {id} runs"))
            }
            Fact::Live(_) => Code::DuplicateGuests
                .because(format!("providerID waits while guest {other} runs with the same UUID")),
            Fact::Unknown(cause) => unreadable(other, cause),
        }));
    }
    Ok(Ok(proof))
}

/// Whether somebody else will want an ID of their own on this Node. Only the UUID form is one that
/// Cluster API can match.
pub fn veto(node: &Node, is_uuid_form: bool) -> Option<Reason> {
    let detail = if node.labels.contains_key(keys::SIDERO) {
        "providerID is left for Sidero to set"
    } else if !is_uuid_form && node.has_taint(keys::CLUSTER_API_UNINITIALIZED) {
        "providerID is left empty for Cluster API; set features.provider: capmox to get proxmox://UUID"
    } else {
        return None;
    };
    Some(Code::ProviderIDLeft.because(detail))
}

/// Reports a providerID that names some other guest than the Node's.
pub fn mismatch(node: &Node, guest: &Match) -> Effects {
    let (id, text) = (&guest.id, node.provider_id.as_deref().unwrap_or_default());
    let is_wrong = match ProviderId::parse(text) {
        ProviderId::Vmid(named) => named != *id,
        ProviderId::Uuid(named) => guest.config.uuid.is_some_and(|uuid| !uuid.same_machine(named)),
        ProviderId::Malformed | ProviderId::Foreign { .. } => false,
    };
    if !is_wrong {
        return Effects::none();
    }
    let cause = format!("providerID is {text}, but the Node runs on guest {id}");
    let reason = Code::ProviderIDMismatch.because(format!(
        "{cause}. It cannot be changed, and the CSI plugin believes it: drain and delete the Node, \
         then restart its kubelet"
    ));
    Effects::hold(reason.with_cause(&cause))
}
