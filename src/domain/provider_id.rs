//! The forms of `spec.providerID`.

use super::{GuestId, Node, Uuid};
use crate::settings::{ProviderForm, Unmatched};

/// Schemes that name a distribution or a provisioner, whose machines may well be on Proxmox.
const NOT_CLOUDS: [&str; 4] = ["k3s", "rke2", "sidero", "talos"];

#[derive(Clone, Debug, PartialEq)]
pub enum ProviderId<'a> {
    Vmid(GuestId),
    Uuid(Uuid),
    /// `proxmox://` and something that we do not understand.
    Malformed,
    Foreign {
        scheme: &'a str,
    },
}

impl<'a> ProviderId<'a> {
    pub fn for_guest(id: &GuestId, uuid: Option<Uuid>, form: ProviderForm) -> Option<String> {
        match form {
            ProviderForm::Vmid => Some(format!("proxmox://{id}")),
            ProviderForm::Uuid => uuid.map(|uuid| format!("proxmox://{uuid}")),
            ProviderForm::None => None,
        }
    }

    pub fn parse(text: &'a str) -> Self {
        let Some(rest) = text.strip_prefix("proxmox://") else {
            return Self::Foreign { scheme: text.split(':').next().unwrap_or_default() };
        };
        let parsed = match rest.split_once('/') {
            None => Uuid::parse(rest).map(Self::Uuid),
            Some((region, vmid)) => Some(vmid)
                .filter(|vmid| !region.is_empty() && vmid.bytes().all(|byte| byte.is_ascii_digit()))
                .and_then(|vmid| vmid.parse().ok())
                .map(|vmid| Self::Vmid(GuestId { region: region.into(), vmid })),
        };
        parsed.unwrap_or(Self::Malformed)
    }
}

impl Node {
    /// The guest that a `proxmox://REGION/VMID` names.
    pub fn named_guest(&self) -> Option<GuestId> {
        match ProviderId::parse(self.provider_id.as_deref()?) {
            ProviderId::Vmid(id) => Some(id),
            _ => None,
        }
    }

    pub fn has_foreign_provider_id(&self) -> bool {
        self.provider_id.as_deref().is_some_and(|id| !id.starts_with("proxmox://"))
    }

    pub fn is_of_another_cloud(&self, unmatched: &Unmatched) -> bool {
        let Some(id) = self.provider_id.as_deref() else { return false };
        matches!(ProviderId::parse(id), ProviderId::Foreign { scheme } if !NOT_CLOUDS.contains(&scheme))
            && unmatched.provider_id_for(&self.name).as_deref() != Some(id)
    }
}
