//! The `clusters` list: regions, addresses and whom to trust.

use std::collections::HashMap;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use url::{Host, Url};

use super::credentials::{self, file_content};
use super::section::{Field, Section, UnknownKeys};
use super::{ClusterConfig, Trust};
use crate::util::is_label_value;

const API_PATH: &str = "/api2/json";
const URL_FIX: &str = "write it like https://pve1.example.com:8006";

pub fn read(root: &mut Section) -> Vec<ClusterConfig> {
    let fix = "list at least one cluster at the top level, with region, url and credentials";
    let Some(field) = root.require("clusters", fix) else { return Vec::new() };
    let Some(items) = field.list() else { return Vec::new() };
    if items.is_empty() {
        field.place.fault("the list is empty", fix);
    }
    let mut regions = HashMap::new();
    items
        .iter()
        .enumerate()
        .filter_map(|(index, item)| cluster(index, item, &mut regions))
        .collect()
}

fn cluster<'a>(
    index: usize,
    item: &Field<'a>,
    regions: &mut HashMap<&'a str, usize>,
) -> Option<ClusterConfig> {
    let mut section = item.section()?;
    let region = section
        .require("region", "name the cluster, as in `region: lab`")
        .and_then(|field| region(index, &field, regions));
    let urls = urls(&mut section);
    let trust = trust(&mut section);
    let credentials = credentials::read(&mut section);
    section.finish(UnknownKeys::WarnAmongSecrets);
    Some(ClusterConfig { region: region?, urls, trust: trust?, credentials: credentials? })
}

fn region<'a>(
    index: usize,
    field: &Field<'a>,
    regions: &mut HashMap<&'a str, usize>,
) -> Option<String> {
    let name = field.text()?;
    if !is_label_value(name) {
        let fix =
            "use up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
        return field.refuse("not a valid label value", fix);
    }
    let first = *regions.entry(name).or_insert(index);
    if first != index {
        let fix = "give each cluster its own, and list more hosts of one cluster in fallback_urls";
        return field.refuse(format!("the same region as clusters[{first}]"), fix);
    }
    Some(name.to_owned())
}

fn urls(section: &mut Section) -> Vec<Url> {
    let first = section.require("url", URL_FIX);
    let more = section.get("fallback_urls").map(|field| field.one_or_many()).unwrap_or_default();
    let mut urls = Vec::new();
    for url in first.iter().chain(&more).filter_map(api_url) {
        if !urls.contains(&url) {
            urls.push(url);
        }
    }
    urls
}

fn api_url(field: &Field) -> Option<Url> {
    let text = field.text()?;
    if text.contains(char::is_whitespace) {
        return field.refuse("the URL holds a space or runs on into the next line", URL_FIX);
    }
    let mut url = match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "https" | "http") => url,
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
            return field.refuse("the URL does not start with https://", URL_FIX);
        }
        Err(error) => return field.refuse(format!("not a URL: {error}"), URL_FIX),
    };
    // A `/`, `?` or `#` in an embedded password ends the host early, and would get it logged.
    if url.query().is_some() || url[url::Position::BeforePath..].contains('@') {
        return field.refuse("the URL holds a query or credentials", URL_FIX);
    }
    if !url.username().is_empty() || url.password().is_some() {
        field.place.warn("credentials inside the URL are ignored", "remove them");
        if url.set_password(None).and_then(|()| url.set_username("")).is_err() {
            return field.refuse("the URL has no host", URL_FIX);
        }
    }
    if url.scheme() == "http" && !is_loopback(&url) {
        field.place.warn("http:// sends the credentials unencrypted", "use https://");
    }
    // An address copied from the web interface ends in a fragment.
    url.set_fragment(None);
    let path = url.path().trim_end_matches('/');
    let prefix = [API_PATH, "/api2"].iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
    url.set_path(&format!("{}{API_PATH}", prefix.trim_end_matches('/')));
    Some(url)
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

fn trust(section: &mut Section) -> Option<Trust> {
    let (file, data) = (section.get("ca_file"), section.get("ca_data"));
    if let Some(field) = section.get("insecure")
        && field.flag() == Some(true)
    {
        let fix = match file.or(data) {
            Some(_) => "remove `insecure`, which overrides the CA given here",
            None => "give the cluster's /etc/pve/pve-root-ca.pem as ca_file or ca_data instead",
        };
        field.place.warn("the certificate is not checked, so anybody can pose as Proxmox", fix);
        return Some(Trust::Insecure);
    }
    match (file, data) {
        (None, None) => Some(Trust::SystemRoots),
        (Some(file), None) => roots(&file, &file_content(&file)?),
        (None, Some(data)) => roots(&data, data.text()?),
        (Some(_), Some(data)) => data.refuse("ca_file is set too", "keep one of the two"),
    }
}

fn roots(field: &Field, pem: &str) -> Option<Trust> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let is_usable = |root: &CertificateDer| RootCertStore::empty().add(root.clone()).is_ok();
    let problem = match parsed {
        Ok(roots) if roots.is_empty() => "holds no PEM certificate",
        Ok(roots) if roots.iter().all(is_usable) => return Some(Trust::Roots(roots)),
        _ => "holds a damaged PEM certificate",
    };
    let fix = "copy /etc/pve/pve-root-ca.pem whole, with its line breaks (inline: `ca_data: |`)";
    field.refuse(problem, fix)
}
