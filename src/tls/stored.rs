//! What the self-managed Secret holds, and when it must change. docs/certificates.md describes the format.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::CertificateDer;

use super::Pair;
use super::authority::{Authority, Pem};
use crate::pki;

const VERSION: u32 = 1;
const CA_RENEW_BEFORE: SignedDuration = SignedDuration::from_hours(365 * 24);

pub type Data = BTreeMap<String, String>;

/// A usable state of the Secret.
pub struct Stored {
    pub ca: CertificateDer<'static>,
    pub leaf: Pair,
    /// Present if that state must first be written.
    pub update: Option<Update>,
}

pub struct Update {
    pub data: Data,
    pub reason: &'static str,
}

/// Keeps what is sound in `data` and issues the rest.
pub fn review(data: &Data, names: &[String], lifetime: Duration, now: Timestamp) -> Result<Stored> {
    let version = data.get("version").and_then(|version| version.trim().parse::<u32>().ok());
    if let Some(version) = version.filter(|version| *version > VERSION) {
        bail!(
            "it has format version {version}, from a newer release; upgrade, or empty the Secret to start afresh"
        );
    }
    let pem = |certificate, key| {
        Some(Pem { certificate: data.get(certificate)?.clone(), key: data.get(key)?.clone() })
    };
    let afresh = |reason| issue(&Authority::generate(now)?, names, lifetime, now, reason);

    let Some(authority) = pem("ca.crt", "ca.key").and_then(|pem| Authority::from_pem(pem).ok())
    else {
        return afresh(if data.is_empty() {
            "the Secret is empty"
        } else {
            "the CA in the Secret is damaged"
        });
    };
    if now < authority.pair.parsed.not_before
        || authority.pair.parsed.not_after.duration_since(now) < CA_RENEW_BEFORE
    {
        return afresh("the CA is not valid for the coming year");
    }

    let leaf = pem("tls.crt", "tls.key").and_then(|pem| parse(&pem).ok());
    let roots = [authority.pair.der.clone()];
    let Some(leaf) = leaf.filter(|leaf| pki::verify(&leaf.key.cert, &roots, now).is_ok()) else {
        return issue(
            &authority,
            names,
            lifetime,
            now,
            "the certificate is missing, damaged or expired",
        );
    };
    let can_be_extended = leaf.parsed.not_after < authority.pair.parsed.not_after;
    if can_be_extended && leaf.parsed.not_after.duration_since(now).unsigned_abs() <= lifetime / 3 {
        return issue(&authority, names, lifetime, now, "the certificate is due for renewal");
    }
    if names.iter().any(|name| pki::verify_name(&leaf.der, name).is_err()) {
        // The old names stay until the next renewal, or old and new replicas would fight during a rollout.
        let mut names = leaf
            .parsed
            .names
            .iter()
            .filter(|it| it.parse::<IpAddr>().is_err())
            .chain(names)
            .cloned()
            .collect::<Vec<_>>();
        names.sort();
        names.dedup();
        return issue(&authority, &names, lifetime, now, "the DNS names changed");
    }
    Ok(Stored { ca: authority.pair.der, leaf, update: None })
}

fn issue(
    by: &Authority,
    names: &[String],
    lifetime: Duration,
    now: Timestamp,
    reason: &'static str,
) -> Result<Stored> {
    let pem = by.issue(names, now, now.checked_add(lifetime).unwrap_or(Timestamp::MAX))?;
    let leaf = parse(&pem)?;
    // Storing a certificate that the next review rejects would rewrite the Secret for ever.
    if let Some(name) = names.iter().find(|name| pki::verify_name(&leaf.der, name).is_err()) {
        bail!("--tls-dns-name {name:?} is neither a DNS name nor an IP address");
    }
    let data = [
        ("version", VERSION.to_string()),
        ("ca.crt", by.pem.certificate.clone()),
        ("ca.key", by.pem.key.clone()),
        ("tls.crt", pem.certificate),
        ("tls.key", pem.key),
    ];
    let data = data.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    Ok(Stored { ca: by.pair.der.clone(), leaf, update: Some(Update { data, reason }) })
}

fn parse(pem: &Pem) -> Result<Pair> {
    Pair::from_pem(pem.certificate.as_bytes(), pem.key.as_bytes())
        .context("cannot use the serving certificate")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(day: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + day * 86_400).unwrap()
    }

    fn review_on(data: &Data, names: &[&str], on: i64) -> Result<Stored> {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        review(data, &names, Duration::from_hours(30 * 24), day(on))
    }

    fn written(data: &Data, names: &[&str], on: i64) -> Data {
        let data = review_on(data, names, on).unwrap().update.expect("an update").data;
        assert!(
            review_on(&data, names, on).unwrap().update.is_none(),
            "a second review must change nothing"
        );
        data
    }

    fn fresh() -> Data {
        written(&Data::new(), &["a.svc"], 0)
    }

    #[test]
    fn an_empty_secret_gets_a_ten_year_ca_and_a_leaf() {
        let data = fresh();
        assert_eq!(
            data.keys().collect::<Vec<_>>(),
            ["ca.crt", "ca.key", "tls.crt", "tls.key", "version"]
        );
        assert_eq!(data["version"], "1");
        assert_eq!(
            Pair::from_pem(data["ca.crt"].as_bytes(), data["ca.key"].as_bytes())
                .unwrap()
                .parsed
                .not_after,
            day(3653)
        );
        assert_eq!(review_on(&data, &["a.svc"], 0).unwrap().leaf.parsed.not_after, day(30));
    }

    #[test]
    fn the_leaf_is_renewed_at_two_thirds_under_the_same_ca() {
        let data = fresh();
        assert!(review_on(&data, &["a.svc"], 19).unwrap().update.is_none());
        for on in [20, 400] {
            let renewed = written(&data, &["a.svc"], on);
            assert_eq!(renewed["ca.crt"], data["ca.crt"]);
            assert_ne!(renewed["tls.key"], data["tls.key"]);
        }
    }

    #[test]
    fn the_ca_is_replaced_in_its_last_year_and_when_it_lies_in_the_future() {
        let data = fresh();
        assert_eq!(written(&data, &["a.svc"], 3287)["ca.crt"], data["ca.crt"]);
        for on in [3289, 5000, -1] {
            assert_ne!(written(&data, &["a.svc"], on)["ca.crt"], data["ca.crt"]);
        }
    }

    #[test]
    fn only_the_damaged_part_is_replaced() {
        let (data, other) = (fresh(), fresh());
        for key in ["ca.crt", "ca.key", "tls.crt", "tls.key"] {
            for damage in ["", "junk", &other[key]] {
                let mut damaged = data.clone();
                damaged.insert(key.into(), damage.into());
                assert_eq!(
                    written(&damaged, &["a.svc"], 1)["ca.crt"] == data["ca.crt"],
                    key.starts_with("tls")
                );
            }
        }
        let mut foreign_leaf = data.clone();
        foreign_leaf.extend(other.into_iter().filter(|(key, _)| key.starts_with("tls")));
        assert_eq!(written(&foreign_leaf, &["a.svc"], 1)["ca.crt"], data["ca.crt"]);
    }

    #[test]
    fn new_names_join_the_old_ones_until_the_next_renewal() {
        let both = written(&fresh(), &["B.svc", "127.0.0.1"], 1);
        assert!(review_on(&both, &["a.svc"], 1).unwrap().update.is_none());
        assert_eq!(review_on(&both, &["b.svc"], 25).unwrap().leaf.parsed.names, ["b.svc"]);
    }

    #[test]
    fn a_leaf_that_ends_with_its_ca_is_not_renewed_in_a_loop() {
        let names = ["a.svc".to_owned()];
        let first = review(&Data::new(), &names, Duration::MAX, day(0)).unwrap();
        assert_eq!(first.leaf.parsed.not_after, day(3653));
        assert!(
            review(&first.update.unwrap().data, &names, Duration::MAX, day(1))
                .unwrap()
                .update
                .is_none()
        );
    }

    #[test]
    fn a_newer_format_and_a_bad_name_are_refused() {
        let newer = Data::from([("version".into(), "2".into())]);
        assert!(review_on(&newer, &["a.svc"], 0).err().unwrap().to_string().contains("version 2"));
        assert!(
            review_on(&Data::new(), &["a b"], 0)
                .err()
                .unwrap()
                .to_string()
                .contains("--tls-dns-name")
        );
    }
}
