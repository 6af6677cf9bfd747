//! Accounts, their ACLs, and who a request is from.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use tokio::time::Instant;

use crate::message::ApiError;
use crate::state::State;
use crate::{Guest, Request, Version};

/// The API token that every new cluster has, with all privileges on `/`.
pub const TOKEN_ID: &str = "kubernetes@pve!nodes";
pub const TOKEN_SECRET: &str = "5d1c7a40-9b3e-4f62-8a17-c0de5ec2e701";
/// The user that every new cluster has, with all privileges on `/`. It owns [`TOKEN_ID`].
pub const USERNAME: &str = "kubernetes@pve";
pub const PASSWORD: &str = "simulated p&ss=w0rd";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    VmAudit,
    SysAudit,
    PoolAudit,
    /// Opens the guest agent up to PVE 8, and is gone in 9.
    VmMonitor,
    /// Opens the guest agent in PVE 9, and does not exist before.
    GuestAgentAudit,
}

impl Privilege {
    pub const ALL: [Self; 5] =
        [Self::VmAudit, Self::SysAudit, Self::PoolAudit, Self::VmMonitor, Self::GuestAgentAudit];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::VmAudit => "VM.Audit",
            Self::SysAudit => "Sys.Audit",
            Self::PoolAudit => "Pool.Audit",
            Self::VmMonitor => "VM.Monitor",
            Self::GuestAgentAudit => "VM.GuestAgent.Audit",
        }
    }

    pub(crate) fn exists_in(self, version: Version) -> bool {
        match self {
            Self::VmMonitor => version < Version::Pve9,
            Self::GuestAgentAudit => version >= Version::Pve9,
            _ => true,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Account {
    pub secret: String,
    pub tfa: bool,
    /// By path. An empty list is the role `NoAccess`.
    pub acl: BTreeMap<String, Vec<Privilege>>,
}

impl Account {
    pub fn new(secret: &str, on_root: &[Privilege]) -> Self {
        let root = (!on_root.is_empty()).then(|| ("/".into(), on_root.to_vec()));
        Self { secret: secret.into(), tfa: false, acl: root.into_iter().collect() }
    }

    /// The deepest entry at or above a path, which replaces all that it would inherit.
    fn entry(&self, mut path: &str) -> Option<&Vec<Privilege>> {
        while !path.is_empty() {
            if let Some(entry) = self.acl.get(path) {
                return Some(entry);
            }
            path = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        }
        self.acl.get("/")
    }

    fn allows(&self, privilege: Privilege, path: &str, pool: Option<&str>) -> bool {
        let entries =
            [self.entry(path), pool.and_then(|pool| self.entry(&format!("/pool/{pool}")))];
        entries.iter().flatten().all(|entry| !entry.is_empty())
            && entries.iter().flatten().any(|entry| entry.contains(&privilege))
    }
}

pub(crate) struct Ticket {
    pub user: String,
    pub expires: Instant,
    /// Still waits for a second factor.
    pub partial: bool,
}

/// An authenticated user or token.
pub(crate) struct Caller<'a> {
    pub id: &'a str,
    pub account: &'a Account,
    /// A token can do no more than its user, where the test has defined that user.
    owner: Option<&'a Account>,
    guests: &'a BTreeMap<u32, std::sync::Arc<Guest>>,
}

impl Caller<'_> {
    pub fn can(&self, privilege: Privilege, path: &str) -> bool {
        let vmid = path.strip_prefix("/vms/").and_then(|id| id.parse().ok());
        let guest = vmid.and_then(|vmid: u32| self.guests.get(&vmid));
        let pool = guest.and_then(|guest| guest.pool.as_deref());
        let allows = |account: &Account| account.allows(privilege, path, pool);
        allows(self.account) && self.owner.is_none_or(allows)
    }

    pub fn sees(&self, guest: &Guest) -> bool {
        self.can(Privilege::VmAudit, &format!("/vms/{}", guest.vmid))
    }

    pub fn require(&self, privilege: Privilege, path: &str) -> Result<(), ApiError> {
        if self.can(privilege, path) {
            return Ok(());
        }
        Err(ApiError::new(403, format!("Permission check failed ({path}, {})", privilege.name())))
    }
}

/// Finds the caller in the files that `via` has, or gives the reason phrase of the 401.
pub(crate) fn authenticate<'a>(
    state: &'a State,
    via: usize,
    request: &Request,
) -> Result<Caller<'a>, &'static str> {
    let files = state.files(via);
    let cause =
        |cause| if state.version < Version::Pve9 { cause } else { "Authentication failed!" };
    let caller = |id: &str| {
        let (id, account) = files.accounts.get_key_value(id)?;
        let owner = id.split_once('!').and_then(|(user, _)| files.accounts.get(user));
        Some(Caller { id, account, owner, guests: &files.guests })
    };
    if let Some(ticket) = header_value(request.cookie.as_deref(), "PVEAuthCookie=") {
        let ticket = state.ticket(&ticket).filter(|ticket| !ticket.partial);
        return ticket.and_then(|ticket| caller(&ticket.user)).ok_or(cause("invalid ticket"));
    }
    let token =
        header_value(request.authorization.as_deref(), "PVEAPIToken=").ok_or("No ticket")?;
    let (id, secret) = token.rsplit_once('=').ok_or(cause("no tokenid specified"))?;
    let caller = caller(id).filter(|_| id.contains('!')).ok_or(cause("no such token"))?;
    if caller.account.secret == secret { Ok(caller) } else { Err(cause("invalid token value!")) }
}

fn header_value(header: Option<&str>, prefix: &str) -> Option<String> {
    let value = header?.split(';').find_map(|part| part.trim_start().strip_prefix(prefix))?;
    Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
}
