use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::guest::strings;
use crate::state::{Sample, State};
use crate::{Guest, Power, Simulator};

/// Guests. Changes apply to the ground truth whatever state the hosts are in.
impl Simulator {
    /// Adds a guest that has been there for an hour, so the listing shows all of it at once.
    /// Returns it with its host and UUID filled in.
    pub fn seed(&self, guest: Guest) -> Guest {
        self.change(|state| {
            let guest = state.add(guest, Duration::from_secs(3600));
            let sample = Sample { guest: guest.clone(), at: Instant::now() };
            state.live.statistics.insert(guest.vmid, sample);
            Guest::clone(&guest)
        })
    }

    /// Creates a guest now. Until the next statistics cycle it is listed as `unknown` and nameless,
    /// or with the name and status of the last guest that had its VMID.
    /// Returns it with its host and UUID filled in.
    pub fn create(&self, guest: Guest) -> Guest {
        self.change(|state| Guest::clone(&state.add(guest, Duration::ZERO)))
    }

    /// Removes a guest, with its ACL entries. Returns it, as a backup for [`Self::restore`].
    pub fn destroy(&self, vmid: u32) -> Guest {
        self.change(|state| {
            let path = format!("/vms/{vmid}");
            for account in state.live.accounts.values_mut() {
                account.acl.remove(&path);
            }
            Arc::unwrap_or_clone(state.live.guests.remove(&vmid).unwrap_or_else(|| missing(vmid)))
        })
    }

    /// Leaves a stub with the lock `destroyed`, until [`Self::destroy`].
    pub fn begin_destroy(&self, vmid: u32) {
        self.edit(vmid, |guest| *guest = stub(guest.clone(), "destroyed"));
    }

    /// The guest as it really is.
    pub fn guest(&self, vmid: u32) -> Option<Guest> {
        self.state().live.guests.get(&vmid).map(|guest| Guest::clone(guest))
    }

    /// All guests as they really are, by VMID.
    pub fn guests(&self) -> Vec<Arc<Guest>> {
        self.state().live.guests.values().cloned().collect()
    }

    /// The lowest free VMID, which Proxmox hands out next.
    pub fn free_vmid(&self) -> u32 {
        let state = self.state();
        (100..u32::MAX).find(|vmid| !state.live.guests.contains_key(vmid)).expect("a free VMID")
    }

    /// Changes any field but the VMID, at once.
    pub fn edit(&self, vmid: u32, edit: impl FnOnce(&mut Guest)) {
        self.change(|state| {
            let guest = state.live.guests.get_mut(&vmid).unwrap_or_else(|| missing(vmid));
            edit(Arc::make_mut(guest));
            let guest = guest.clone();
            assert_eq!(guest.vmid, vmid, "a guest keeps its VMID");
            // Power is no file, so a host that is cut off still knows that of its own guests.
            let frozen = state.host_mut(&guest.host).frozen.as_mut();
            let copy = frozen.and_then(|files| files.guests.get_mut(&vmid));
            if let Some(copy) = copy.filter(|copy| copy.incarnation == guest.incarnation) {
                let copy = Arc::make_mut(copy);
                (copy.power, copy.started, copy.head_start) =
                    (guest.power, guest.started, guest.head_start);
            }
        });
    }

    /// Starts or resumes a guest. Starting a stopped one applies its pending changes.
    pub fn start(&self, vmid: u32) {
        self.edit(vmid, |guest| {
            match guest.power {
                Power::Stopped => guest.apply_pending(),
                Power::Hibernated => guest.lock = None,
                Power::Running | Power::Paused | Power::Prelaunch => {}
            }
            if !guest.power.has_process() {
                guest.reset_uptime();
            }
            guest.power = Power::Running;
        });
    }

    pub fn stop(&self, vmid: u32) {
        self.edit(vmid, power_off);
    }

    /// Starts the QEMU process anew: pending changes apply and the uptime starts again.
    pub fn reboot(&self, vmid: u32) {
        self.edit(vmid, restart);
    }

    pub fn pause(&self, vmid: u32) {
        self.edit(vmid, |guest| guest.power = Power::Paused);
    }

    pub fn hibernate(&self, vmid: u32) {
        self.edit(vmid, |guest| {
            guest.power = Power::Hibernated;
            guest.lock = Some("suspended".into());
        });
    }

    /// Takes the lock `backup`, until [`Self::end_backup`]. For a stopped VM it starts a QEMU
    /// process in which the guest runs no code.
    pub fn begin_backup(&self, vmid: u32) {
        self.edit(vmid, |guest| {
            guest.lock = Some("backup".into());
            if guest.power == Power::Stopped && !guest.lxc {
                guest.power = Power::Prelaunch;
                guest.reset_uptime();
            }
        });
    }

    pub fn end_backup(&self, vmid: u32) {
        self.edit(vmid, |guest| {
            guest.lock.take_if(|lock| lock == "backup");
            if guest.power == Power::Prelaunch {
                guest.power = Power::Stopped;
            }
        });
    }

    /// Takes the lock `migrate`, until [`Self::migrate`].
    pub fn begin_migration(&self, vmid: u32) {
        self.lock(vmid, "migrate");
    }

    /// Moves a guest and clears the lock `migrate`. The uptime is that of the new process.
    pub fn migrate(&self, vmid: u32, host: &str) {
        self.edit(vmid, |guest| {
            guest.host = host.into();
            guest.lock.take_if(|lock| lock == "migrate");
            guest.reset_uptime();
        });
    }

    /// The next listing, or `nextid` for this VMID, misses the guest, as happens in the instant
    /// in which a migration renames its config.
    pub fn miss_once(&self, vmid: u32) {
        self.change(|state| state.in_gap.insert(vmid));
    }

    /// HA recovery: the guest is taken from its host and started on another.
    pub fn fail_over(&self, vmid: u32, host: &str) {
        self.edit(vmid, |guest| {
            guest.host = host.into();
            restart(guest);
        });
    }

    /// Resizes at once, as with hot-plug.
    pub fn resize(&self, vmid: u32, cores: u32, memory_mib: u64) {
        self.edit(vmid, |guest| (guest.cores, guest.memory_mib) = (cores, memory_mib));
    }

    /// Resizes without hot-plug: on a running guest the change stays pending.
    pub fn resize_pending(&self, vmid: u32, cores: u32, memory_mib: u64) {
        self.edit_pending(vmid, |guest| guest.pending_size = Some((cores, memory_mib)));
    }

    /// Edits the SMBIOS UUID. On a running guest the change stays pending.
    pub fn edit_uuid(&self, vmid: u32, uuid: &str) {
        self.edit_pending(vmid, |guest| guest.pending_uuid = Some(uuid.into()));
    }

    fn edit_pending(&self, vmid: u32, edit: impl FnOnce(&mut Guest)) {
        self.edit(vmid, |guest| {
            edit(guest);
            if guest.power == Power::Stopped {
                guest.apply_pending();
            }
        });
    }

    pub fn rename(&self, vmid: u32, name: &str) {
        self.edit(vmid, |guest| guest.name = Some(name.into()));
    }

    pub fn retag(&self, vmid: u32, tags: &[&str]) {
        self.edit(vmid, |guest| guest.tags = strings(tags));
    }

    pub fn set_pool(&self, vmid: u32, pool: Option<&str>) {
        self.edit(vmid, |guest| guest.pool = pool.map(String::from));
    }

    /// Replaces the addresses of the first NIC.
    pub fn set_addresses(&self, vmid: u32, addresses: &[&str]) {
        self.edit(vmid, |guest| guest.nics[0].addresses = strings(addresses));
    }

    pub fn lock(&self, vmid: u32, lock: &str) {
        self.edit(vmid, |guest| guest.lock = Some(lock.into()));
    }

    /// Clears the lock. This ends a clone or restore: the stub becomes the guest, stopped.
    pub fn unlock(&self, vmid: u32) {
        self.edit(vmid, |guest| (guest.lock, guest.stub) = (None, false));
    }

    /// Starts a clone, with a new UUID and MAC and in no pool. It is a stub with the lock `clone`
    /// until [`Self::unlock`].
    pub fn begin_clone(&self, source: u32, vmid: u32, name: &str) -> Guest {
        let source = self.guest(source).unwrap_or_else(|| missing(source));
        let mut clone = stub(source.vmid(vmid).name(name).no_uuid(), "clone");
        (clone.wants_uuid, clone.template, clone.pool) = (!clone.lxc, false, None);
        clone.nics = Guest::vm(vmid).nics;
        self.create(clone)
    }

    /// Starts to restore a backup, which keeps its UUID. Give it another VMID with [`Guest::vmid`];
    /// a guest that has the VMID is overwritten. It is a stub with the lock `create` until
    /// [`Self::unlock`].
    pub fn begin_restore(&self, backup: Guest) -> Guest {
        self.overwrite(stub(backup, "create"))
    }

    /// A whole restore, after which the guest is started.
    pub fn restore(&self, backup: Guest) -> Guest {
        self.overwrite(Guest { power: Power::Running, lock: None, stub: false, ..backup })
    }

    fn overwrite(&self, guest: Guest) -> Guest {
        self.change(|state| {
            state.live.guests.remove(&guest.vmid);
            Guest::clone(&state.add(guest, Duration::ZERO))
        })
    }
}

impl State {
    fn add(&mut self, mut guest: Guest, uptime: Duration) -> Arc<Guest> {
        assert!(!self.live.guests.contains_key(&guest.vmid), "VMID {} is taken", guest.vmid);
        let host = if guest.host.is_empty() { 0 } else { self.host_index(&guest.host) };
        guest.host.clone_from(&self.hosts[host].name);
        if std::mem::take(&mut guest.wants_uuid) {
            guest.uuid = Some(self.next_uuid());
        }
        guest.incarnation = self.next_serial();
        (guest.started, guest.head_start) = (Some(Instant::now()), uptime);
        let guest = Arc::new(guest);
        self.live.guests.insert(guest.vmid, guest.clone());
        guest
    }
}

fn power_off(guest: &mut Guest) {
    guest.lock.take_if(|lock| lock == "suspended");
    guest.power = Power::Stopped;
}

fn restart(guest: &mut Guest) {
    power_off(guest);
    guest.apply_pending();
    guest.reset_uptime();
    guest.power = Power::Running;
}

fn stub(guest: Guest, lock: &str) -> Guest {
    Guest { stub: true, pending_uuid: None, pending_size: None, ..guest.stopped().locked(lock) }
}

fn missing(vmid: u32) -> ! {
    panic!("the cluster has no guest {vmid}")
}
