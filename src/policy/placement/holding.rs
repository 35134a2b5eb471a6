//! What a pod holds on its node, or needs of one.

use std::{borrow::Cow, sync::Arc};

use crate::{
    index::Snapshot,
    model::{
        Node, Pod, Quantity, Resources,
        device::{Allocated, Claim},
    },
};

/// The least that a node has to have for a pending pod: its requests, and the devices that it claims.
pub fn least_needed<'a>(snapshot: &Snapshot, pod: &'a Pod) -> Cow<'a, Resources> {
    (snapshot.devices).least_needed(&pod.key.namespace, &pod.spec.requests, pod.device_claims())
}

/// The DRA devices that a bound pod holds beyond its requests.
pub fn devices_of<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> impl Iterator<Item = &'a Allocated> {
    let claims = claims_held(snapshot, pod).filter(|claim| !claim.serves_request);
    claims.flat_map(|claim| &claim.devices)
}

/// A claim that several pods share counts for the first of them.
pub(super) fn claims_held<'a>(
    snapshot: &'a Snapshot,
    pod: &'a Pod,
) -> impl Iterator<Item = &'a Arc<Claim>> {
    pod.node.iter().flat_map(move |node| {
        let is_its_own = move |claim: &&Arc<Claim>| {
            let mut users = snapshot
                .pods
                .on(node)
                .filter(|other| claim.pods.contains(&other.uid));
            claim.pods.contains(&pod.uid)
                && (claim.pods.len() == 1 || users.next().is_none_or(|first| first.uid == pod.uid))
        };
        let claims = snapshot.devices.claims_on(node).iter();
        claims.filter(is_its_own)
    })
}

/// What a bound pod holds, or a pending one would, with devices under the names of their classes.
pub fn held_by<'a>(snapshot: &Snapshot, pod: &'a Pod) -> Cow<'a, Resources> {
    let mut held = least_needed(snapshot, pod);
    for device in devices_of(snapshot, pod) {
        held.to_mut()
            .increase(snapshot.devices.resource_of(&device.class), Quantity::ONE);
    }
    held
}

/// The largest part of any one of the node's resources that the pod holds, or would.
pub fn share_of_node(snapshot: &Snapshot, pod: &Pod, node: &Node) -> f64 {
    let (held, allocatable) = (held_by(snapshot, pod), snapshot.devices.allocatable(node));
    let shares = held
        .iter()
        .map(|(name, amount)| amount.as_f64() / allocatable.get(name).as_f64());
    shares.fold(0.0, f64::max).min(1.0)
}
