//! The taints, labels and record that a node should have, and the patch that gets it there.

use serde_json::{Map, Value, json};

use crate::{
    api::{
        Effect,
        keys::{NODE_DIGEST_LABEL, NODE_GRANTED_LABEL, NODE_POOL_LABEL, NODE_RECORD_ANNOTATION},
    },
    model::{Labels, Node, Record, Taint},
    policy::{ManagedNode, time::whole_second},
};

/// All that Condo wants on one node. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks(pub Option<Record>);

impl Marks {
    /// A NoExecute taint that neither stands nor is in `cleared` is staged as NoSchedule.
    pub fn new(managed: &ManagedNode<'_>, cleared: &[Taint]) -> Self {
        let mut taints: Vec<Taint> = Vec::new();
        for wanted in &managed.taints {
            let mut taint = wanted.clone();
            if wanted.effect == Effect::NoExecute {
                let landing = wanted.is_in(cleared).then(|| whole_second(managed.now));
                taint.time_added =
                    (managed.standing_since(wanted).or(landing)).map(|time| time.to_string());
                if taint.time_added.is_none() {
                    taint.effect = Effect::NoSchedule;
                }
            }
            if !taint.is_in(&taints) && !managed.node.foreign_taints().any(|other| other.is(&taint))
            {
                taints.push(taint);
            }
        }
        Self(Some(Record {
            version: Record::VERSION,
            holder: managed.holder(),
            grant: managed.effective.grant.name.clone(),
            since: managed.history.present.since,
            joined: managed.history.present.joined,
            admits: managed.history.present.admits.clone(),
            earlier: managed.history.earlier.clone(),
            unconfirmed: managed.unconfirmed.clone(),
            rooms: managed.rooms.clone(),
            taints,
            labels: managed.labels.clone(),
        }))
    }

    /// The marks in a node's own record. A NoExecute taint that has gone could not be staged again,
    /// so it comes back as NoSchedule.
    pub fn recorded(node: &Node) -> Self {
        let mut record = node.record.clone();
        if let Some(record) = &mut record {
            for taint in std::mem::take(&mut record.taints) {
                let has_gone = taint.effect == Effect::NoExecute && !taint.is_in(&node.taints);
                let taint = if has_gone {
                    taint.with_effect(Effect::NoSchedule)
                } else {
                    taint
                };
                if !taint.is_in(&record.taints)
                    && !node.foreign_taints().any(|other| other.is(&taint))
                {
                    record.taints.push(taint);
                }
            }
        }
        Self(record)
    }

    /// A JSON merge patch, or `None` if the node is as it should be. `spec.taints` can only be
    /// written whole, so the patch holds only for the version of the node that was read.
    pub fn patch(&self, node: &Node) -> Option<Value> {
        let taints = self.taints_for(node);
        let mut labels = self.label_changes(node);
        let sealed = node.record_intact && node.record == self.0;
        let mut annotations = Map::new();
        match &self.0 {
            Some(_) if sealed => {}
            Some(record) => {
                let (text, seal) = record.seal();
                annotations.insert(NODE_RECORD_ANNOTATION.to_owned(), text.into());
                labels.insert(NODE_DIGEST_LABEL.to_owned(), seal.into());
            }
            None => {
                annotations.extend(
                    node.annotated
                        .then(|| (NODE_RECORD_ANNOTATION.to_owned(), Value::Null)),
                );
                labels.extend(
                    node.label(NODE_DIGEST_LABEL)
                        .map(|_| (NODE_DIGEST_LABEL.to_owned(), Value::Null)),
                );
            }
        }
        (taints != node.taints || !labels.is_empty() || !annotations.is_empty()).then(|| {
            json!({
                "metadata": {
                    "resourceVersion": node.resource_version,
                    "labels": labels,
                    "annotations": annotations,
                },
                "spec": {"taints": node.taints_to_write(&taints)},
            })
        })
    }

    /// The node as it would be with these marks.
    pub fn applied_to(&self, node: &Node) -> Node {
        let mut labels = node.labels.clone();
        labels.retain(|key, _| node.foreign_label(key).is_some());
        labels.extend(self.0.iter().flat_map(labels_of));
        Node {
            labels,
            taints: self.taints_for(node),
            record: self.0.clone(),
            ..node.clone()
        }
    }

    fn taints_for(&self, node: &Node) -> Vec<Taint> {
        let wanted = self.0.as_ref().map_or(&[][..], |record| &record.taints);
        let stays = |taint: &&Taint| {
            taint.is_in(wanted) || node.foreign_taints().any(|other| other.is(taint))
        };
        let missing = wanted.iter().filter(|taint| !taint.is_in(&node.taints));
        node.taints
            .iter()
            .filter(stays)
            .chain(missing)
            .cloned()
            .collect()
    }

    fn label_changes(&self, node: &Node) -> Map<String, Value> {
        let wanted = self.0.as_ref().map(labels_of).unwrap_or_default();
        let stale = node.labels.keys().filter(|key| {
            *key != NODE_DIGEST_LABEL
                && node.foreign_label(key).is_none()
                && !wanted.contains_key(*key)
        });
        let missing = wanted
            .iter()
            .filter(|(key, value)| node.labels.get(*key) != Some(value));
        (stale.map(|key| (key.to_string(), Value::Null)))
            .chain(missing.map(|(key, value)| (key.to_string(), json!(value))))
            .collect()
    }

    /// Whether somebody has changed what Condo last wrote.
    pub fn has_drifted(node: &Node) -> bool {
        node.record.is_some() && Self(node.record.clone()).patch(node).is_some()
    }

    pub fn lifts_no_execute(&self, node: &Node) -> bool {
        let kept = self.taints_for(node);
        (node.taints.iter()).any(|taint| taint.effect == Effect::NoExecute && !taint.is_in(&kept))
    }

    /// Whether writing these marks would let pods on that the node keeps off now.
    pub fn opens(&self, node: &Node) -> bool {
        let mut wanted = self.0.iter().flat_map(|record| &record.taints);
        node.tainted_for().is_some() && !wanted.any(Taint::shuts_node)
    }
}

fn labels_of(record: &Record) -> Labels {
    let mut labels = record.labels.clone();
    labels.insert(NODE_POOL_LABEL.into(), record.holder.as_str().into());
    labels.insert(NODE_GRANTED_LABEL.into(), "true".into());
    labels
}
