use jiff::Timestamp;

use super::{Rules, Snapshot};
use crate::model::RuleKey;

impl Snapshot {
    /// An empty snapshot, to put new lists of the settings, PriorityClasses, grants, pools and namespaces into.
    pub fn begin_reread(&self) -> Self {
        let mut fresh = Self::default();
        fresh.rules.settings = self.rules.settings.clone();
        fresh
    }

    /// The rules in `fresh`, with what only a cache can know: the last good spec of whatever cannot
    /// be decoded, and what is still within its release delay.
    pub fn finish_reread(&self, fresh: Self) -> Rules {
        let (cached, mut rules) = (&self.rules, fresh.rules);
        rules.deletions = cached.deletions.clone();
        let keeps_deleted = rules.settings.release_delay_seconds > 0;
        let grants = cached
            .grants()
            .map(|grant| RuleKey::Grant(grant.name.clone()));
        for key in grants.chain(cached.pools().map(|pool| RuleKey::Pool(pool.id.clone()))) {
            let is_deleted = keeps_deleted && !fresh.rule_metas.contains_key(&key);
            if is_deleted {
                let deleted = &mut rules.deletions.rules;
                deleted.entry(key.clone()).or_insert(Timestamp::MAX);
            }
            let has_last_good =
                !cached.unreadable.contains_key(&key) && rules.unreadable.remove(&key).is_some();
            match &key {
                _ if !is_deleted && !has_last_good => {}
                RuleKey::Grant(name) => rules.set_grant(name, cached.grant(name).cloned()),
                RuleKey::Pool(id) => rules.set_pool(id, cached.pool(id.as_str()).cloned()),
            }
        }
        for (key, namespace) in &cached.unreadable {
            if keeps_deleted && !fresh.rule_metas.contains_key(key) {
                rules.unreadable.insert(key.clone(), namespace.clone());
            }
        }

        rules
    }
}
