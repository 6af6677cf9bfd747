//! A certificate chain with the private key that belongs to it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::pki::{self, Certificate};

#[derive(Clone)]
pub struct Pair {
    pub key: Arc<CertifiedKey>,
    /// The first certificate of the chain.
    pub der: CertificateDer<'static>,
    pub parsed: Certificate,
}

impl Pair {
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Result<Self> {
        // PEM errors quote their input, which may be a key, so they are not passed on.
        let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate)
            .collect::<Result<_, _>>()
            .map_err(|_| anyhow!("the certificate is not valid PEM"))?;
        let der = chain.first().context("there is no PEM certificate")?.clone();
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| anyhow!("there is no unencrypted PEM private key"))?;
        let parsed = Certificate::parse(&der).context("the certificate is not valid X.509")?;
        let key = match CertifiedKey::from_der(chain, key, &pki::provider()) {
            Ok(key) => Arc::new(key),
            Err(rustls::Error::InconsistentKeys(_)) => {
                bail!("the private key does not belong to the certificate")
            }
            Err(error) => bail!(
                "the pair is unusable (use ECDSA P-256 or P-384, Ed25519, or RSA 2048 to 4096): {error}"
            ),
        };
        Ok(Self { key, der, parsed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate() -> (String, String) {
        let generated = rcgen::generate_simple_self_signed(["a.example".to_owned()]).unwrap();
        (generated.cert.pem(), generated.signing_key.serialize_pem())
    }

    #[test]
    fn reads_the_first_certificate_of_a_chain() {
        let ((certificate, key), (intermediate, _)) = (generate(), generate());
        let pair =
            Pair::from_pem((certificate + &intermediate).as_bytes(), key.as_bytes()).unwrap();
        assert_eq!(pair.key.cert.len(), 2);
        assert_eq!(pair.parsed.names, ["a.example"]);
    }

    #[test]
    fn names_each_fault_without_quoting_the_input() {
        let ((certificate, key), (_, other_key)) = (generate(), generate());
        let not_x509 = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        for (certificate, key, fault) in [
            ("", key.as_str(), "there is no PEM certificate"),
            (&key, &certificate, "there is no PEM certificate"),
            (&certificate[..100], &key, "the certificate is not valid PEM"),
            (not_x509, &key, "the certificate is not valid X.509"),
            (&certificate, &key.replace('\n', " "), "there is no unencrypted PEM private key"),
            (&certificate, &other_key, "the private key does not belong to the certificate"),
        ] {
            let error = Pair::from_pem(certificate.as_bytes(), key.as_bytes()).err().unwrap();
            assert_eq!(format!("{error:#}"), fault);
        }
    }
}
