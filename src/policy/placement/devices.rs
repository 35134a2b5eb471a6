//! Whether one node's DRA devices can serve some pods, beside those that have them now.

use std::{collections::BTreeSet, rc::Rc};

use ahash::HashSet;

use super::{
    inventory::Inventory,
    stock::{Grab, Stock, Way},
};
use crate::{
    index::{Devices, Resolved, Snapshot},
    model::{
        Name, Node, Pod,
        device::{Claim, DeviceRequest},
    },
};

/// What some pods want of one node's devices, and which of those are taken.
#[derive(Clone, Default)]
pub struct DeviceDemand<'a> {
    /// The names under which the wanted devices are counted. Empty if the pods want none.
    pub resources: BTreeSet<&'a str>,
    /// For each claim or request, the ways to serve it.
    ways: Rc<[Vec<Way>]>,
    /// The node's claims, each with its devices.
    claims: Rc<[(&'a Claim, Vec<Grab>)]>,
    /// For each of those, whether it has been taken out of `stock`.
    kept: Vec<bool>,
    stock: Stock,
    untouched: Option<Rc<Stock>>,
}

impl<'a> DeviceDemand<'a> {
    /// At first no device is taken, but for those that stay so whichever pods leave the node.
    pub fn new(snapshot: &'a Snapshot, node: &Node, pods: &[&'a Pod]) -> Self {
        let index = &snapshot.devices;
        let mut claims = pods.iter().flat_map(|pod| claims_of(index, pod));
        if index.classes.is_empty() && claims.next().is_none() {
            return Self::default();
        }
        let mut inventory = Inventory::new(index, node);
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
                    let need =
                        inventory.need(&DeviceRequest::plain(&class.name, amount.as_count()));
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
        demand.take_stock(index, node, inventory);
        demand.take(|claim| {
            claim.has_other_users
                || in_use.contains(&claim.key)
                || (pods.iter()).any(|pod| pod.node.is_some() && claim.pods.contains(&pod.uid))
                || is_being_bound(snapshot, claim, pods)
        });
        demand
    }

    fn take_stock(&mut self, index: &'a Devices, node: &Node, mut inventory: Inventory<'a>) {
        let claims = index.claims_on(&node.name).iter();
        self.claims = claims
            .map(|claim| (&**claim, inventory.held_by(claim)))
            .collect();
        self.kept = vec![false; self.claims.len()];
        self.stock = inventory.into_stock();
        self.untouched = Some(self.stock.clone().into());
    }

    /// Takes the devices of a pod that stays. Returns whether it has any.
    pub fn keep(&mut self, resident: &Pod) -> bool {
        self.take(|claim| claim.pods.contains(&resident.uid))
    }

    fn take(&mut self, stays: impl Fn(&Claim) -> bool) -> bool {
        let mut any = false;
        for ((claim, grabs), is_kept) in self.claims.iter().zip(&mut self.kept) {
            if stays(claim) && !std::mem::replace(is_kept, true) {
                for grab in grabs {
                    self.stock.take(grab);
                    any = true;
                }
            }
        }
        any
    }

    pub fn is_met(&self) -> bool {
        self.resources.is_empty() || self.stock.can_serve(&self.ways)
    }

    pub fn could_ever_be_met(&self) -> bool {
        (self.untouched.iter()).all(|stock| stock.can_serve(&self.ways))
    }
}

/// How many devices of a class one plain request would get on the node, if these pods were `gone`.
pub fn devices_free(index: &Devices, node: &Node, class: &Name, gone: &[&Pod]) -> usize {
    let (mut inventory, mut demand) = (Inventory::new(index, node), DeviceDemand::default());
    let candidates = inventory.candidates(&DeviceRequest::plain(class, 1));
    demand.take_stock(index, node, inventory);
    let has_gone = |uid| gone.iter().any(|pod| pod.uid == uid);
    demand.take(|claim| {
        claim.has_other_users || claim.pods.is_empty() || !claim.pods.iter().cloned().all(has_gone)
    });
    demand.stock.count(&candidates)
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
    !node.allocatable.has_any(resource) && index.class_serving(resource).is_some()
}

/// The scheduler reserves a claim before it binds the pod. A claim of pods that have gone is about to be freed.
fn is_being_bound(snapshot: &Snapshot, claim: &Claim, newcomers: &[&Pod]) -> bool {
    let mut pending = snapshot.pods.pending_in(&claim.key.namespace);
    let mut residents = claim.node.iter().flat_map(|node| snapshot.pods.on(node));
    let is_new = |pod: &Pod| newcomers.iter().any(|new| new.uid == pod.uid);
    !residents.any(|pod| claim.pods.contains(&pod.uid))
        && pending.any(|pod| claim.pods.contains(&pod.uid) && !is_new(pod))
}
