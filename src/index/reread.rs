use jiff::Timestamp;

use super::{Change, Rules, Snapshot};
use crate::model::RuleKey;

impl Snapshot {
    /// The rules that new lists of the settings, PriorityClasses, grants and pools give. Whatever
    /// cannot be decoded keeps the last good value that it has in this snapshot.
    pub fn reread_rules(&self, listed: impl Iterator<Item = Change>, now: Timestamp) -> Rules {
        let mut fresh = Self::default();
        fresh.rules.settings = self.rules.settings.clone();
        for change in listed {
            change.apply(&mut fresh, now);
        }
        let mut rules = fresh.rules;
        for key in rules.unreadable.keys().cloned().collect::<Vec<_>>() {
            match &key {
                RuleKey::Grant(name) if let Some(grant) = self.rules.grant(name) => {
                    rules.set_grant(name, Some(grant.clone()));
                }
                RuleKey::Pool(id) if let Some(pool) = self.rules.pool(id.as_str()) => {
                    rules.set_pool(id, Some(pool.clone()));
                }
                _ => continue,
            }
            rules.unreadable.remove(&key);
        }
        rules
    }
}
