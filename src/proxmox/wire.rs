//! Proxmox's JSON. It does not keep to its own schema, so numbers may come as strings.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{ErrorKind, values};
use crate::domain::{Interface, Kind, ListedGuest, ListedStatus, Power};

pub fn data<T: DeserializeOwned>(body: &[u8]) -> Result<T, ErrorKind> {
    #[derive(Deserialize)]
    struct Envelope<T> {
        data: T,
    }
    // serde's own message would quote the body, which may hold a ticket.
    serde_json::from_slice(body).map(|Envelope { data }| data).map_err(|error| {
        ErrorKind::Malformed(if error.is_data() { "unexpected JSON" } else { "no JSON" }.into())
    })
}

/// The body has the message only since PVE 8.3, and a reverse proxy may lose the phrase.
pub fn error_text(phrase: &str, body: &[u8]) -> String {
    #[derive(Default, Deserialize)]
    struct Problem {
        message: Option<String>,
        errors: Option<BTreeMap<String, String>>,
    }
    let problem: Problem = serde_json::from_slice(body).unwrap_or_default();
    let details = problem.errors.iter().flatten().map(|(_, text)| text.as_str());
    let parts = [problem.message.as_deref().unwrap_or(phrase)].into_iter().chain(details);
    parts.map(str::trim).collect::<Vec<_>>().join(" ")
}

/// A number or a flag, however it is spelled. Missing is zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number(f64);

impl Number {
    pub fn whole(self) -> u64 {
        self.0 as u64
    }

    pub fn is_set(self) -> bool {
        self.0 != 0.0
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = match Value::deserialize(deserializer)? {
            Value::Number(number) => number.as_f64(),
            Value::String(text) if text.is_empty() => Some(0.0),
            Value::String(text) => text.parse().ok(),
            Value::Bool(flag) => Some(f64::from(flag)),
            Value::Null => Some(0.0),
            Value::Array(_) | Value::Object(_) => None,
        };
        number.map(Self).ok_or_else(|| de::Error::custom("not a number"))
    }
}

/// A string. Perl sends a name or a tag made of digits as a number.
#[derive(Clone, Debug, Default)]
pub struct Text(pub Option<Box<str>>);

impl Text {
    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Value::deserialize(deserializer)? {
            Value::String(text) if !text.is_empty() => Some(text.into()),
            Value::Number(number) => Some(number.to_string().into()),
            _ => None,
        }))
    }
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
    vmid: Number,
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
        while let Some(resource) = resources.next_element::<Resource>()? {
            let kind = match resource.kind.as_str() {
                "qemu" => Kind::Vm,
                "lxc" => Kind::Container,
                _ => continue,
            };
            // Skipping a row that we cannot use would make its guest look absent.
            let vmid = u32::try_from(resource.vmid.whole()).ok().filter(|vmid| *vmid > 0);
            let host = Some(resource.node.as_str()).filter(|host| is_path_segment(host));
            let (vmid, host) = vmid.zip(host).ok_or_else(|| de::Error::custom("incomplete row"))?;
            let host = hosts.get(host).cloned().unwrap_or_else(|| host.into());
            hosts.insert(host.clone());
            let status = match resource.status.as_str() {
                "running" => ListedStatus::Running,
                "stopped" => ListedStatus::Stopped,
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
#[serde(try_from = "BTreeMap<String, Text>")]
pub struct Config(pub BTreeMap<String, Text>);

impl TryFrom<BTreeMap<String, Text>> for Config {
    type Error = &'static str;

    fn try_from(keys: BTreeMap<String, Text>) -> Result<Self, Self::Error> {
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
            (Process::Running, ..) => Power::Paused,
            (Process::Stopped, _, "suspended" | "suspending") => Power::Hibernated,
            (Process::Stopped, ..) => Power::Stopped,
        }
    }
}

#[derive(Deserialize)]
pub struct AgentReply {
    pub result: Vec<Nic>,
}

/// A VM's interface or, with the last three keys, a container's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Nic {
    hardware_address: Text,
    ip_addresses: Vec<NicAddress>,
    hwaddr: Text,
    inet: Text,
    inet6: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct NicAddress {
    ip_address: Text,
}

impl From<Nic> for Interface {
    fn from(nic: Nic) -> Self {
        let listed =
            nic.ip_addresses.iter().map(|it| &it.ip_address).chain([&nic.inet, &nic.inet6]);
        let addresses = listed.filter_map(|it| values::address(it.as_str())).collect();
        let mac = nic.hardware_address.0.or(nic.hwaddr.0).unwrap_or_default().to_ascii_lowercase();
        Self { mac, addresses }
    }
}

/// An HA group or rule.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HaEntry {
    group: Text,
    rule: Text,
    nodes: Text,
    disable: Number,
}

impl HaEntry {
    /// The name, the same before and after PVE 9 turns a group into a rule, and the hosts.
    pub fn membership(&self) -> Option<(&str, impl Iterator<Item = &str>)> {
        let rule =
            self.rule.0.as_deref().map(|rule| rule.strip_prefix("ha-group-").unwrap_or(rule));
        let name = rule.or(self.group.0.as_deref()).filter(|_| !self.disable.is_set())?;
        let hosts = values::list(self.nodes.as_str());
        Some((name, hosts.filter_map(|host| host.split(':').next())))
    }
}
