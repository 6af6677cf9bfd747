//! The fields of a parsed certificate that take some digging.

use jiff::Timestamp;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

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
