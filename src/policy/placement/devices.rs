//! Whether one node's DRA devices can serve some pods, beside those that have them now.

use std::{collections::BTreeSet, rc::Rc};

use ahash::HashSet;

use super::inventory::{Inventory, Need, Way, can_serve};
use crate::{
    index::{Devices, Resolved, Snapshot},
    model::{Node, Pod, Quantity, device::Claim},
};

/// What some pods want of one node's devices, and which of those are taken.
#[derive(Clone, Default)]
pub struct DeviceDemand<'a> {
    /// The names under which the wanted devices are counted. Empty if the pods want none.
    pub resources: BTreeSet<&'a str>,
    /// For each claim or request, the ways to serve it.
    ways: Rc<[Vec<Way>]>,
    /// The node's claims, each with its devices.
    claims: Rc<[(&'a Claim, Vec<usize>)]>,
    taken: Vec<bool>,
}

impl<'a> DeviceDemand<'a> {
    /// At first no device is taken, but for those that stay so whichever pods leave the node.
    pub fn new(snapshot: &'a Snapshot, node: &Node, pods: &[&'a Pod]) -> Self {
        let index = &snapshot.devices;
        let mut claims = pods.iter().flat_map(|pod| claims_of(index, pod));
        if index.classes.is_empty() && claims.next().is_none() {
            return Self::default();
        }
        let inventory = Inventory::new(index, node);
        let (mut demand, mut ways) = (Self::default(), Vec::new());
        let (mut seen, mut in_use) = (HashSet::default(), HashSet::default());
        for pod in pods.iter().filter(|pod| pod.node.is_none()) {
            for resolved in claims_of(index, pod) {
                match resolved {
                    Resolved::Claim(claim) if claim.is_allocated => drop(in_use.insert(&claim.key)),
                    Resolved::Claim(claim) if !seen.insert(&claim.key) => {}
                    _ if let Some(spec) = resolved.spec() => {
                        let classes = spec.requests.iter().flatten().map(|one| &one.class);
                        (demand.resources).extend(classes.map(|class| index.resource_of(class)));
                        ways.push(inventory.ways(spec));
                    }
                    _ => {}
                }
            }
            for (name, amount) in pod.spec.requests.iter() {
                if let Some(class) = index.class_serving(name)
                    && is_served_by_devices(index, node, name)
                {
                    demand.resources.insert(class.resource());
                    let need = Need {
                        candidates: inventory.candidates(&class.name, &[], false),
                        count: amount.as_count(),
                    };
                    ways.push(vec![vec![need]]);
                }
            }
        }
        if demand.resources.is_empty() {
            return demand;
        }
        // Claims that need no device of this node would only deepen the search.
        ways.retain(|ways| (ways.iter()).all(|way| way.iter().any(|need| need.count > 0)));
        demand.ways = ways.into();
        demand.taken = vec![false; inventory.devices.len()];
        let claims = index.claims_on(&node.name).iter();
        demand.claims = claims
            .map(|claim| (&**claim, inventory.held_by(claim)))
            .collect();
        demand.take(|claim| {
            claim.has_other_users
                || in_use.contains(&claim.key)
                || (pods.iter()).any(|pod| pod.node.is_some() && claim.pods.contains(&pod.uid))
                || is_being_bound(snapshot, claim, pods)
        });
        demand
    }

    /// Takes the devices of a pod that stays. Returns whether it has any.
    pub fn keep(&mut self, resident: &Pod) -> bool {
        self.take(|claim| claim.pods.contains(&resident.uid))
    }

    fn take(&mut self, stays: impl Fn(&Claim) -> bool) -> bool {
        let mut any = false;
        let staying = self.claims.iter().filter(|(claim, _)| stays(claim));
        for number in staying.flat_map(|(_, devices)| devices) {
            (self.taken[*number], any) = (true, true);
        }
        any
    }

    pub fn is_met(&self) -> bool {
        self.resources.is_empty() || can_serve(&self.ways, &self.taken)
    }

    pub fn could_ever_be_met(&self) -> bool {
        let none = vec![false; self.taken.len()];
        self.resources.is_empty() || can_serve(&self.ways, &none)
    }
}

pub fn claims_of<'a>(index: &'a Devices, pod: &'a Pod) -> impl Iterator<Item = Resolved<'a>> {
    let entries = pod.device_claims().iter().take(Devices::MAX_CLAIMS);
    entries.filter_map(|entry| index.resolve(&pod.key.namespace, entry))
}

/// Whether the pod has claims in a cluster whose devices Condo cannot read, as with a beta version of DRA.
pub fn has_unread_claims(index: &Devices, pod: &Pod) -> bool {
    pod.spec.claims_devices && index.classes.is_empty()
}

/// The name of a claim or template that the pod needs, and that is known not to exist.
pub fn missing_claim<'a>(index: &'a Devices, pod: &'a Pod) -> Option<&'a str> {
    let missing = claims_of(index, pod).find_map(|resolved| match resolved {
        Resolved::Missing(name) => Some(name),
        _ => None,
    });
    missing.filter(|_| !has_unread_claims(index, pod))
}

/// Whether a container's request for this resource gets DRA devices on this node.
pub fn is_served_by_devices(index: &Devices, node: &Node, resource: &str) -> bool {
    node.allocatable.get(resource) == Quantity::ZERO && index.class_serving(resource).is_some()
}

/// The scheduler reserves a claim before it binds the pod. A claim of pods that have gone is about to be freed.
fn is_being_bound(snapshot: &Snapshot, claim: &Claim, newcomers: &[&Pod]) -> bool {
    let mut pending = snapshot.pods.pending_in(&claim.key.namespace);
    let mut residents = claim.node.iter().flat_map(|node| snapshot.pods.on(node));
    let is_new = |pod: &Pod| newcomers.iter().any(|new| new.uid == pod.uid);
    !residents.any(|pod| claim.pods.contains(&pod.uid))
        && pending.any(|pod| claim.pods.contains(&pod.uid) && !is_new(pod))
}
