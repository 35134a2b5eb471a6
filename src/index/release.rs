//! The release delay. What has been deleted stays in the rules for a while, so that a GitOps prune,
//! a restore, or a node that registers again changes nothing.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Delta, Snapshot};
use crate::model::{Name, Node, RuleKey};

/// Something whose release delay can run out.
#[derive(Clone, Debug, PartialEq)]
pub enum Expiry {
    Rule(RuleKey),
    Node(Name),
    /// Whatever was deleted before the operator started.
    Start,
}

impl Snapshot {
    /// Begins the delay for what may have been deleted unseen. `Timestamp::MAX` holds it until this is called again.
    pub fn note_start(&mut self, time: Timestamp) {
        self.rules.deletions.started = Some(time);
    }

    /// A deleted pool or grant stays among the rules, and freezes its nodes, until [`Self::release`].
    pub(super) fn delete_rule(&mut self, key: RuleKey, now: Timestamp) -> Option<Delta> {
        self.rule_metas.remove(&key)?;
        self.rules.deletions.rules.insert(key.clone(), now);
        Some(Delta::Rule {
            key,
            readability_changed: false,
            is_pool_edit: false,
        })
    }

    pub(super) fn remember_node(&mut self, mut node: Arc<Node>, now: Timestamp) {
        // It may be registering yet again, before its labels have been put back.
        if let Some((former, _)) = self.rules.deletions.nodes.get(&node.name) {
            let node = Arc::make_mut(&mut node);
            node.labels = itertools::chain(former.labels.clone(), node.labels.clone()).collect();
            node.record = node.record.take().or_else(|| former.record.clone());
        }
        if node.last_holder().is_some() && self.rules.settings.release_delay_seconds > 0 {
            (self.rules.deletions.nodes).insert(node.name.clone(), (node, now));
        }
    }

    pub fn expired(&self, now: Timestamp) -> Vec<Expiry> {
        let deletions = &self.rules.deletions;
        let is_over =
            |time: &Timestamp| now.duration_since(*time) >= self.rules.settings.release_delay();
        let rules = deletions.rules.iter().filter(|(_, time)| is_over(time));
        let nodes = deletions.nodes.iter().filter(|(_, (_, at))| is_over(at));
        (rules.map(|(key, _)| Expiry::Rule(key.clone())))
            .chain(nodes.map(|(name, _)| Expiry::Node(name.clone())))
            .chain(deletions.started.filter(is_over).map(|_| Expiry::Start))
            .collect()
    }

    pub fn release(&mut self, expiry: Expiry) -> Delta {
        match expiry {
            Expiry::Rule(RuleKey::Grant(name)) => self.set_grant(&name, None),
            Expiry::Rule(RuleKey::Pool(id)) => self.set_pool(&id, None),
            Expiry::Node(name) => {
                let former = self.rules.deletions.nodes.remove(&name);
                Delta::Node(name, former.map(|(node, _)| node))
            }
            Expiry::Start => {
                self.rules.deletions.started = None;
                Delta::Started
            }
        }
    }
}
