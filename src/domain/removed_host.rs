//! What `pvecm delnode` leaves behind: guests that stay listed, and can never be read.

use std::sync::Arc;

use crate::util::some_of;

pub struct RemovedHost {
    pub host: Arc<str>,
    pub vmids: Vec<u32>,
}

impl RemovedHost {
    pub fn problem(&self) -> String {
        let (guests, are) = if self.vmids.len() == 1 { ("guest", "is") } else { ("guests", "are") };
        let (vmids, host) = (some_of(&self.vmids), &self.host);
        format!("{guests} {vmids} {are} listed on {host}, which is not in the cluster")
    }

    pub fn fix(&self) -> String {
        format!(
            "move the configs that you still need out of /etc/pve/nodes/{} to another host's \
             folder, and remove the rest",
            self.host
        )
    }
}
