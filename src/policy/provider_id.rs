//! Which providerID a Node gets, and when we must not set one.

use crate::domain::{Code, GuestId, Node, ProviderId, Reason, Uuid, keys};
use crate::settings::{ProviderForm, Settings};

/// Schemes that name a distribution or a provisioner, whose machines may well be on Proxmox.
const NOT_CLOUDS: [&str; 4] = ["k3s", "rke2", "sidero", "talos"];

pub fn is_foreign(node: &Node) -> bool {
    node.provider_id.as_deref().is_some_and(|id| !id.starts_with("proxmox://"))
}

pub fn is_of_another_cloud(node: &Node, settings: &Settings) -> bool {
    let Some(id) = node.provider_id.as_deref() else { return false };
    matches!(ProviderId::parse(id), ProviderId::Foreign { scheme } if !NOT_CLOUDS.contains(&scheme))
        && for_unmatched(node, settings).as_deref() != Some(id)
}

pub fn for_unmatched(node: &Node, settings: &Settings) -> Option<String> {
    Some(settings.unmatched.provider_id.as_ref()?.replace("{name}", &node.name))
}

pub fn for_guest(id: &GuestId, uuid: Option<Uuid>, form: ProviderForm) -> Option<String> {
    match form {
        ProviderForm::Vmid => Some(format!("proxmox://{id}")),
        ProviderForm::Uuid => uuid.map(|uuid| format!("proxmox://{uuid}")),
        ProviderForm::None => None,
    }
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

/// A providerID that names some other guest than the Node's.
pub fn mismatch(node: &Node, id: &GuestId, uuid: Option<Uuid>) -> Option<Reason> {
    let text = node.provider_id.as_deref()?;
    let wrong = match ProviderId::parse(text) {
        ProviderId::Vmid(named) => named != *id,
        ProviderId::Uuid(named) => uuid.is_some_and(|uuid| !uuid.same_machine(named)),
        ProviderId::Malformed | ProviderId::Foreign { .. } => false,
    };
    wrong.then(|| {
        Code::ProviderIDMismatch.because(format!(
            "providerID is {text}, but the Node runs on guest {id}. It cannot be changed, and the \
             CSI plugin believes it: drain and delete the Node, then restart its kubelet"
        ))
    })
}
