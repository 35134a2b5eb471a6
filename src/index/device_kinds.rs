//! The kinds of dynamic resource allocation, which clusters serve from Kubernetes 1.34.

use jiff::Timestamp;

use super::{Delta, Snapshot, Watched};
use crate::model::{
    Invalid, ObjectKey,
    device::{Claim, ClaimTemplate, DeviceClass, Slice},
    resource::{
        DEVICE_CLASSES, RESOURCE_CLAIM_TEMPLATES, RESOURCE_CLAIMS, RESOURCE_SLICES, Resource,
    },
};

impl Watched for DeviceClass {
    const KIND: &'static str = "DeviceClass";
    const RESOURCE: Resource = DEVICE_CLASSES;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let old = snapshot
            .devices
            .classes
            .insert(self.name.clone(), self.clone());
        (old != Some(self)).then_some(Delta::Devices(None))
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot
            .devices
            .classes
            .remove(&key.name)
            .map(|_| Delta::Devices(None))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.classes.keys().map(ObjectKey::named)
    }
}

impl Watched for Slice {
    const KIND: &'static str = "ResourceSlice";
    const RESOURCE: Resource = RESOURCE_SLICES;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let delta = Delta::Devices(self.node.clone());
        snapshot.devices.put_slice(self).then_some(delta)
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot
            .devices
            .remove_slice(&key.name)
            .map(|old| Delta::Devices(old.node.clone()))
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.slices.keys().map(ObjectKey::named)
    }
}

impl Watched for Claim {
    const KIND: &'static str = "ResourceClaim";
    const RESOURCE: Resource = RESOURCE_CLAIMS;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        let old = snapshot.devices.remove_claim(&self.key);
        let is_changed = old.as_deref() != Some(&self);
        let delta = Delta::Claim {
            namespace: self.key.namespace.clone(),
            node: self.node.clone().or_else(|| old?.node.clone()),
        };
        snapshot.devices.insert_claim(self);
        is_changed.then_some(delta)
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        let old = snapshot.devices.remove_claim(key)?;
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
    const KIND: &'static str = "ResourceClaimTemplate";
    const RESOURCE: Resource = RESOURCE_CLAIM_TEMPLATES;

    fn decode(json: &str) -> Result<Self, Invalid> {
        Ok(serde_json::from_str(json)?)
    }

    fn put(self, snapshot: &mut Snapshot, _: Timestamp) -> Option<Delta> {
        snapshot.devices.put_template(self);
        None
    }

    fn remove(snapshot: &mut Snapshot, key: &ObjectKey, _: Timestamp) -> Option<Delta> {
        snapshot.devices.templates.remove(key);
        None
    }

    fn keys(snapshot: &Snapshot) -> impl Iterator<Item = ObjectKey> {
        snapshot.devices.templates.keys().cloned()
    }
}
