//! What a process has used, by Linux's account.

use std::time::Duration;

use crate::Process;

/// [`Process::cpu_time`] of this process.
pub fn own_cpu_time() -> Duration {
    cpu_time(&std::fs::read_to_string("/proc/self/stat").expect("Linux's /proc"))
}

fn cpu_time(stat: &str) -> Duration {
    let (_, after_name) = stat.rsplit_once(')').expect("a name in brackets");
    let ticks = after_name.split_whitespace().skip(11).take(2);
    Duration::from_millis(ticks.map(|it| 10 * it.parse::<u64>().expect("ticks")).sum())
}

impl Process {
    /// Resident memory in MiB, the mapped part of the binary included.
    pub fn memory(&self) -> f64 {
        self.status_field("VmRSS:")
    }

    /// The most that [`memory`](Self::memory) has been since the last start.
    pub fn peak_memory(&self) -> f64 {
        self.status_field("VmHWM:")
    }

    /// User and system time of all threads since the last start, in steps of 10 ms.
    pub fn cpu_time(&self) -> Duration {
        cpu_time(&self.proc_file("stat"))
    }

    fn status_field(&self, name: &str) -> f64 {
        let status = self.proc_file("status");
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        let kib = line.and_then(|it| it.trim_end_matches("kB").trim().parse::<f64>().ok());
        kib.unwrap_or_else(|| panic!("no {name} in {status}")) / 1024.0
    }

    fn proc_file(&self, name: &str) -> String {
        self.assert_running();
        std::fs::read_to_string(format!("/proc/{}/{name}", self.id())).expect("Linux's /proc")
    }
}
