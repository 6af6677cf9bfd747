use std::time::Duration;

use tokio::time::Instant;

use crate::state::{Host, State};
use crate::{Simulator, Version};

/// Hosts.
impl Simulator {
    pub fn hosts(&self) -> Vec<String> {
        self.state().hosts.iter().map(|host| host.name.clone()).collect()
    }

    pub fn version(&self) -> Version {
        self.state().version
    }

    /// Changes the version and nothing else; see also [`Self::upgrade_to_9`].
    pub fn set_version(&self, version: Version) {
        self.change(|state| state.version = version);
    }

    pub fn is_online(&self, host: &str) -> bool {
        self.state().host_mut(host).online
    }

    /// Whether the host is online and in touch with more than half of the cluster.
    pub fn is_quorate(&self, host: &str) -> bool {
        let state = self.state();
        state.is_quorate(state.host_index(host))
    }

    /// The host refuses connections and the others answer 595 for it. Its guests stay listed with
    /// their last statistics for five minutes, and keep their power in the ground truth.
    pub fn host_offline(&self, host: &str) {
        self.change_host(host, |host| host.online = false);
    }

    pub fn host_online(&self, host: &str) {
        self.change_host(host, |host| host.online = true);
    }

    /// Cuts the host off from the others, to which it looks offline. It goes on answering, from
    /// the guests, rights and HA settings that it has now.
    pub fn lose_quorum(&self, host: &str) {
        self.change(|state| {
            assert!(!state.standalone, "a standalone host has no quorum to lose");
            state.publish_if_unlagged();
            let files = Box::new(state.live.clone());
            state.host_mut(host).frozen.get_or_insert(files);
        });
    }

    pub fn regain_quorum(&self, host: &str) {
        self.change_host(host, |host| (host.frozen, host.lacks_corosync) = (None, false));
    }

    /// As [`Self::lose_quorum`], but the host's cluster filesystem has started anew without corosync.
    /// It answers in the shape of a standalone host, and has statistics only of its own guests.
    pub fn lose_corosync(&self, host: &str) {
        self.lose_quorum(host);
        self.change_host(host, |Host { name, frozen, lacks_corosync, .. }| {
            *lacks_corosync = true;
            if let Some(files) = frozen {
                files.statistics.retain(|_, sample| sample.guest.host == *name);
            }
        });
    }

    /// `pvecm delnode`: the host is off and in no list of hosts, but its guests stay listed.
    pub fn remove_host(&self, host: &str) {
        self.change_host(host, |host| (host.online, host.removed) = (false, true));
        self.expire_statistics(host);
    }

    /// Every call that runs in the host's pvedaemon ends in 596 after 30 s, until [`Self::heal`].
    pub fn hang_pvedaemon(&self, host: &str) {
        self.change_host(host, |host| host.pvedaemon_hung = true);
    }

    /// Restarts the host's cluster filesystem. Its next `empty_reads` listings or `nextid` calls
    /// find no guest at all, and guests are `unknown` until the next statistics cycle.
    pub fn restart_pmxcfs(&self, host: &str, empty_reads: u32) {
        self.change_host(host, |host| {
            (host.empty_reads, host.statistics_lost) = (empty_reads, true);
        });
    }

    /// While stuck, a host answers as usual but publishes no statistics.
    pub fn set_statistics_stuck(&self, host: &str, stuck: bool) {
        self.change_host(host, |host| host.statistics_stuck = stuck);
    }

    /// Runs a statistics cycle now. The next follows a whole cycle later.
    pub fn publish_statistics(&self) {
        self.change(|state| state.publish(Instant::now()));
    }

    /// Drops the statistics of a host's guests, as five minutes of its silence do.
    pub fn expire_statistics(&self, host: &str) {
        self.change(|state| state.live.statistics.retain(|_, sample| sample.guest.host != host));
    }

    pub fn set_statistics_cycle(&self, cycle: Duration) {
        self.change(|state| {
            state.publish_if_unlagged();
            state.timings.statistics_cycle = cycle;
        });
    }

    pub fn set_service_time(&self, time: Duration) {
        self.change(|state| state.timings.service_time = time);
    }

    /// Ends all trouble but that with rights and removed hosts: faults, dead, hung and cut-off hosts,
    /// and glitches.
    pub fn heal(&self) {
        self.clear_faults();
        self.change(|State { hosts, in_gap, .. }| {
            in_gap.clear();
            for host in hosts {
                (host.online, host.frozen) = (!host.removed, None);
                (host.lacks_corosync, host.pvedaemon_hung) = (false, false);
                (host.statistics_stuck, host.empty_reads) = (false, 0);
            }
        });
    }

    fn change_host(&self, host: &str, change: impl FnOnce(&mut Host)) {
        self.change(|state| {
            state.publish_if_unlagged();
            change(state.host_mut(host));
        });
    }
}
