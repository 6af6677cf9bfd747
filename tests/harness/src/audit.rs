//! The API server's audit log, which has every write that a ServiceAccount has sent.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

/// A write that a replica sent to the API server.
#[derive(Clone, Debug)]
pub struct Write {
    pub at: Timestamp,
    /// `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// Such as `nodes` (for `nodes/status` too), `leases` or `events`.
    pub resource: String,
    pub name: String,
    pub status: u64,
}

/// Many tests poll one growing file, so each line is parsed only once.
pub(crate) struct AuditLog {
    path: PathBuf,
    parsed_bytes: u64,
    by_credential: BTreeMap<String, Vec<Write>>,
}

impl AuditLog {
    pub fn new(path: PathBuf) -> Self {
        Self { path, parsed_bytes: 0, by_credential: BTreeMap::new() }
    }

    /// Oldest first.
    pub fn writes(&mut self, credential: &str) -> Vec<Write> {
        self.catch_up();
        self.by_credential.get(credential).cloned().unwrap_or_default()
    }

    fn catch_up(&mut self) {
        let Ok(mut file) = File::open(&self.path) else { return };
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(self.parsed_bytes))
            .and_then(|_| file.read_to_end(&mut bytes))
            .expect("the audit log");
        // The last line may be half written, and one that a kill cut short stays so.
        let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        self.parsed_bytes += whole as u64;
        let text = String::from_utf8_lossy(&bytes[..whole]);
        for record in text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()) {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let credential = &record["user"]["extra"]["authentication.kubernetes.io/credential-id"];
            self.by_credential.entry(text(&credential[0])).or_default().push(Write {
                at: text(&record["requestReceivedTimestamp"]).parse().expect("a time"),
                verb: text(&record["verb"]),
                resource: text(&record["objectRef"]["resource"]),
                name: text(&record["objectRef"]["name"]),
                status: record["responseStatus"]["code"].as_u64().unwrap_or_default(),
            });
        }
    }
}
