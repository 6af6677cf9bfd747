//! The labels that describe a guest.

use std::collections::BTreeMap;

use crate::domain::{Code, HaGroups, Reason, keys};
use crate::policy::identity::Match;
use crate::settings::Settings;
use crate::util::{is_label_key, is_label_value};

#[derive(Default)]
pub struct Wanted {
    pub values: BTreeMap<String, String>,
    /// Whether the HA groups could not be read, so that what rests on them must stay as it is.
    pub groups_unknown: bool,
    pub problems: Vec<Reason>,
}

pub fn wanted(guest: &Match, ha: &HaGroups, has_zone: bool, settings: &Settings) -> Wanted {
    let mut wanted = Wanted::default();
    let host = &**guest.host();
    wanted.add(keys::REGION, &guest.id.region);
    wanted.add(keys::VENDOR_REGION, &guest.id.region);
    wanted.add(keys::HOST, host);

    let groups = match ha {
        HaGroups::Known(by_host) => by_host.get(host),
        HaGroups::Unknown | HaGroups::Denied => None,
    };
    wanted.groups_unknown = !matches!(ha, HaGroups::Known(_));
    for group in groups.into_iter().flatten() {
        wanted.add(&format!("{}{group}", keys::GROUP_PREFIX), "");
    }
    let zone = match groups.into_iter().flatten().find(|group| is_label_value(group)) {
        _ if !settings.features.ha_group => Some(host),
        Some(group) => Some(group.as_str()),
        None => wanted.zone_without_group(host, ha, has_zone),
    };
    if let Some(zone) = zone {
        wanted.add(keys::ZONE, zone);
        wanted.add(keys::VENDOR_ZONE, zone);
    }

    if !guest.config.sku.as_ref().is_some_and(|sku| wanted.add(keys::INSTANCE_TYPE, sku)) {
        let cpus = guest.config.cpus.unwrap_or(guest.listed.cpus);
        // A container's count comes with its first statistics.
        if cpus > 0 {
            let size = format!("{cpus}VCPU-{}GB", guest.config.memory_mib / 1024);
            wanted.add(keys::INSTANCE_TYPE, &size);
        }
    }
    if let Some(pool) = guest.listed.pool.as_ref().filter(|_| settings.labels.pool) {
        wanted.add(keys::POOL, pool);
    }
    for tag in &guest.config.tags {
        if settings.labels.tags.iter().any(|pattern| pattern.matches(tag)) {
            wanted.add(&format!("{}{tag}", keys::TAG_PREFIX), "true");
        }
    }
    wanted
}

impl Wanted {
    /// Returns whether Kubernetes would take the label.
    fn add(&mut self, key: &str, value: &str) -> bool {
        let valid = is_label_key(key) && is_label_value(value);
        if valid {
            self.values.insert(key.to_owned(), value.to_owned());
        } else {
            self.problems.push(Code::LabelInvalid.because(format!(
                "left out {key}={value}: use at most 63 letters, digits, '-', '_' and '.' in \
                 Proxmox, with a letter or digit at each end"
            )));
        }
        valid
    }

    fn zone_without_group<'a>(
        &mut self,
        host: &'a str,
        ha: &HaGroups,
        has_zone: bool,
    ) -> Option<&'a str> {
        let (zone, problem) = match ha {
            HaGroups::Known(_) => {
                (Some(host), format!("host {host} is in no HA group, so it is the zone itself"))
            }
            HaGroups::Denied => (
                Some(host).filter(|_| !has_zone),
                "the HA groups cannot be read; grant Sys.Audit on /".to_owned(),
            ),
            HaGroups::Unknown => {
                (None, "the zone waits until the HA groups can be read".to_owned())
            }
        };
        self.problems.push(Code::NoHAGroup.because(format!("ha_group is on, but {problem}")));
        zone
    }
}
