//! The proof that a guest is gone: condition 3 of a deletion.

use super::checks::{Verdict, kept};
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
    let unprovable = hindrance(id, snapshot).map(Fact::Unknown);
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
    let binding = node.binding();
    // Without a UUID of its own, a Node cannot tell its guest from a successor.
    let own = binding.as_ref().map_or(node.system_uuid, |binding| binding.uuid);
    Ok(match vmid_use {
        VmidUse::Free => {
            gone(Evidence::VmidFree, format!("guest {id} is gone, and its VMID is free"))
        }
        VmidUse::Hidden => {
            Err(exists(id, "its VMID is taken, by a guest that the credentials do not see"))
        }
        VmidUse::Guest(_, config) if config.lock.is_some() => Err(exists(id, "it is locked")),
        VmidUse::Guest(kind, config) => match own.zip(config.uuid) {
            Some((own, uuid)) if !own.same_machine(uuid) => gone(
                Evidence::VmidReused,
                format!("guest {id} is now another machine, with the UUID {uuid}"),
            ),
            None if *kind == Kind::Container && binding.is_some() && own.is_some() => {
                gone(Evidence::VmidReused, format!("guest {id} was a VM, and is now a container"))
            }
            _ => Err(exists(id, "nothing shows it to be another machine")),
        },
    })
}

/// What is known, without asking, to stand in the way of a proof.
fn hindrance(id: &GuestId, snapshot: &Snapshot) -> Option<Cause> {
    if let Some(host) = snapshot.offline_host_of(id) {
        return Some(format!("its host {host} is offline").into());
    }
    // A member that starts without corosync calls itself standalone, but has the others' guests.
    let cluster = snapshot.clusters.get(&id.region)?;
    let mut guests = cluster.guests().values().filter(|_| cluster.hosts.len() == 1);
    let host = &guests.find(|guest| !cluster.hosts.contains_key(&guest.listed.host))?.listed.host;
    Some(format!("the host calls itself standalone, yet lists guests on {host}; start corosync, or remove what is left of {host}").into())
}

pub fn exists(id: &GuestId, why: &str) -> Reason {
    kept(Code::GuestExists, &format!("guest {id} is not proven gone: {why}"))
}
