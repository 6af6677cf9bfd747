//! The shapes of Proxmox's answers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::lenient::{Number, OrDefault, Text};
use super::{ErrorKind, values};
use crate::domain::{Interface, Kind, ListedGuest, ListedStatus, Power};
use crate::util::printable;

pub fn data<T: DeserializeOwned>(body: &[u8]) -> Result<T, ErrorKind> {
    #[derive(Deserialize)]
    struct Envelope<T> {
        data: T,
    }
    // serde's own message would quote the body, which may hold a ticket.
    serde_json::from_str(&String::from_utf8_lossy(body)).map(|Envelope { data }| data).map_err(
        |error| {
            ErrorKind::Malformed(if error.is_data() { "unexpected JSON" } else { "no JSON" }.into())
        },
    )
}

/// The body has the message only since PVE 8.3, and a reverse proxy may lose the phrase.
pub fn error_text(phrase: &str, body: &[u8]) -> String {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Problem {
        message: Text,
        errors: OrDefault<BTreeMap<Text, Text>>,
    }
    let problem: Problem = serde_json::from_str(&String::from_utf8_lossy(body)).unwrap_or_default();
    let details = problem.errors.0.values().map(Text::as_str);
    let parts = [problem.message.0.as_deref().unwrap_or(phrase)].into_iter().chain(details);
    parts.map(str::trim).collect::<Vec<_>>().join(" ")
}

#[derive(Deserialize)]
pub struct Host {
    pub node: String,
    pub status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub quorate: Number,
    pub online: Number,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    #[serde(rename = "type")]
    kind: Text,
    vmid: Text,
    node: Text,
    status: Text,
    name: Text,
    template: Number,
    lock: Text,
    maxcpu: Number,
    maxmem: Number,
    uptime: Number,
    tags: Text,
    pool: Text,
}

/// A URL drops tabs and line breaks, and then resolves dots. It escapes anything else.
fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(char::is_control)
}

pub type Listing = Vec<(u32, ListedGuest)>;

/// The listing, converted row by row so that it is never held twice.
pub struct Rows(pub Listing);

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Rows {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of guests")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut resources: A) -> Result<Self, A::Error> {
        let mut hosts = BTreeSet::<Arc<str>>::new();
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        while let Some(resource) = resources.next_element::<Resource>()? {
            let kind = match resource.kind.as_str() {
                "qemu" => Kind::Vm,
                "lxc" => Kind::Container,
                _ => continue,
            };
            // Skipping a row that we cannot use would make its guest look absent.
            let vmid = resource.vmid.as_str().parse::<u32>().ok().filter(|vmid| *vmid > 0);
            let host = Some(resource.node.as_str()).filter(|host| is_path_segment(host));
            let (vmid, host) = vmid.zip(host).ok_or_else(|| de::Error::custom("incomplete row"))?;
            let host = hosts.get(host).cloned().unwrap_or_else(|| host.into());
            hosts.insert(host.clone());
            let status = match resource.status.as_str() {
                "running" => ListedStatus::Running,
                "stopped" | "prelaunch" => ListedStatus::Stopped,
                _ => ListedStatus::Other,
            };
            let listed = ListedGuest {
                kind,
                host,
                name: resource.name.0,
                status,
                template: resource.template.is_set(),
                lock: resource.lock.0,
                cpus: resource.maxcpu.0.ceil() as u32,
                memory: resource.maxmem.whole(),
                uptime: resource.uptime.whole(),
                started: (status == ListedStatus::Running)
                    .then(|| now.saturating_sub(resource.uptime.whole())),
                tags: resource.tags.0,
                pool: resource.pool.0,
            };
            self.0.push((vmid, listed));
        }
        Ok(self)
    }
}

/// Every config has a digest. Without that check, any JSON object would pass for a VM with no UUID.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<Text, Text>")]
pub struct Config(pub BTreeMap<Box<str>, Text>);

impl TryFrom<BTreeMap<Text, Text>> for Config {
    type Error = &'static str;

    fn try_from(keys: BTreeMap<Text, Text>) -> Result<Self, Self::Error> {
        let keys: BTreeMap<_, _> =
            keys.into_iter().filter_map(|(key, value)| Some((key.0?, value))).collect();
        if keys.contains_key("digest") { Ok(Self(keys)) } else { Err("no digest") }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Process {
    Running,
    Stopped,
}

#[derive(Deserialize)]
pub struct RunState {
    status: Process,
    #[serde(default)]
    qmpstatus: Text,
    #[serde(default)]
    lock: Text,
}

impl RunState {
    pub fn power(&self) -> Power {
        match (&self.status, self.qmpstatus.as_str(), self.lock.as_str()) {
            (Process::Running, "" | "running", _) => Power::Running,
            (Process::Running, "prelaunch", _) => Power::Prelaunch,
            (Process::Running, ..) => Power::Paused,
            (Process::Stopped, _, "suspended" | "suspending") => Power::Hibernated,
            (Process::Stopped, ..) => Power::Stopped,
        }
    }
}

#[derive(Deserialize)]
pub struct AgentReply {
    result: Box<RawValue>,
}

impl AgentReply {
    /// An agent's failure comes with the status 200, as `{"error":{"desc":...}}`.
    pub fn interfaces(&self) -> Result<Vec<OrDefault<Nic>>, ErrorKind> {
        type Failure = BTreeMap<String, OrDefault<BTreeMap<String, Text>>>;
        serde_json::from_str(self.result.get()).map_err(|_| {
            let failure: Failure = serde_json::from_str(self.result.get()).unwrap_or_default();
            let said = failure.get("error").and_then(|error| error.0.get("desc"));
            ErrorKind::Agent(printable(said.map_or(self.result.get(), Text::as_str)))
        })
    }
}

/// A VM's interface or, with the last three keys, a container's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Nic {
    name: Text,
    hardware_address: Text,
    ip_addresses: OrDefault<Vec<OrDefault<NicAddress>>>,
    hwaddr: Text,
    inet: Text,
    inet6: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct NicAddress {
    ip_address: Text,
    prefix: Text,
}

impl From<Nic> for Interface {
    fn from(nic: Nic) -> Self {
        let listed = nic.ip_addresses.0.iter().map(|it| (&it.0.ip_address, it.0.prefix.as_str()));
        let addresses = listed
            .chain([(&nic.inet, ""), (&nic.inet6, "")])
            .filter_map(|(text, prefix)| values::address_in_subnet(text.as_str(), prefix))
            .collect();
        let is_partial = nic.ip_addresses.0.is_empty();
        let mac = nic.hardware_address.0.or(nic.hwaddr.0).unwrap_or_default().to_ascii_lowercase();
        Self { name: nic.name.as_str().to_owned(), mac, addresses, is_partial }
    }
}

/// An HA group, a rule, or a resource that names its group.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HaEntry {
    group: Text,
    rule: Text,
    nodes: Text,
    resources: Text,
    sid: Text,
    affinity: Text,
    disable: Number,
    errors: OrDefault<BTreeMap<String, de::IgnoredAny>>,
}

impl HaEntry {
    /// The same before and after PVE 9 turns a group into a rule. `None` for a rule that is not in
    /// force, or whose hosts are those to avoid.
    pub fn name(&self) -> Option<&str> {
        let has_errors = !self.errors.0.is_empty();
        if self.disable.is_set() || has_errors || self.affinity.as_str() == "negative" {
            return None;
        }
        let rule =
            self.rule.0.as_deref().map(|rule| rule.strip_prefix("ha-group-").unwrap_or(rule));
        rule.or(self.group.0.as_deref())
    }

    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        values::list(self.nodes.as_str()).filter_map(|host| host.split(':').next())
    }

    pub fn vmids(&self) -> impl Iterator<Item = u32> {
        values::list(self.resources.as_str()).chain([self.sid.as_str()]).filter_map(values::vmid)
    }
}
