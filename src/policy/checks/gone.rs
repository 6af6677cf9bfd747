//! The proof that a guest is gone: condition 3 of a deletion.

use std::fmt::Display;

use super::{Verdict, kept};
use crate::domain::{Cause, Code, Evidence, Fact, GuestId, Kind, Node, Reason, Snapshot, VmidUse};
use crate::policy::facts::{Asked, Facts, Proof};

pub struct Gone {
    pub evidence: Evidence,
    pub proof: Proof,
    pub detail: String,
}

pub fn guest_is_gone(
    node: &Node,
    id: &GuestId,
    snapshot: &Snapshot,
    facts: &Facts,
) -> Asked<Verdict<Gone>> {
    let unprovable = why_unprovable(id, snapshot).map(Fact::Unknown);
    let (vmid_use, proof) =
        match unprovable.as_ref().map_or_else(|| facts.vmid_use(id), Ok)?.proven() {
            Ok(proven) => proven,
            Err(cause) => {
                return Ok(Err(kept(
                    Code::ProofFailed,
                    &format!("no quorate host proves guest {id} gone: {cause}"),
                )));
            }
        };
    let gone = |evidence, detail| Ok(Gone { evidence, proof, detail });
    let (guest, binding) = (format!("guest {id}"), node.binding());
    // Without a UUID of its own, a Node cannot tell its guest from a successor.
    let own = binding.as_ref().map_or(node.system_uuid, |binding| binding.uuid);
    Ok(match vmid_use {
        VmidUse::Free => {
            gone(Evidence::VmidFree, format!("guest {id} is gone, and its VMID is free"))
        }
        VmidUse::Hidden => {
            Err(exists(&guest, "its VMID is taken, by a guest that the credentials do not see"))
        }
        VmidUse::Guest(_, config) if config.lock.is_some() => Err(exists(&guest, "it is locked")),
        VmidUse::Guest(kind, config) => match own.zip(config.uuid) {
            Some((own, uuid)) if !own.same_machine(uuid) => gone(
                Evidence::VmidReused,
                format!("guest {id} is now another machine, with the UUID {uuid}"),
            ),
            None if *kind == Kind::Container && binding.is_some() && own.is_some() => {
                gone(Evidence::VmidReused, format!("guest {id} was a VM, and is now a container"))
            }
            _ => Err(exists(&guest, "nothing shows it to be another machine")),
        },
    })
}

fn why_unprovable(id: &GuestId, snapshot: &Snapshot) -> Option<Cause> {
    if let Some(host) = snapshot.offline_host_of(id) {
        return Some(format!("its host {host} is offline").into());
    }
    // A member that starts without corosync calls itself standalone, but has the others' guests.
    let cluster = snapshot.clusters.get(&id.region).filter(|it| it.hosts.len() == 1)?;
    let host = cluster.removed_hosts().next()?.host;
    Some(format!("the host calls itself standalone, yet lists guests on {host}; start corosync, or remove what is left of {host}").into())
}

pub fn exists(guest: impl Display, why: &str) -> Reason {
    kept(Code::GuestExists, &format!("{guest} is not proven gone: {why}"))
}
