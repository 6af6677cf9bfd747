//! X.509 certificates, and the cryptography behind TLS.

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};
use rustls::crypto::CryptoProvider;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

/// The cryptography behind all TLS in the product.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is a far smaller build")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// kube and reqwest take the process's provider, and panic without one.
pub fn install_provider() {
    // It fails only if one is installed already.
    let _ = provider().install_default();
}

/// Its first and last instant.
pub fn validity(certificate: &X509Certificate) -> [Timestamp; 2] {
    let validity = certificate.validity();
    // X.509's "never" lies a day beyond the last instant that `Timestamp` holds.
    [validity.not_before, validity.not_after]
        .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX))
}

pub fn alternative_names<'a>(certificate: &'a X509Certificate) -> &'a [GeneralName<'a>] {
    let extension = certificate.subject_alternative_name().ok().flatten();
    extension.map_or(&[], |it| &it.value.general_names)
}

pub struct Certificate {
    pub issuer: String,
    pub names: Vec<String>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).ok()?;
        let name = |name: &GeneralName| match name {
            GeneralName::DNSName(name) => Some((*name).to_owned()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(*bytes).map(IpAddr::from);
                let address = v4.or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from));
                Some(address.ok()?.to_string())
            }
            _ => None,
        };
        let [not_before, not_after] = validity(&parsed);
        Some(Self {
            issuer: parsed.issuer().to_string(),
            names: alternative_names(&parsed).iter().filter_map(name).collect(),
            not_before,
            not_after,
        })
    }

    pub fn last_day(&self) -> String {
        self.not_after.strftime("%Y-%m-%d").to_string()
    }

    pub fn has_expired(&self) -> bool {
        self.not_after < Timestamp::now()
    }

    /// Within two weeks, and past the point at which a short-lived one is renewed.
    pub fn ends_soon(&self) -> bool {
        let lifetime = self.not_after.duration_since(self.not_before);
        let left = self.not_after.duration_since(Timestamp::now());
        left < SignedDuration::from_hours(14 * 24).min(lifetime / 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_ends_soon_only_when_its_renewal_is_overdue() {
        let day = |days: i64| Timestamp::now() + SignedDuration::from_hours(24 * days);
        let ends_soon = |from, to| {
            let (not_before, not_after) = (day(from), day(to));
            Certificate { issuer: "".into(), names: vec![], not_before, not_after }.ends_soon()
        };
        assert!(ends_soon(-700, 13) && ends_soon(-25, 5));
        assert!(!ends_soon(-700, 15) && !ends_soon(-19, 11));
    }
}
