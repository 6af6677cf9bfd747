//! The forms of `spec.providerID`.

use super::{GuestId, Uuid};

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
