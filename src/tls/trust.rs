//! Moves the caBundle and the served certificate to a new CA in an order that fails no handshake:
//! trust both, then switch, then forget the old one.

use std::time::Duration;

use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;

pub type Ca = CertificateDer<'static>;

/// The slow steps. They shrink with a very short leaf lifetime, so that renewal keeps up.
#[derive(Clone, Copy)]
pub struct Pace {
    pub poll: Duration,
    /// For every API server to pick up a changed caBundle.
    settle: Duration,
    /// For every replica to leave the old CA.
    overlap: Duration,
}

impl Pace {
    pub fn for_lifetime(lifetime: Duration) -> Self {
        let poll = (lifetime / 40).clamp(Duration::from_millis(100), Duration::from_secs(5));
        Self { poll, settle: (poll * 2).max(Duration::from_secs(2)), overlap: poll * 60 }
    }
}

/// The CAs in a caBundle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bundle(Vec<Ca>);

impl Bundle {
    pub fn decode(pem: &[u8]) -> Self {
        Self(crate::pki::certificates(pem))
    }

    pub fn encode(&self) -> Vec<u8> {
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        let encode = |ca: &Ca| pem::encode_config(&Pem::new("CERTIFICATE", ca.to_vec()), config);
        self.0.iter().map(encode).collect::<String>().into()
    }

    /// What this bundle should be, given the Secret's CA and how long neither has changed.
    pub fn wanted(&self, ca: &Ca, unchanged_for: Duration, pace: Pace) -> Self {
        if !self.0.contains(ca) {
            Self([std::slice::from_ref(ca), &self.0].concat())
        } else if unchanged_for >= pace.overlap {
            Self(vec![ca.clone()])
        } else {
            self.clone()
        }
    }
}

/// Whether to serve the Secret's leaf, signed by `ca`. `serving` is the CA of the present one, if that is unexpired.
pub fn may_serve(
    ca: &Ca,
    serving: Option<&Ca>,
    bundles: &[Bundle],
    unchanged_for: Duration,
    pace: Pace,
) -> bool {
    let trusted = |ca| bundles.iter().all(|bundle| bundle.0.contains(ca));
    match serving {
        Some(serving) if serving != ca && trusted(serving) => {
            trusted(ca) && unchanged_for >= pace.settle
        }
        Some(_) => true,
        // Ready must mean that the API server can call us.
        None => trusted(ca),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ca(id: u8) -> Ca {
        Ca::from(vec![id; 100])
    }

    fn bundle(ids: &[u8]) -> Bundle {
        Bundle(ids.iter().copied().map(ca).collect())
    }

    fn pace() -> Pace {
        Pace::for_lifetime(super::super::DEFAULT_LEAF_LIFETIME)
    }

    #[test]
    fn a_bundle_survives_encoding_and_junk_is_empty() {
        assert_eq!(Bundle::decode(&bundle(&[1, 2]).encode()), bundle(&[1, 2]));
        for junk in ["", "\n", "not PEM"] {
            assert_eq!(Bundle::decode(junk.as_bytes()), bundle(&[]));
        }
    }

    #[test]
    fn an_old_ca_stays_for_the_overlap() {
        let wanted =
            |ids, seconds| bundle(ids).wanted(&ca(2), Duration::from_secs(seconds), pace());
        assert_eq!(wanted(&[], 0), bundle(&[2]));
        assert_eq!(wanted(&[1], 1000), bundle(&[2, 1]));
        assert_eq!(wanted(&[2, 1], 299), bundle(&[2, 1]));
        assert_eq!(wanted(&[2, 1], 300), bundle(&[2]));
    }

    #[test]
    fn a_working_certificate_is_left_only_for_one_that_works() {
        let may = |serving: Option<u8>, ids, seconds| {
            may_serve(
                &ca(2),
                serving.map(ca).as_ref(),
                &[bundle(ids)],
                Duration::from_secs(seconds),
                pace(),
            )
        };
        assert!(!may(Some(1), &[1], 1000));
        assert!(!may(Some(1), &[2, 1], 9));
        assert!(may(Some(1), &[2, 1], 10));
        assert!(may(Some(1), &[2], 0), "the old CA is no longer trusted");
        assert!(may(Some(2), &[], 0), "a renewal under the same CA");
        assert!(!may(None, &[], 1000));
        assert!(may(None, &[2, 1], 0));
    }
}
