//! The self-managed certificate authority.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;

use super::Pair;

const LIFETIME: SignedDuration = SignedDuration::from_hours(3653 * 24);
/// Certificates start this early, for an API server whose clock is behind the others'.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone)]
pub struct Pem {
    pub certificate: String,
    pub key: String,
}

pub struct Authority {
    pub pem: Pem,
    pub pair: Pair,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn generate(now: Timestamp) -> Result<Self> {
        let name = format!("proxmox-node-webhook CA {}", now.as_second());
        let mut params = params(&name, &[], now, now.checked_add(LIFETIME)?)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Self::from_pem(Pem {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        })
    }

    pub fn from_pem(pem: Pem) -> Result<Self> {
        let pair = Pair::from_pem(pem.certificate.as_bytes(), pem.key.as_bytes())?;
        anyhow::ensure!(pair.parsed.is_ca, "the certificate is not a CA");
        let issuer = Issuer::from_ca_cert_der(&pair.der, KeyPair::from_pem(&pem.key)?)?;
        Ok(Self { pem, pair, issuer })
    }

    /// A serving certificate with a new key.
    pub fn issue(&self, names: &[String], now: Timestamp, not_after: Timestamp) -> Result<Pem> {
        let mut params =
            params("proxmox-node-webhook", names, now, not_after.min(self.pair.parsed.not_after))?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(Pem {
            certificate: params.signed_by(&key, &self.issuer)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

fn params(
    common_name: &str,
    names: &[String],
    now: Timestamp,
    not_after: Timestamp,
) -> Result<CertificateParams> {
    let mut params =
        CertificateParams::new(names).context("a --tls-dns-name is no valid DNS name")?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before =
        OffsetDateTime::from_unix_timestamp(now.checked_sub(BACKDATE)?.as_second())?;
    params.not_after = OffsetDateTime::from_unix_timestamp(not_after.as_second())?;
    Ok(params)
}
