use crate::access::Account;
use crate::{Privilege, Simulator};

/// Accounts and rights. An `id` is a user like [`crate::USERNAME`] or a token like
/// [`crate::TOKEN_ID`]. A token has only the rights that its user has too, if that user was added.
impl Simulator {
    /// Adds a user with its password or a token with its secret, with no rights.
    pub fn add_account(&self, id: &str, secret: &str) {
        self.change(|state| state.live.accounts.insert(id.into(), Account::new(secret, &[])));
    }

    pub fn remove_account(&self, id: &str) {
        self.change(|state| state.live.accounts.remove(id));
    }

    /// Changes a password or a token's secret.
    pub fn set_secret(&self, id: &str, secret: &str) {
        self.change_account(id, |account| account.secret = secret.into());
    }

    /// From now on the user's login ends in a partial ticket with `NeedTFA`.
    pub fn require_tfa(&self, id: &str) {
        self.change_account(id, |account| account.tfa = true);
    }

    /// Ends every ticket that was issued so far.
    pub fn expire_tickets(&self) {
        self.change(|state| state.tickets.clear());
    }

    /// Replaces all of an account's ACL with these privileges on `/`, which may be none.
    pub fn set_rights(&self, id: &str, privileges: &[Privilege]) {
        self.change_account(id, |account| account.acl = Account::new("", privileges).acl);
    }

    /// Sets the entry on a path such as `/vms`, `/vms/101` or `/pool/k8s`. It replaces what the
    /// path inherits.
    pub fn grant(&self, id: &str, path: &str, privileges: &[Privilege]) {
        self.change_account(id, |account| {
            account.acl.insert(path.into(), privileges.into());
        });
    }

    /// Sets the role `NoAccess` on a path. On a guest or its pool, it wins over the other.
    pub fn deny(&self, id: &str, path: &str) {
        self.grant(id, path, &[]);
    }

    /// Removes the entry on a path.
    pub fn revoke(&self, id: &str, path: &str) {
        self.change_account(id, |account| {
            account.acl.remove(path);
        });
    }

    fn change_account(&self, id: &str, change: impl FnOnce(&mut Account)) {
        self.change(|state| {
            let account = state.live.accounts.get_mut(id);
            change(account.unwrap_or_else(|| panic!("the cluster has no account {id}")));
        });
    }
}
