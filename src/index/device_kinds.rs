//! The kinds of dynamic resource allocation, which clusters serve from Kubernetes 1.34.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Delta, Snapshot, Watched, footprints::Charge};
use crate::model::{
    ObjectKey,
    device::{Claim, ClaimTemplate, DeviceClass, Slice, TaintRule},
};

impl Watched for DeviceClass {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let classes = &mut snapshot.devices.classes;
        let old = classes.insert(self.name.clone(), self.clone());
        (old != Some(self)).then_some(Delta::Devices(None))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot.devices.classes.remove(&key.name)?;
        Some(Delta::Devices(None))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.classes.keys().map(ObjectKey::named)
    }
}

impl Watched for TaintRule {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let old = (snapshot.devices.taint_rules).insert(self.name.clone(), self.clone());
        (old != Some(self)).then_some(Delta::Devices(None))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot.devices.taint_rules.remove(&key.name)?;
        Some(Delta::Devices(None))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.taint_rules.keys().map(ObjectKey::named)
    }
}

impl Watched for Slice {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let has_moved =
            (snapshot.devices.slices.get(&self.name)).is_some_and(|old| old.node != self.node);
        let delta = Delta::Devices(self.node.clone().filter(|_| !has_moved));
        (snapshot.devices.put_slice(self) || has_moved).then_some(delta)
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        let old = snapshot.devices.remove_slice(&key.name)?;
        Some(Delta::Devices(old.node.clone()))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.slices.keys().map(ObjectKey::named)
    }
}

fn take_claim(snapshot: &mut Snapshot, key: &ObjectKey) -> Option<Arc<Claim>> {
    let old = snapshot.devices.remove_claim(key)?;
    snapshot.footprints.remove(&Charge::claim(&old));
    Some(old)
}

impl Watched for Claim {
    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let old = take_claim(snapshot, &self.key);
        let is_changed = old.as_deref() != Some(&self);
        let delta = match (old.and_then(|old| old.node.clone()), self.node.clone()) {
            // Only a new list can show it on one node after another.
            (Some(before), Some(now)) if before != now => Delta::Devices(None),
            (before, now) => Delta::Claim {
                namespace: self.key.namespace.clone(),
                node: now.or(before),
            },
        };
        // Those that hold devices are no more than the devices.
        if self.devices.is_empty() && snapshot.leaves_out("ResourceClaim", &self.key.namespace) {
            return Some(delta);
        }
        let new = snapshot.devices.insert_claim(self);
        snapshot.footprints.add(&Charge::claim(&new));
        is_changed.then_some(delta)
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        let old = take_claim(snapshot, key)?;
        Some(Delta::Claim {
            namespace: key.namespace.clone(),
            node: old.node.clone(),
        })
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.claims.keys().cloned()
    }
}

impl Watched for ClaimTemplate {
    fn put(mut self, snapshot: &mut Snapshot, now: Timestamp) -> Option<Delta> {
        Self::remove(snapshot, &self.key, now);
        if !snapshot.leaves_out("ResourceClaimTemplate", &self.key.namespace) {
            snapshot.devices.put_template(&mut self);
            snapshot
                .footprints
                .add(&Charge::template(&self.key, &self.spec));
        }
        None
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        let old = snapshot.devices.templates.remove(key)?;
        snapshot.footprints.remove(&Charge::template(key, &old));
        None
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.templates.keys().cloned()
    }
}
