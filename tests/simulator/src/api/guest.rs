//! A guest's config and live status.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Call, resources};
use crate::message::ApiError;
use crate::state::hex_digest;
use crate::{Agent, Guest, Reply, Version};

/// A guest on another host or of the other kind gets the same error as one that does not exist.
pub(super) fn find<'a>(call: &Call<'a>) -> Result<&'a Guest, ApiError> {
    let vmid = call.route.vmid.ok_or_else(resources::invalid_vmid)?;
    let guest = call.files.guests.get(&vmid).filter(|guest| is_here(call, guest));
    guest.map(AsRef::as_ref).ok_or_else(|| {
        let host = &call.state.hosts[call.host].name;
        let folder = if call.route.lxc { "lxc" } else { "qemu-server" };
        let file = format!("nodes/{host}/{folder}/{vmid}.conf");
        ApiError::new(500, format!("Configuration file '{file}' does not exist"))
    })
}

fn is_here(call: &Call, guest: &Guest) -> bool {
    guest.host == call.state.hosts[call.host].name && guest.lxc == call.route.lxc
}

pub(super) fn config(call: &Call) -> Result<Reply, ApiError> {
    let current = call.route.flag("current")?;
    let stored = find(call)?;
    let mut guest = stored.clone();
    if !current {
        guest.apply_pending();
    }
    let mut config = match guest {
        Guest { stub: true, .. } => json!({}),
        Guest { lxc: true, .. } => container_config(&guest),
        _ => vm_config(&guest, call.state.version),
    };
    add_common_keys(&mut config, &guest);
    for (key, value) in guest.extra_config.iter().filter(|_| !guest.stub) {
        config[key] = value.clone();
    }
    let Guest { incarnation, name, uuid, sku, cores, memory_mib, tags, lock, .. } = stored;
    let pending = (&stored.pending_uuid, stored.pending_size);
    let file = (incarnation, name, uuid, sku, cores, memory_mib, tags, lock, pending);
    config["digest"] = hex_digest(file).into();
    Ok(Reply::ok(config))
}

fn add_common_keys(object: &mut Value, guest: &Guest) {
    if let Some(lock) = &guest.lock {
        object["lock"] = lock.as_str().into();
    }
    if let Some(tags) = guest.shown_tags() {
        object["tags"] = tags.into();
    }
    if guest.template && !guest.stub {
        object["template"] = 1.into();
    }
}

fn vm_config(guest: &Guest, version: Version) -> Value {
    let mut config = json!({
        "boot": "order=scsi0",
        "meta": "creation-qemu=9.2.0,ctime=1760000000",
        "ostype": "l26",
        "scsi0": format!("shared:vm-{}-disk-0,size=32G", guest.vmid),
    });
    // Defaults are not filled in.
    for (key, count) in [("cores", guest.cores), ("sockets", guest.sockets)] {
        if count != 1 {
            config[key] = count.into();
        }
    }
    match guest.memory_mib {
        512 => {}
        mib if version == Version::Pve7 => config["memory"] = mib.into(),
        mib => config["memory"] = mib.to_string().into(),
    }
    if let Some(name) = &guest.name {
        config["name"] = name.as_str().into();
    }
    if guest.agent != Agent::Absent {
        let old = version < Version::Pve8;
        config["agent"] = if old { "1" } else { "enabled=1,fstrim_cloned_disks=1" }.into();
    }
    let sku = guest.sku.as_ref().map(|sku| format!("base64=1,sku={}", BASE64_STANDARD.encode(sku)));
    let uuid = guest.uuid.as_ref().map(|uuid| format!("uuid={uuid}"));
    let smbios: Vec<_> = sku.into_iter().chain(uuid).collect();
    if !smbios.is_empty() {
        config["smbios1"] = smbios.join(",").into();
    }
    for (index, nic) in guest.nics.iter().enumerate() {
        config[format!("net{index}")] = format!("virtio={},bridge=vmbr{index}", nic.mac).into();
    }
    config
}

fn container_config(guest: &Guest) -> Value {
    let mut config = json!({
        "arch": "amd64",
        "cores": guest.cores,
        "memory": guest.memory_mib,
        "lxc": [["lxc.apparmor.profile", "unconfined"], ["lxc.cap.drop", ""]],
        "rootfs": format!("shared:subvol-{}-disk-0,size=32G", guest.vmid),
    });
    if let Some(name) = &guest.name {
        config["hostname"] = name.as_str().into();
    }
    for (index, nic) in guest.nics.iter().enumerate() {
        let net =
            format!("name={},bridge=vmbr{index},hwaddr={},ip=dhcp,type=veth", nic.name, nic.mac);
        config[format!("net{index}")] = net.into();
    }
    config
}

pub(super) fn status(call: &Call) -> Result<Reply, ApiError> {
    let guest = find(call)?;
    let mut status = live_status(guest, true);
    let managed = call.files.ha_resources().any(|vmid| vmid == guest.vmid);
    status["ha"] = json!({ "managed": u8::from(managed) });
    if guest.agent != Agent::Absent {
        status["agent"] = 1.into();
    }
    Ok(Reply::ok(status))
}

pub(super) fn list(call: &Call) -> Result<Reply, ApiError> {
    let full = call.route.flag("full")?;
    let guests = call.files.guests.values();
    let guests = guests.filter(|guest| is_here(call, guest) && call.caller.sees(guest));
    Ok(Reply::ok(guests.map(|guest| live_status(guest, full)).collect::<Vec<_>>()))
}

fn live_status(guest: &Guest, full: bool) -> Value {
    let (cpus, maxmem) = guest.shown_size();
    let mut status = json!({
        "vmid": guest.vmid,
        "name": guest.shown_name(),
        "status": if guest.power.has_process() { "running" } else { "stopped" },
        "cpus": cpus,
        "maxmem": maxmem,
        "uptime": guest.uptime(Instant::now()),
    });
    add_common_keys(&mut status, guest);
    if guest.power.has_process() {
        status["pid"] = (10_000 + guest.incarnation).into();
    }
    if guest.lxc {
        status["type"] = "lxc".into();
    } else if full {
        status["qmpstatus"] = guest.run_state().into();
    }
    status
}
